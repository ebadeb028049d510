"""The choice of the label column, and the checks that every event table passes whatever its format."""

import logging
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import LabelError
from dunnock.labels.events import EVENT_COLUMNS, UNKNOWN
from dunnock.labels.paths import map_distinct
from dunnock.labels.sheets.tables import column_key
from dunnock.labels.sheets.text import TEXT, as_text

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
    names = table.columns.tolist()
    listed = ", ".join(str(name) for name in names if name not in ("file", *BOX_COLUMNS)) or "none"
    if label_column is not None:
        found = [name for name in names if column_key(name) == column_key(label_column)]
        if not found:
            raise LabelError(f"{source}: there is no column {label_column!r}; possible label columns: {listed}")
        return table.assign(label=table[found[0]])
    for keys in groups:
        found = [name for name in names if column_key(name) in keys and (table[name] != "").any()]
        if any(not table[name].equals(table[found[0]]) for name in found[1:]):
            raise LabelError(f"{source}: the labels could be in {' or '.join(found)}; choose one with --label-column")
        if found:
            return table.drop(columns=found).assign(label=table[found[0]])
    if len(table):
        log.warning("%s: no labels found, so all are %s; columns for --label-column: %s", source, UNKNOWN, listed)
    return table.assign(label="")


def tidy_label(label: str) -> str:
    """Remove the differences that nobody can see, which would make two classes of one.

    Names pasted from the web bring no-break spaces and invisible marks, and macOS spells accents as separate marks.
    """
    visible = re.sub("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]", "", label)
    return unicodedata.normalize("NFC", re.sub(r"[^\S\t\n\r]+", " ", visible)).strip()


def checked_events(table: pd.DataFrame, place: str) -> pd.DataFrame:
    """Check the events, put EVENT_COLUMNS first and call empty labels unknown. Errors name `place` and the row."""
    table = table.assign(**{name: table[name].astype(float) if name in table else np.nan for name in BOX_COLUMNS})
    start, end, low, high = (table[name].to_numpy() for name in BOX_COLUMNS)
    channel = table["channel"].fillna(1).to_numpy(float) if "channel" in table else np.ones(len(table))
    for wrong, why in (
        ((table["file"] == "").to_numpy(), "it names no file"),
        (np.isnan(start) != np.isnan(end), "give both a start and an end, or neither to label the whole file"),
        ((end > 1e9) | (low > 1e9) | (high > 1e9), "a time or frequency is absurdly large"),
        (start < 0, "it starts at {0:g} s, before the recording"),
        (end < start, "it ends at {1:g} s, before its start at {0:g} s"),
        ((low < 0) | (high < 0), "a frequency is negative"),
        (high < low, "its high frequency, {3:g} Hz, is below its low one, {2:g} Hz"),
        (~np.isin(channel, np.arange(1, 1025)), "expected a channel counted from 1, or none"),
    ):
        if wrong.any():
            row = int(wrong.argmax())
            raise LabelError(f"{place} {table.index[row]}: {why.format(*table[BOX_COLUMNS].iloc[row])}")
    table["file"] = table["file"].astype(TEXT)
    table["label"] = map_distinct(as_text(table["label"]), lambda label: tidy_label(label) or UNKNOWN)
    if "not_label" in table:
        table["not_label"] = map_distinct(as_text(table["not_label"]), tidy_label)
    return table[[*EVENT_COLUMNS, *(name for name in table.columns if name not in EVENT_COLUMNS)]]
