"""Learning from a survey's review."""

import logging
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Bools, Boxes
from dunnock.audio.reader import FileStatus
from dunnock.errors import LabelError, ModelError, UsageError
from dunnock.files import PathLike, check_writable
from dunnock.labels.events import REJECT_LABEL, UNKNOWN, is_target
from dunnock.labels.formats import MANIFEST
from dunnock.labels.reading import read_labels
from dunnock.model.joining import SongJoining
from dunnock.model.loading import load_model
from dunnock.model.model import Model
from dunnock.review.learning import Progress
from dunnock.review.learning.models import first_model, next_model_path
from dunnock.review.learning.sampling import by_file, chunks_of, find_boxes, find_sounds, sample_chunks
from dunnock.store.decisions import SEEN_COLUMNS, read_decisions
from dunnock.store.examples import decisions_as_examples
from dunnock.store.layout import IMPORTED
from dunnock.store.migrations import migrate
from dunnock.survey.folder import Survey
from dunnock.survey.hits import HITS, learned_searches, note_learned_searches, searched_survey
from dunnock.survey.switching import apply_model, revert_model
from dunnock.training.extraction.background import background_syllables
from dunnock.training.extraction.extractor import Extractor
from dunnock.training.retraining import recipe_of, retrain
from dunnock.training.syllables import BACKGROUND, CLEAN, REVIEWED, Syllables, join_described, lies_on

log = logging.getLogger(__name__)

_MOST_IN_A_BOX = 20  # syllables, where the reviewer drew one box around a song
_MOST_BACKGROUND = 20_000  # sounds; training draws far fewer from them


class Learned(NamedTuple):
    """A new model's file and its survey. It `is_complete` unless some reviewed sound could not be read."""

    path: Path
    survey: Survey
    is_complete: bool


def learn(
    folder: PathLike | Survey,
    *,
    output: PathLike | None = None,
    apply: bool = False,
    revert: bool = False,
    progress: Progress | None = None,
) -> Path:
    """Train a survey's model again, on its own examples and the review so far, with the other sound as background.

    Args:
        folder: A reviewed survey, or the reviewed hits of a search in one, which from then on count with its review.
        output: The new model's file. Default: `model-2.dunnock` in the survey, then `model-3.dunnock` and so on.
        apply: Put the new model to work in the same survey. What was decided stays decided.
        revert: Learn nothing, and go back to the model that the survey had before the last `apply`.
        progress: Is called with the name of each step, and the share of the work that is done, from 0 to 1.

    Returns:
        The path of the new model, or of the earlier one. No model's file is ever replaced.

    Example:
        >>> dunnock.learn("results", apply=True)
    """
    home = folder.folder if isinstance(folder, Survey) else Path(folder)
    return learn_and_apply(home, output, apply, revert, progress or (lambda step, done: None)).path


def learn_and_apply(home: Path, output: PathLike | None, apply: bool, revert: bool, report: Progress) -> Learned:
    if revert:
        if apply or output is not None:
            raise UsageError("--revert learns nothing, so it goes with neither --apply nor --output")
        survey = _survey_of(home)
        earlier, survey = survey.earlier_model, revert_model(survey)
        assert earlier
        return Learned(earlier, survey, not survey.problems)
    learned = learn_from(home, output, report)
    if not apply:
        return learned
    own_copy = learned.path
    if output is not None:  # The survey must hold every model that it can go back to.
        own_copy = Path(shutil.copyfile(learned.path, next_model_path(learned.survey)))
    report("Scoring the survey with the new model", 0.95)
    return learned._replace(survey=apply_model(learned.survey, own_copy))


def learn_from(home: Path, output: PathLike | None, report: Progress) -> Learned:
    survey = _survey_of(home)
    if output is not None:
        check_writable(output, overwrite=False)
    report("Reading the decisions", 0.0)
    model = _model_of(survey)
    model.state_licence()
    this_search = [home.resolve()] if (home / HITS).is_file() else []
    searches = list(dict.fromkeys([*learned_searches(survey), *this_search]))
    decisions = read_decisions(survey.folder, cleared=True)
    for search in searches:
        decisions = _with_hits(decisions, search, survey)
    reviewed, is_complete = _described(survey, model, _as_labels(decisions, survey))

    def background() -> list[Syllables]:
        report("Sampling the survey's other sound", 0.2)
        sounds = _background(survey, model)
        report("Fitting", 0.4)
        return sounds

    learned = retrain(model, reviewed, _reviewed_boxes(decisions, reviewed.table), background)
    report("Saving", 0.95)
    path = Path(output or next_model_path(survey))
    learned.save(path)
    if searches:
        note_learned_searches(survey, searches)
    return Learned(path, survey, is_complete)


