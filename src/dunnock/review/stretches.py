"""A random sample of the sound in which a species was not detected, for a reviewer to listen to."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.arrays import Ints, ragged_ranges
from dunnock.store.database import connect
from dunnock.store.journal import Journal
from dunnock.store.layout import JOURNAL
from dunnock.store.predictions import unpack_predictions
from dunnock.store.results import mix_hashes, recording_keys
from dunnock.survey.folder import Survey

STRETCH_S = 5.0
MOST_SAMPLED = 500
"""How many stretches are drawn from each stratum of a species."""

_DOUBTFUL_PER_DETECTED, _FEWEST_DOUBTFUL = 3, 30
_SHARED_SAMPLE = 50_000  # One draw serves every species, even one that was searched for in a hundredth of the survey.
_BATCH = 2**20


class Stratum(NamedTuple):
    """A group of stretches: how many it has, and the numbers of the first few in a random order."""

    size: int
    sample: Ints


class Stretches:
    """A survey's recordings, cut every STRETCH_S and numbered throughout. A recording's last one takes what is left.

    The random order depends only on the sound and the model. So a reviewer's work outlasts a new threshold or more
    recordings, and a model that learned from the sample gets a new sample.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey, files = survey, survey.files
        self._durations_s = files["duration_s"].fillna(0).to_numpy()
        self._counts = np.where(files["effort_s"] > 0, np.rint(self._durations_s / STRETCH_S).clip(1), 0).astype(int)
        self._firsts = np.cumsum(self._counts) - self._counts
        self._keys = recording_keys(files) + np.uint64(zlib.crc32(survey.about.get("sha256", "").encode()))

    def table(self, numbers: Ints) -> pd.DataFrame:
        """Give `row`, which is the recording's in the survey's files, `start_s` and `end_s`."""
        rows = self._rows(numbers)
        places = numbers - self._firsts[rows]
        ends_s = np.where(places == self._counts[rows] - 1, self._durations_s[rows], (places + 1) * STRETCH_S)
        return pd.DataFrame({"row": rows, "start_s": places * STRETCH_S, "end_s": ends_s})

    def under(self, sounds: pd.DataFrame) -> pd.DataFrame:
        """Repeat each row of a table with `row,start_s,end_s` for every `stretch` that it overlaps."""
        rows = sounds["row"].to_numpy()
        lasts = self._counts[rows] - 1
        first = np.minimum(sounds["start_s"].to_numpy() // STRETCH_S, lasts).astype(int)
        last = (np.ceil(sounds["end_s"].to_numpy() / STRETCH_S) - 1).clip(first, lasts).astype(int)
        counts = np.where(lasts < 0, 0, last - first + 1)
        repeated = sounds.iloc[np.repeat(np.arange(len(sounds)), counts)]
        return repeated.assign(stretch=ragged_ranges(self._firsts[rows] + first, counts))

    @cached_property
    def detected(self) -> "pd.Series[int]":
        """Count the detections by `label` and `stretch`."""
        batches = (self.under(batch) for batch in self.survey.detection_batches())
        return pd.concat(batch.groupby(["label", "stretch"]).size() for batch in batches).sort_index()

    def strata(self, label: str) -> tuple[Stratum, Stratum]:
        """Divide the stretches in which a label was sought but not detected into the best scoring and the rest."""
        searches, is_searched = self.survey.searched([label])
        is_searched = is_searched[searches.to_numpy(), 0]
        detected = self.detected.index.get_level_values("stretch")[self.detected.index.isin([label], "label")]
        doubtful = self._doubtful["stretch"][self._doubtful["label"] == label].to_numpy()
        rest = self._shuffled[is_searched[self._rows(self._shuffled)]]
        rest = rest[~np.isin(rest, np.r_[detected, doubtful])]
        rest_size = int(self._counts[is_searched].sum()) - len(detected) - len(doubtful)
        return Stratum(len(doubtful), self._draw(doubtful, MOST_SAMPLED)), Stratum(rest_size, rest[:MOST_SAMPLED])

    def sample(self, labels: Sequence[str]) -> pd.DataFrame:
        """Give the `table` to review, with `label`. The labels take turns, and so do their strata."""
        parts = [(label, stratum.sample) for label in labels for stratum in self.strata(label)]
        turns = np.concatenate([np.empty(0, int), *(np.arange(len(numbers)) for _, numbers in parts)])
        table = self.table(np.concatenate([np.empty(0, int), *(numbers for _, numbers in parts)]))
        table["label"] = [label for label, numbers in parts for _ in numbers]
        return table.iloc[np.argsort(turns, kind="stable")].reset_index(drop=True)

    @cached_property
    def _doubtful(self) -> pd.DataFrame:
        """Find each `label`'s best scoring stretches without a detection. Ranks suit any model and threshold."""
        wanted = (_DOUBTFUL_PER_DETECTED * self.detected.groupby("label").size()).clip(lower=_FEWEST_DOUBTFUL)
        best = pd.DataFrame()
        for predictions in self._predictions():
            scored = self.under(predictions)[["label", "stretch", "score"]]
            undetected = scored[~pd.MultiIndex.from_frame(scored[["label", "stretch"]]).isin(self.detected.index)]
            best = pd.concat([best, undetected]) if len(best) else undetected
            best = best.sort_values(["score", "stretch"], ascending=False).drop_duplicates(["label", "stretch"])
            best = best[best.groupby("label").cumcount() < best["label"].map(wanted).fillna(_FEWEST_DOUBTFUL)]
        return best

    def _predictions(self) -> Iterator[pd.DataFrame]:
        """Yield `row,start_s,end_s,label,score`, whatever the threshold, of the classes that were searched for."""
        survey = self.survey
        labels = np.array(survey.model_classes, object)
        searches, is_searched = survey.searched(labels.tolist())
        is_wanted = is_searched & np.isin(labels, survey.classes)
        parts, count = [np.empty((0, 5))], 0
        # Outside a transaction, so that a run can write meanwhile.
        with connect(survey.folder / JOURNAL) as connection:
            journal = Journal(survey.folder, connection)
            ids = {entry.sound: entry.id for entry in journal.entries() if entry.has_predictions and entry.sound}
            for row, (sound, search) in enumerate(zip(survey.files["sound"], searches, strict=True)):
                for boxes, best, scores in map(unpack_predictions, list(journal.predictions(ids.get(sound, -1)))):
                    kept = (best >= 0) & is_wanted[search, best]
                    parts.append(np.column_stack([np.full(len(best), row), best, boxes[:, :2], scores])[kept])
                    count += len(parts[-1])
                if count >= _BATCH:
                    yield _prediction_table(parts, labels)
                    parts, count = [np.empty((0, 5))], 0
        yield _prediction_table(parts, labels)

    @cached_property
    def _shuffled(self) -> Ints:
        first, total = np.empty(0, int), int(self._counts.sum())
        for start in range(0, total, _BATCH):
            first = self._draw(np.r_[first, np.arange(start, min(start + _BATCH, total))], _SHARED_SAMPLE)
        return first

    def _draw(self, numbers: Ints, count: int) -> Ints:
        """Give the first of these stretches in the random order."""
        rows = self._rows(numbers)
        hashes = mix_hashes(self._keys[rows], (numbers - self._firsts[rows]).astype(np.uint64))
        lowest = np.argpartition(hashes, count)[:count] if len(numbers) > count else np.arange(len(numbers))
        return np.asarray(numbers[lowest[np.argsort(hashes[lowest])]])

    def _rows(self, numbers: Ints) -> Ints:
        return np.searchsorted(self._firsts + self._counts, numbers, side="right")


def _prediction_table(parts: list[NDArray[np.float64]], labels: NDArray[np.object_]) -> pd.DataFrame:
    rows, classes, starts_s, ends_s, scores = np.concatenate(parts).T
    columns = {"row": rows.astype(int), "start_s": starts_s, "end_s": ends_s, "score": scores}
    return pd.DataFrame(columns).assign(label=labels[classes.astype(int)])
