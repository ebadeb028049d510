"""Sounds as the user gave them: recordings, a box in one, or rows of labels."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.finder import is_audio
from dunnock.audio.recording import Source
from dunnock.errors import LabelError, UsageError
from dunnock.labels.columns import tidy_label
from dunnock.labels.events import UNKNOWN, is_negative
from dunnock.labels.reading import read_labels

_INSTANT_S = 0.1  # on each side of a label that has no length


class Selection(NamedTuple):
    """A box in a recording. By default it covers all times and frequencies."""

    source: Source
    start_s: float = 0.0
    end_s: float = math.inf
    low_hz: float = 0.0
    high_hz: float = math.inf
    channel: int | None = None


def given_rows(items: list[Any], label_column: str | None = None) -> pd.DataFrame | None:
    """Read the rows of tables and label files; None if the items are audio."""
    given = [item for item in items if isinstance(item, pd.DataFrame) or _is_label_file(item)]
    if not given:
        return None
    if len(given) < len(items):
        named = "a table" if isinstance(given[0], pd.DataFrame) else given[0]
        raise UsageError(f"give audio or label files, not both; {named} is not named like a recording")
    table = pd.concat(
        each if isinstance(each, pd.DataFrame) else read_labels(each, label_column=label_column) for each in given
    )
    if "file" not in table:
        raise LabelError(f"expected a table with a column `file`; it has {', '.join(map(str, table.columns))}")
    return table.assign(**dict.fromkeys(set(BOX_COLUMNS) - set(table.columns), np.nan)).reset_index(drop=True)


def _is_label_file(item: object) -> bool:
    return isinstance(item, str | os.PathLike) and Path(item).is_file() and not is_audio(Path(item))


def chosen_rows(table: pd.DataFrame, row: int | None, label: str | None) -> pd.DataFrame:
    """Choose one row, counted from 1, or else the rows of `label` or of the table's only class."""
    table = table.assign(label=table.get("label", UNKNOWN))
    if row is not None:
        if not 1 <= row <= len(table):
            raise UsageError(f"expected a row from 1 to {len(table)}, got {row}")
        return table.iloc[[row - 1]]
    table = table[~is_negative(table["label"])]
    classes = sorted(set(table["label"]))
    if not classes:
        raise LabelError("the labels mark no sound to search for")
    if len(classes) == 1:
        return table
    if (name := tidy_label(label or "")) not in classes:
        listed = ", ".join(classes[:8]) + ", …" * (len(classes) > 8)
        raise UsageError(f"the labels have {len(classes)} classes ({listed}); choose one with --label, or give --row")
    return table[table["label"] == name]


def row_selections(rows: pd.DataFrame) -> list[Selection]:
    selections = []
    for row in rows.reindex(columns=["file", *BOX_COLUMNS, "channel"]).to_dict("records"):
        stated: dict[str, Any] = {name: row[name] for name in BOX_COLUMNS if pd.notna(row[name])}
        each = Selection(Path(row["file"]), **stated, channel=int(row["channel"]) if pd.notna(row["channel"]) else None)
        if each.start_s == each.end_s:
            each = each._replace(start_s=max(0, each.start_s - _INSTANT_S), end_s=each.end_s + _INSTANT_S)
        selections.append(each._replace(low_hz=0.0, high_hz=math.inf) if each.low_hz == each.high_hz else each)
    return selections


def narrowed(selections: list[Selection], sides: dict[str, Any]) -> list[Selection]:
    """Set the fields in `sides` on every selection, and refuse a box that is empty."""
    if not selections:
        raise UsageError("expected an example to search for, got none")
    if len(selections) > 1 and {"start_s", "end_s"} & set(sides):
        raise UsageError(f"a start and an end choose part of one example, but there are {len(selections)}")
    selections = [each._replace(**sides) for each in selections]
    for each in selections:
        if not 0 <= each.start_s < each.end_s:
            raise UsageError(f"expected 0 ≤ start < end, got {each.start_s:g} s and {each.end_s:g} s")
        if not 0 <= each.low_hz < each.high_hz:
            raise UsageError(f"expected 0 ≤ low < high, got {each.low_hz:g} Hz and {each.high_hz:g} Hz")
    return selections
