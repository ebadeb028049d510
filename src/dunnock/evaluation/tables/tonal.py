"""Jančovič and Köküer's experiments on their detector, for any labelled recordings.

`examples` comes from `gather_examples`. A bird's frames are those in its timed syllables; under a longer or
whole-file label, they are those that the energy detector finds, so that the tonal one does not mark its own work.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Bools, Boxes
from dunnock.audio.clip import Clip
from dunnock.audio.reader import FileStatus, Reader, map_recordings
from dunnock.detect.energy import EnergyDetector
from dunnock.detect.sinusoids.sine_distance import median_below
from dunnock.detect.tonal import FRAMES, TonalDetector
from dunnock.errors import LabelError
from dunnock.evaluation.trials import Conditions
from dunnock.labels.channels import by_channel
from dunnock.labels.events import is_target
from dunnock.training.extraction.noise import PAPER_SNRS_DB, WHITE, Noise, noise_conditions
from dunnock.training.label_boxes import check_ends, training_boxes
from dunnock.training.recipes.base import Recipe

THRESHOLDS = tuple(step / 100 for step in range(18, 37))
LOCAL_SNRS_DB = np.arange(-20, 41, 5)
_ROC_SNRS_DB = (10, 0, -10)


class _Song(NamedTuple):
    """One chunk and the birds' syllables in it."""

    clip: Clip
    boxes: Boxes
    labels: list[str]
    timed: bool

    def in_noise(self, noise: Noise, seed: int) -> Clip:
        return noise.added_to(self.clip, self.boxes, per_syllable=self.timed, seed=seed)

    def noise_in(self, noisy: Clip) -> Clip:
        return Clip(noisy.samples - self.clip.samples, noisy.rate, noisy.offset)

    def frame_spans(self, detector: TonalDetector) -> list[slice]:
        return [slice(*span) for span in np.searchsorted(detector.times_s(self.clip), self.boxes[:, :2])]

    def bird_frames(self, detector: TonalDetector) -> Bools:
        inside = np.zeros(len(detector.times_s(self.clip)), bool)
        for span in self.frame_spans(detector):
            inside[span] = True
        return inside


def tonal_tables(examples: pd.DataFrame, recipes: Sequence[Recipe], conditions: Conditions) -> dict[str, pd.DataFrame]:
    """Run all three experiments, with the recipes' first tonal detector and the test's noise, if there are any."""
    detector = next((each.detector for each in recipes if isinstance(each.detector, TonalDetector)), TonalDetector())
    return {
        "frame_roc": frame_roc(examples, conditions).replace(np.inf, np.nan),  # Clean, as in the other tables.
        "tonal_rejection": rejection_by_local_snr(examples, detector, conditions),
        "tonal_share": tonal_share(examples, detector, conditions),
    }


def frame_roc(examples: pd.DataFrame, conditions: Conditions) -> pd.DataFrame:
    """Measure the shares of noise and bird frames found tonal: `frame,snr_db,threshold,false_acceptance,detected`.

    The clean recordings are included, with an infinite SNR.
    """

    def accepted(detector: TonalDetector, clip: Clip, among: Bools) -> list[int]:
        distance = detector.distance_map(clip)
        return [int(np.sum(median_below(distance, threshold).any(axis=0) & among)) for threshold in THRESHOLDS]

    def count(song: _Song) -> Iterator[tuple[Any, ...]]:
        noises = conditions.test_noise or noise_conditions(WHITE, _ROC_SNRS_DB, "test")
        by_snr = {np.inf: song.clip} | {noise.snr_db: song.in_noise(noise, conditions.seed) for noise in noises}
        noise_alone = song.noise_in(song.in_noise(replace(noises[0], snr_db=0.0), conditions.seed))
        for frame in FRAMES:
            detector = TonalDetector(frame)
            birds = song.bird_frames(detector)
            false = accepted(detector, noise_alone, birds)
            for snr, clip in by_snr.items():
                for threshold, wrong, right in zip(THRESHOLDS, false, accepted(detector, clip, birds), strict=True):
                    yield frame, snr, threshold, wrong, right, birds.sum()

    keys = ["frame", "snr_db", "threshold"]
    totals = _totals(examples, count, keys, ["false_acceptance", "detected", "n"], conditions)
    return totals.div(totals.pop("n"), axis=0).reset_index()


