"""Choosing the label column, and the checks that every event table passes whatever its format."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import LabelError
from dunnock.labels.events import EVENT_COLUMNS, UNKNOWN
from dunnock.labels.sheets.tables import TEXT, column_key

log = logging.getLogger(__name__)

# Column keys that may hold the label; a later group counts only when no earlier one has text.
LABEL_KEYS = (
    ("label", "labels", "annotation", "annotations", "species", "class", "common_name", "scientific_name"),
    ("species_code", "ebird_code", "species_name", "taxon", "syllable", "call_type", "sound_type", "category"),
    ("type", "tag", "tags", "name"),
)


def choose_labels(
    table: pd.DataFrame, source: object, label_column: str | None, groups: Sequence[Sequence[str]] = LABEL_KEYS
) -> pd.DataFrame:
    """Rename the column that holds the labels to `label`."""
    listed = ", ".join(str(name) for name in table.columns if name not in ("file", *BOX_COLUMNS)) or "none"
    if label_column is not None:
        found = [name for name in table.columns if column_key(name) == column_key(label_column)]
        if not found:
            raise LabelError(f"{source}: there is no column {label_column!r}; possible label columns: {listed}")
        return table.assign(label=table[found[0]])
    for keys in groups:
        found = [name for name in table.columns if column_key(name) in keys and (table[name] != "").any()]
        if any(not table[name].equals(table[found[0]]) for name in found[1:]):
            raise LabelError(f"{source}: the labels could be in {' or '.join(found)}; choose one with --label-column")
        if found:
            return table.drop(columns=found).assign(label=table[found[0]])
    if len(table):
        log.warning("%s: no labels found, so all are %s; columns for --label-column: %s", source, UNKNOWN, listed)
    return table.assign(label="")


def as_text(cells: pd.Series) -> "pd.Series[str]":
    """Trimmed text, "" where missing."""
    return cells.astype(TEXT).fillna("").str.strip()


def _tidy(labels: pd.Series) -> "pd.Series[str]":
    # macOS spells accents in folder names with separate marks, which would make two classes of one.
    return as_text(labels).str.normalize("NFC").replace("", UNKNOWN)


def checked_events(table: pd.DataFrame, place: str) -> pd.DataFrame:
    """EVENT_COLUMNS first, empty labels as unknown. An error names `place` and the row's index."""
    table = table.assign(**{name: np.nan for name in BOX_COLUMNS if name not in table})
    table = table.astype(dict.fromkeys(BOX_COLUMNS, float))
    start, end, low, high = (table[name].to_numpy() for name in BOX_COLUMNS)
    for wrong, why in (
        ((table["file"] == "").to_numpy(), "it names no file"),
        (np.isnan(start) != np.isnan(end), "give both a start and an end, or neither to label the whole file"),
        ((end > 1e9) | (low > 1e9) | (high > 1e9), "a time or frequency is absurdly large"),
        (start < 0, "it starts at {0:g} s, before the recording"),
        (end < start, "it ends at {1:g} s, before its start at {0:g} s"),
        ((low < 0) | (high < 0), "a frequency is negative"),
        (high < low, "its high frequency, {3:g} Hz, is below its low one, {2:g} Hz"),
    ):
        if wrong.any():
            row = int(wrong.argmax())
            raise LabelError(f"{place} {table.index[row]}: {why.format(*table[BOX_COLUMNS].iloc[row])}")
    labels = table["label"].astype(TEXT)
    written = pd.Series(labels.unique())
    if not _tidy(written).equals(written):
        codes, distinct = pd.factorize(labels, use_na_sentinel=False)
        labels = _tidy(pd.Series(distinct)).take(codes).set_axis(table.index)
    table = table.assign(label=labels, file=table["file"].astype(TEXT))
    return table[[*EVENT_COLUMNS, *(name for name in table.columns if name not in EVENT_COLUMNS)]]