def _survey_of(folder: Path) -> Survey:
    """Open the folder as a survey, or else the survey that its hits came from."""
    survey = searched_survey(folder) if (folder / HITS).is_file() else Survey(folder)
    if survey is None:
        raise UsageError(
            f"the hits in {folder} belong to no survey that can be found, so there is no model to add them to; "
            f"run `dunnock train {folder} -o MODEL`"
        )
    return survey


def _model_of(survey: Survey) -> Model:
    """Load the survey's first model. Learning always starts from that, so an undone decision leaves no trace."""
    if survey.about.get("recipe") == IMPORTED:
        raise ModelError(
            f"{survey.folder} was imported, and has no model to teach. Run `dunnock analyze birdnet {survey.folder} "
            "-o NEXT`, which keeps the review, and learn from NEXT"
        )
    model = load_model(path) if (path := first_model(survey)) else None
    if model is None or not (model.examples or model.keeps_species):
        raise ModelError(
            f"{survey.folder} has no model that carries its examples; those of Dunnock 0.1.0 carry none. Run "
            f"`dunnock train DATA {survey.folder} -o NEW.dunnock` with the DATA that it was trained on, then "
            f"`dunnock analyze NEW.dunnock {survey.folder} -o NEXT`; the review of NEXT can learn by itself"
        )
    return model


def _with_hits(decisions: pd.DataFrame, folder: Path, survey: Survey) -> pd.DataFrame:
    """Add to the decisions those on a search's hits, and the search's examples."""
    migrate(folder)
    hits = read_decisions(folder)
    hits["sound"] = [listed or own for listed, own in zip(_sound_ids(survey, hits["file"]), hits["sound"], strict=True)]
    # A hit that is rejected is not what was searched for, but may well be a class of the model.
    hits.loc[hits["verdict"] == "rejected", "label"] = UNKNOWN
    named = is_target(hits["label"])
    decisions = decisions[~lies_on(decisions, hits[named])]
    parts = [decisions, hits[named | ~lies_on(hits, decisions[decisions["verdict"] != "cleared"])]]
    if (folder / MANIFEST).is_file():
        parts.append(read_labels(folder / MANIFEST).assign(verdict="example", proposed="", sound=""))
    joined = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    return joined.reindex(columns=decisions.columns.union(["channel"]))


