"""The whole way from recordings to a report, on invented birds whose every syllable is known."""

import logging
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.recording import Recording
from dunnock.audio.writing import write_wav
from dunnock.errors import UsageError
from dunnock.evaluation.matching import match_events
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.survey.run import analyze
from dunnock.synth import aviary
from dunnock.synth.voice import RATE
from dunnock.training.run import train
from dunnock.view.plots.panels import Panel, spectrogram_figure
from dunnock.view.plots.pixels import draw_pixels
from dunnock.view.plots.recording import TOP_HZ
from dunnock.view.reports.survey import report
from dunnock.view.style import save_figure

log = logging.getLogger(__name__)

FOLDER = "dunnock-demo"
SPECIES, RECORDINGS = 4, 6
SOUNDSCAPE_S, SNR_DB = 50.0, 10.0
PICTURE_S = 12.0


def fresh_folder(wanted: Path | None) -> Path:
    """`wanted` if it holds nothing; else a new folder inside it, or here. So nothing is ever replaced."""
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
    """Fill an empty folder, and return each species' detections counted against the truth."""
    log.info("1. Inventing %d species. They are synthetic, and easier than real birds.", SPECIES)
    aviary.write_training_set(folder / "training", SPECIES, RECORDINGS, seed)
    samples, truth = aviary.soundscape(SPECIES, SOUNDSCAPE_S, SNR_DB, seed)
    soundscape = folder / "soundscape" / "20260501_053000.wav"
    write_wav(soundscape, samples, RATE)
    write_csv(truth.assign(file=str(soundscape))[["file", *truth.columns]], folder / "truth.csv")

    log.info("2. dunnock train training -o birds.dunnock")
    train(folder / "training", seed=seed).save(folder / "birds.dunnock")
    log.info("3. dunnock analyze birds.dunnock soundscape -o results  (other individuals, in wind and rain)")
    found = analyze(folder / "birds.dunnock", soundscape.parent, folder / "results").detections()

    log.info("4. dunnock report results")
    report(folder / "results")
    with Recording(soundscape) as recording:
        images, _ = draw_pixels(recording, lambda clip: None, 0.0, start_s=0.0, end_s=PICTURE_S, top_hz=TOP_HZ)
    panels = [Panel("What the synthetic birds sang", images, truth), Panel("What Dunnock found", images, found)]
    save_figure(spectrogram_figure(panels), folder / "soundscape.png")
    return against_truth(truth, found)


def against_truth(truth: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """A detection is right if it has the name of a true syllable and overlaps it, one to one."""
    rows = []
    for label in sorted({*truth["label"], *found["label"]}):
        true, named = (table.loc[table["label"] == label, BOX_COLUMNS].to_numpy(np.float64) for table in (truth, found))
        rows.append((label, len(true), len(named), len(match_events(true, named))))
    table = pd.DataFrame(rows, columns=["label", "sung", "detected", "right"])
    table.loc[len(table)] = ["all", *table.iloc[:, 1:].sum()]
    return table.assign(recall=table["right"] / table["sung"], precision=table["right"] / table["detected"])
