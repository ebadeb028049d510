"""Comparing labels and detections in windows, so that a network's windows and syllable boxes are judged alike."""

import math

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Bools, Floats, Ints
from dunnock.evaluation.matching import meeting_pairs, overlap
from dunnock.evaluation.verdicts import FALSE, HIT, UNJUDGED
from dunnock.labels.events import is_target, is_unknown

NEAR_S = 0.5


class Windows:
    """The classes that are `present` and those that are `absent` in each window, both of shape (windows, classes).

    A class is present where a window holds one of its labels: half of the label, or half of the window. It is absent
    where a window holds another label or the recording is fully annotated, unless a label of it or `unknown` is near.

    `examples` come from `split_off_copies`. With an infinite `window_s`, each recording is one window.
    """

    def __init__(
        self, examples: pd.DataFrame, durations_s: "pd.Series[float]", window_s: float, fully_annotated: bool
    ) -> None:
        self.classes = pd.Index(sorted(set(examples["label"][is_target(examples["label"])])))
        self._durations_s = durations_s
        # The recordings are laid on one time line, far enough apart that no window is near another's label.
        self._offsets_s = (durations_s.round() + 10).cumsum().shift(fill_value=0) + 10
        counts = (durations_s / window_s).round(6).map(math.ceil).clip(lower=1)
        table = pd.DataFrame({"file": durations_s.index.repeat(counts)})
        length_s = min(window_s, durations_s.max())
        table["start_s"] = table.groupby("file").cumcount() * length_s
        table["end_s"] = np.minimum(table["start_s"] + length_s, table["file"].map(durations_s))
        table["unit"] = table["file"].map(examples.groupby("file")["unit"].first())
        self.table, self._spans = table, self._on_time_line(table)

        # An `unknown` row that ends at 0 s stands for "annotated, with no events".
        labels = examples[~(is_unknown(examples["label"]) & (examples["end_s"] == 0))].reset_index(drop=True)
        class_index = self.classes.get_indexer(pd.Index(labels["label"]))
        unknown = is_unknown(labels["label"]).to_numpy()
        not_label = labels["not_label"] if "not_label" in labels else pd.Series("", labels.index)
        label, window = self._event_window_pairs(labels)

        # A label without times does not say which of several windows has the bird.
        is_placed = labels["start_s"].notna() | (labels["file"].map(counts) == 1)
        self.unplaced = int((~is_placed & (class_index >= 0)).sum())
        own = (is_placed.to_numpy() & (class_index >= 0))[label]
        self.present = self._mask(window[own], class_index[label[own]])
        self._labelled = labels.loc[label[own], BOX_COLUMNS].assign(window=window[own], kind=class_index[label[own]])

        is_annotated = np.full(len(table), fully_annotated)
        if "spot_check" in labels:  # A review leaves most of a recording's birds unlabelled.
            is_annotated &= ~table["file"].isin(labels["file"][labels["spot_check"].notna()])
        annotates_window = (not_label == "").to_numpy() & ~unknown
        is_annotated[window[annotates_window[label]]] = True
        self.absent = is_annotated[:, None] | self._mask(window, self.classes.get_indexer(pd.Index(not_label))[label])

        # A network's last window is moved back until it is full, so it takes in sound from before its start.
        reach = self._spans + np.array([-NEAR_S, NEAR_S])
        if np.isfinite(window_s):
            reach[:, 0] = reach[:, 1] - window_s - 2 * NEAR_S
        label, window = meeting_pairs(self._on_time_line(labels), reach)
        self.absent &= ~self._mask(window, class_index[label])
        self.absent[window[unknown[label]]] = False

    def judge(self, detections: pd.DataFrame) -> pd.DataFrame:
        """Give the likeliest detection of each class, named in `guess`, in each window, with `unit` and `verdict`."""
        row, window = self._event_window_pairs(detections)
        held = detections.iloc[row].assign(window=window).sort_values("probability", ascending=False, kind="stable")
        named = held.groupby(["window", "guess"])["named"].transform("any")
        best = held.assign(named=named).drop_duplicates(["window", "guess"]).reset_index(drop=True)
        cell = best["window"].to_numpy(), self.classes.get_indexer(pd.Index(best["guess"]))
        verdict = np.select([self.present[cell], self.absent[cell]], [HIT, FALSE], UNJUDGED)
        return best.assign(verdict=verdict, unit=self.table["unit"].to_numpy()[cell[0]])

    def truth(self) -> pd.DataFrame:
        """List each pair of a window and a `label` that is present in it, with `file`, `unit` and the label's box."""
        first = self._labelled.drop_duplicates(["window", "kind"]).join(self.table[["file", "unit"]], on="window")
        return pd.DataFrame(first.assign(label=self.classes[first["kind"]])).reset_index(drop=True)

    def _on_time_line(self, events: pd.DataFrame) -> Floats:
        ends_s = events["end_s"].fillna(events["file"].map(self._durations_s))
        spans = np.column_stack([events["start_s"].fillna(0), ends_s]).astype(float)
        return np.asarray(spans + events["file"].map(self._offsets_s).to_numpy(float)[:, None])

    def _event_window_pairs(self, events: pd.DataFrame) -> tuple[Ints, Ints]:
        spans = self._on_time_line(events)
        event, window = meeting_pairs(spans, self._spans)
        shorter_s = np.minimum(np.diff(spans[event]), np.diff(self._spans[window]))[:, 0]
        holds = overlap(spans[event], self._spans[window]) >= shorter_s / 2 - 1e-6
        return event[holds], window[holds]

    def _mask(self, window: Ints, class_index: Ints) -> Bools:
        """Make a (windows, classes) mask of these pairs, ignoring those whose class is −1."""
        marked = np.zeros((len(self.table), len(self.classes)), bool)
        marked[window[class_index >= 0], class_index[class_index >= 0]] = True
        return marked