def _as_labels(decisions: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Give `decisions_as_examples`, with the song that each is part of as `example`."""
    table = decisions_as_examples(decisions, survey.folder)
    if table.empty:
        raise LabelError("there is nothing to learn from yet; first accept, reject or relabel some cards in review")
    songs = SongJoining().numbers(table.fillna({"start_s": 0, "end_s": 0}))
    return table.assign(example=songs.astype(str), group=table["file"]).reset_index(drop=True)


def _described(survey: Survey, model: Model, labels: pd.DataFrame) -> tuple[Syllables, bool]:
    """Describe the reviewed sounds, and tell whether all were. Boxes without a kept description are decoded."""
    # A decision has the real path of its recording, and the survey may know that by a link.
    listed = survey.files.drop_duplicates("sound").set_index("sound")["file"].drop("", errors="ignore")
    files = labels["sound"].map(listed).fillna(labels["file"])
    is_gone = files.isin([file for file in files.unique() if not survey.holds(file)])
    # Without its recording, a box that was moved must make do with the description of where it was.
    boxes_as_shown = labels[SEEN_COLUMNS].set_axis(BOX_COLUMNS, axis=1)
    sought = labels[BOX_COLUMNS].mask(is_gone, boxes_as_shown, axis=0).assign(file=files)
    # The kept description of a whole window describes no one sound in it, so it cannot be an example of a class.
    sought = sought[(labels["verdict"] != "example") & ~(labels["low_hz"].isna() & is_target(labels["label"]))]
    boxes_of = {file: rows[BOX_COLUMNS].to_numpy(np.float64) for file, rows in sought.groupby("file")}

    parts, to_decode = [], labels
    if kept := _kept(survey, chunks_of(sought), lambda file, boxes: find_boxes(boxes, boxes_of[file]) >= 0):
        found = find_sounds(sought, kept.table)
        rows = sought.index[found >= 0]
        said = {name: labels.loc[rows, name].tolist() for name in ("label", "not_label", "proposed", "example")}
        parts, to_decode = [kept.take(found[found >= 0], **said)], labels.drop(index=rows)
    if len(lost := to_decode[is_gone[to_decode.index]]):
        log.warning("Left out %d reviewed box(es) whose recording is gone, such as %s", len(lost), lost["file"].iloc[0])
    decoded, problems = _from_sound(survey, model, to_decode.drop(index=lost.index))
    parts += decoded
    if not parts:
        raise LabelError(f"none of the reviewed sounds can be read, such as that in {labels['file'].iloc[0]}")
    reviewed = Syllables.join(parts)
    reviewed.table["source"] = REVIEWED
    return reviewed, lost.empty and not problems


def _from_sound(survey: Survey, model: Model, labels: pd.DataFrame) -> tuple[list[Syllables], list[FileStatus]]:
    recipe = recipe_of(model)
    extractor = Extractor(
        model.detector,
        model.description,
        _MOST_IN_A_BOX,
        recut_over_s=recipe.recut_over_s,
        detected_boxes=recipe.detected_boxes,
    )
    labels = labels.assign(origin="a reviewed box")
    parts: list[Syllables] = []
    problems: list[FileStatus] = []
    is_example = labels["verdict"] == "example"
    for own, channel in ((labels[is_example], None), (labels[~is_example], survey.about.get("channel"))):
        if len(own):
            found, unread = extractor.extract(own, channel)
            parts, problems = parts + found, problems + unread
    for part in parts:
        decided = labels.loc[part.table["example"].astype(int)]
        part.table["example"] = decided["example"].tolist()
        if decided["sound"].iloc[0]:
            part.table["sound"] = decided["sound"].iloc[0]
    return parts, problems


def _kept(survey: Survey, chunks: pd.DataFrame, wanted: Callable[[str, Boxes], Bools]) -> Syllables | None:
    """Give the wanted sounds of these chunks from the kept descriptions, as background, or None if there are none."""
    files, boxes, parts = [], [], []
    for file, extracted in survey.heard(by_file(chunks)):
        rows = np.flatnonzero(extracted.own & wanted(file, extracted.boxes))
        files += [file] * len(rows)
        boxes.append(extracted.boxes[rows])
        parts.append(extracted.described.take(rows))
    if not files:
        return None
    prominence = [np.ones(len(part.values)) if part.prominence is None else part.prominence for part in parts]
    described = join_described(parts, list(map(len, boxes)))._replace(prominence=np.concatenate(prominence))
    columns = {"label": REJECT_LABEL, "source": BACKGROUND, "copy": CLEAN, "sound": _sound_ids(survey, files)}
    return Syllables.of(np.vstack(boxes), described, file=files, group=files, example=files, **columns)


def _background(survey: Survey, model: Model) -> list[Syllables]:
    chunks, rng = sample_chunks(survey, seed=0), np.random.default_rng(0)
    if survey.hearing:
        # A box without a band is a whole window, and no one sound.
        most = _MOST_BACKGROUND / max(1, len(chunks))
        kept = _kept(survey, chunks, lambda _, boxes: (rng.permutation(len(boxes)) < most) & ~np.isnan(boxes[:, 2]))
        return [kept] if kept else []
    files = [Path(file) for file in chunks["file"].unique() if Path(file).is_file()]
    if not files:
        return []
    parts = background_syllables(files, model.detector, model.description, survey.about.get("channel"))[0]
    for part in parts:
        part.table["sound"] = _sound_ids(survey, part.table["file"])
    return parts


def _sound_ids(survey: Survey, files: Iterable[str]) -> list[str]:
    """Give each file's sound id, or "" for a file that is not in the survey."""
    return survey.files.set_index("file")["sound"].reindex(list(files), fill_value="").tolist()


def _reviewed_boxes(decisions: pd.DataFrame, reviewed: pd.DataFrame) -> pd.DataFrame:
    """Give the `sound` and box of everything that was reviewed, both as shown and as corrected."""
    seen = decisions[["sound", *SEEN_COLUMNS]].rename(columns=dict(zip(SEEN_COLUMNS, BOX_COLUMNS, strict=True)))
    return pd.concat([table.filter(seen.columns) for table in (seen, decisions, reviewed)]).dropna(subset="start_s")
