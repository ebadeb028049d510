"""Telling the user what their examples hold, and what in them looks like a slip."""

import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dunnock.labels.events import is_negative, is_target, is_unknown

log = logging.getLogger(__name__)

_CLASSES_LISTED = 60


def report_examples(table: pd.DataFrame) -> None:
    events = table[~(is_unknown(table["label"]) & (table["end_s"] == 0))]
    counts = events.groupby("label")["file"].agg(["size", "nunique"])
    labels = counts.index.to_series()
    notes = is_negative(labels).map({True: ", negative", False: ""}).mask(is_unknown(labels), ", not a class")
    log.info(
        "Found %d example(s) with %d label(s) in %d recording(s)", len(events), len(counts), table["file"].nunique()
    )
    for label, size, files in counts.head(_CLASSES_LISTED).itertuples():
        log.info("  %s: %d in %d recording(s)%s", label, size, files, notes[label])
    if len(counts) > _CLASSES_LISTED:
        log.info("  and %d more labels", len(counts) - _CLASSES_LISTED)
    report_alike(labels[is_target(labels)], "labels")
    report_alike(table["group"][table["group"] != table["file"]].unique(), "groups")
    _report_twice_labelled(table[table["start_s"].isna() & ~is_unknown(table["label"])])


def report_alike(names: Iterable[str], kind: str) -> None:
    spellings = defaultdict(list)
    for name in sorted(set(names)):
        spellings[re.sub(r"(?<=[^\W\d]{2})[\s_'’`´‐–.-]+", "", name.casefold())].append(repr(name))
    if alike := "; ".join(" and ".join(each) for each in spellings.values() if len(each) > 1):
        log.warning("these %s differ only in case or punctuation, and count as different ones: %s", kind, alike)


def _report_twice_labelled(wholes: pd.DataFrame) -> None:
    """Warn of a recording, or copies of it, under several labels. A folder `A,B` means it, and has one origin."""
    if "not_label" in wholes:
        wholes = wholes[wholes["not_label"] == ""]
    # Each comparison is slower than the one before, and is made on fewer files.
    for sameness in (_size, _middle, _digest):
        wholes = wholes.assign(same=[sameness(Path(file)) for file in wholes["file"]])
        wholes = wholes[(wholes.groupby("same")[["label", "origin"]].transform("nunique") > 1).all(axis=1)]
    if len(wholes):
        first = wholes[wholes["same"] == wholes["same"].iloc[0]].drop_duplicates("label")
        places = " and ".join(first["label"] + " (" + first["origin"] + ")")
        count = wholes["same"].nunique()
        log.warning("%d recording(s) stand under several labels, and count for each, such as %s", count, places)


def _size(file: Path) -> int:
    return file.stat().st_size


def _middle(file: Path) -> bytes:
    with file.open("rb") as stream:
        stream.seek(_size(file) // 2)
        return stream.read(256)


def _digest(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
