"""The demo's steps. Each is a real command, printed and then run, so a reader can type the same."""

import logging
import shlex
import sys
import textwrap
from contextlib import chdir, redirect_stdout
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes
from dunnock.cli.app import make_app
from dunnock.cli.demo.recordings import DAYS, EXAMPLES, SITES, SPECIES, STRANGER, write_recordings
from dunnock.cli.demo.reviewer import name_clusters, review_songs
from dunnock.errors import DunnockError, UsageError
from dunnock.evaluation.matching import match_events
from dunnock.labels.writing import write_labels
from dunnock.survey.folder import Survey

log = logging.getLogger(__name__)

FOLDER = "dunnock-demo"
REVIEWED_DAYS = DAYS[:2]
PICTURED = "recordings/card-1/20260503_070000.wav"


def fresh_folder(wanted: Path | None) -> Path:
    """Give an empty folder, so that nothing is replaced: `wanted` itself, or else a new one inside it or here."""
    if wanted is not None:
        if wanted.is_file():
            raise UsageError(f"{wanted} is a file; give a folder")
        wanted.mkdir(parents=True, exist_ok=True)
        if not any(wanted.iterdir()):
            return wanted
    names = (Path(wanted or "", FOLDER if number == 1 else f"{FOLDER}-{number}") for number in count(1))
    folder = next(name for name in names if not name.exists())
    folder.mkdir()
    return folder


def run_demo(folder: Path, *, seed: int = 0) -> pd.DataFrame:
    """Fill an empty folder, and return the last model's detections on the unreviewed days, against the truth."""
    # Standard output is kept for that one table.
    with chdir(folder), redirect_stdout(sys.stderr):
        _say(
            f"1. Inventing birds, which are synthetic and far easier than real ones. examples/ has {EXAMPLES} close "
            f"recordings of each of {SPECIES} species. recordings/ has a week at {len(SITES)} sites, where a relative "
            "of the Whistler sings too. songs/ has one caged bird. truth.csv lists every syllable."
        )
        truth = write_recordings(Path(), seed)
        write_labels(truth, "truth.csv")
        scores = _survey(truth, seed)
        _one_bird(truth, seed)
    return scores


def _survey(truth: pd.DataFrame, seed: int) -> pd.DataFrame:
    _say("2. Training a model on the examples.")
    _run("train examples -o birds.dunnock", seed)
    _say("3. Finding and naming every syllable at the sites.")
    _run("analyze birds.dunnock recordings -o first-pass --deployments sites.csv")

    _say(
        "4. Review, SIMULATED. You would run `dunnock review first-pass`, and judge songs by ear in your browser. "
        f"Here the truth judges those of the first {len(REVIEWED_DAYS)} days."
    )
    decided = review_songs(Path("first-pass"), truth, REVIEWED_DAYS)
    log.info("Songs: %s", ", ".join(f"{number} {state}" for state, number in decided.most_common()))

    _say("5. Learning from the review. The new model scores the kept embeddings, with no second pass.")
    _run("learn first-pass -o better.dunnock")
    _run("analyze better.dunnock first-pass -o results")
    before, after = (_unreviewed_scores(truth, Survey(name)) for name in ("first-pass", "results"))
    for title, scores in (("before", before), ("after", after)):
        total = scores.iloc[-1]
        right, sung, false = total["right"], total["sung"], total["detected"] - total["right"]
        log.info("On the other days, %s learning: %d of %d syllables found, %d false", title, right, sung, false)

    _say("6. Which species were at which site? Only what a reviewer accepted is confirmed.")
    _run("summarize results --occasion 2")
    _run("report results")
    _run(f"plot {PICTURED} --labels results -o soundscape.png")
    return after


def _one_bird(truth: pd.DataFrame, seed: int) -> None:
    _say("7. Another job: sorting one bird's syllables into types.")
    _run("cluster songs -o types", seed)
    _say("8. Review, SIMULATED. You would name the types in `dunnock review types`. Here the truth names them.")
    log.info("%s", ", ".join(f"{kind} is {name}" for kind, name in name_clusters(Path("types"), truth).items()))
    _say("9. Training on those types, transcribing every song, and counting what follows what.")
    _run("train types --recipe syllables -o finch.dunnock", seed)
    _run("analyze finch.dunnock songs -o transcript")
    _run("syntax transcript -o syntax")


def _say(text: str) -> None:
    log.info("\n%s", textwrap.fill(text, 80, subsequent_indent="   "))


def _run(command: str, seed: int = 0) -> None:
    command += f" --seed {seed}" if seed else ""
    log.info("\n$ dunnock %s", command)
    arguments = shlex.split(command)
    if make_app(arguments[0])(arguments, prog_name="dunnock", standalone_mode=False):
        raise DunnockError(f"the demo stopped, since `dunnock {command}` failed")


def _unreviewed_scores(truth: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    files = survey.files["file"][~survey.files["time"].str[:10].isin(REVIEWED_DAYS)]
    sung, found = (table[table["file"].isin(files)] for table in (truth, survey.detections()))
    return against_truth(sung[sung["label"] != STRANGER], found)


def against_truth(truth: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """Score each label. A detection is right if it has the name of a true syllable and overlaps it, one to one."""
    rows = []
    for label in sorted({*truth["label"], *found["label"]}):
        true, named = (table[table["label"] == label] for table in (truth, found))
        right = sum(len(match_events(_boxes(true, file), _boxes(named, file))) for file in set(true["file"]))
        rows.append((label, len(true), len(named), right))
    table = pd.DataFrame(rows, columns=["label", "sung", "detected", "right"])
    table.loc[len(table)] = ["all", *table.iloc[:, 1:].sum()]
    return table.assign(recall=table["right"] / table["sung"], precision=table["right"] / table["detected"])


def _boxes(table: pd.DataFrame, file: str) -> Boxes:
    return table.loc[table["file"] == file, BOX_COLUMNS].to_numpy(np.float64)