def rejection_by_local_snr(examples: pd.DataFrame, detector: TonalDetector, conditions: Conditions) -> pd.DataFrame:
    """Measure the share of the clean song's tonal points that noise hides: `local_snr_db,points,rejected`.

    A point's local SNR is its power in the song over its power in the noise, to the nearest 5 dB.
    """

    def count(song: _Song) -> Iterator[tuple[Any, ...]]:
        tonal = detector.mask(song.clip) & song.bird_frames(detector)
        magnitude = detector.spectrogram(song.clip)[tonal]
        edges_db = np.r_[LOCAL_SNRS_DB - 2.5, LOCAL_SNRS_DB[-1] + 2.5]
        for noise in conditions.test_noise or noise_conditions(WHITE, PAPER_SNRS_DB, "test"):
            noisy = song.in_noise(noise, conditions.seed)
            with np.errstate(divide="ignore", invalid="ignore"):
                local_db = 20 * np.log10(magnitude / detector.spectrogram(song.noise_in(noisy))[tonal])
            is_lost = ~detector.mask(noisy)[tonal]
            points, lost = np.histogram(local_db, edges_db)[0], np.histogram(local_db[is_lost], edges_db)[0]
            yield from zip(LOCAL_SNRS_DB, points, lost, strict=True)

    totals = _totals(examples, count, ["local_snr_db"], ["points", "rejected"], conditions)
    return totals.assign(rejected=totals["rejected"] / totals["points"])[totals["points"] > 0].reset_index()


def tonal_share(examples: pd.DataFrame, detector: TonalDetector, conditions: Conditions) -> pd.DataFrame:
    """Measure how much of each class's sound is tonal: `label,frames,tonal_share`."""

    def count(song: _Song) -> Iterator[tuple[Any, ...]]:
        tonal = detector.tonal_frames(song.clip)
        for label, span in zip(song.labels, song.frame_spans(detector), strict=True):
            yield label, len(tonal[span]), tonal[span].sum()

    totals = _totals(examples, count, ["label"], ["frames", "tonal_share"], conditions)
    return totals.assign(tonal_share=totals["tonal_share"] / totals["frames"]).reset_index()


def _totals(
    examples: pd.DataFrame,
    count: Callable[[_Song], Iterator[tuple[Any, ...]]],
    keys: list[str],
    counts: list[str],
    conditions: Conditions,
) -> pd.DataFrame:
    """Add up, by their keys, the rows that `count` gives for every chunk with a bird in it."""
    energy_detector = EnergyDetector()

    def count_channel(task: tuple[int | None, pd.DataFrame]) -> tuple[list[tuple[Any, ...]], FileStatus]:
        channel, rows = task
        spans = rows[BOX_COLUMNS].to_numpy(np.float64)

        def work(clip: Clip) -> list[tuple[Any, ...]]:
            boxes, source = training_boxes(clip, spans, energy_detector)
            song = _Song(clip, boxes, list(rows["label"].iloc[source]), not np.isnan(spans[:, 0]).any())
            return list(count(song)) if len(boxes) else []

        parts, status = Reader(work, energy_detector.margin_s, channel=channel).read(rows["file"].iloc[0])
        check_ends(rows, status)
        return [row for part in parts for row in part], status

    recordings = examples[is_target(examples["label"])].groupby("file", sort=True)
    tasks = [task for _, rows in recordings for task in by_channel(rows, conditions.channel)]
    found, _ = map_recordings(count_channel, tasks, "Trying the tonal detector", earlier=[])
    table = pd.DataFrame([row for rows in found for row in rows], columns=keys + counts)
    if table.empty:
        raise LabelError("no syllable was found in the labelled recordings")
    return table.groupby(keys).sum()
