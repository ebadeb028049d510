"""What a folder of training data means: a manifest, a reviewed survey, annotated recordings or one folder per class."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from dunnock.audio.finder import check_name, is_audio, walk
from dunnock.errors import LabelError
from dunnock.files import DECISIONS, DETECTIONS, is_survey
from dunnock.labels.columns import checked_events
from dunnock.labels.examples.classes import class_examples
from dunnock.labels.formats import MANIFEST, may_be_annotation
from dunnock.labels.pairing import AudioIndex
from dunnock.labels.paths import map_distinct
from dunnock.labels.reading import file_examples
from dunnock.labels.sheets.text import NotLabels

log = logging.getLogger(__name__)

Review = Callable[[Path, pd.DataFrame | None], pd.DataFrame]
"""Gives the examples of a folder that has review decisions, from its manifest if it has one."""


def recording_examples(recordings: Sequence[Path], label_column: str | None) -> Iterator[pd.DataFrame]:
    """Read the annotations beside recordings that were named one by one."""
    by_folder = defaultdict(set)
    for recording in recordings:
        by_folder[recording.parent].add(str(recording.absolute()))
    for folder, named in by_folder.items():
        audio = AudioIndex(folder)
        beside = [file for file in sorted(folder.iterdir()) if str(audio.paired_with(file)) in named]
        tables = [table[table["file"].isin(named)] for table in _annotations(beside, label_column, audio)[0]]
        if bare := named.difference(*(table["file"] for table in tables)):
            raise LabelError(
                f"{min(bare)}: no annotation file beside it; add one, or give its class folders or manifest"
            )
        yield from tables


def folder_examples(folder: Path, label_column: str | None, review: Review) -> list[pd.DataFrame]:
    if (folder / MANIFEST).is_file() or (folder / DECISIONS).is_file():
        return [_manifest_examples(folder, label_column, review)]
    if is_survey(folder):
        raise LabelError(
            f"{folder} is a survey that nobody has reviewed, and a model would learn its own mistakes from it; run"
            f" `dunnock review` on it first, or name {folder / DETECTIONS} if that is what you want"
        )
    return _search_folder(folder, label_column, review)


def _manifest_examples(folder: Path, label_column: str | None, review: Review) -> pd.DataFrame:
    """Read the folder's manifest, the decisions of its review, or the one as corrected by the other."""
    manifest = folder / MANIFEST
    table = file_examples(manifest, label_column, AudioIndex(folder)) if manifest.is_file() else None
    if table is not None:
        if not (folder / DECISIONS).is_file():
            return table
        table = table.assign(file=map_distinct(table["file"], os.path.realpath)).reset_index(drop=True)
    table = review(folder, table).reset_index(drop=True)
    origin = f"the review of {folder}"
    table["origin"] = table["origin"].fillna(origin) if "origin" in table else origin
    return checked_events(table, f"{folder} decision")


def _search_folder(folder: Path, label_column: str | None, review: Review) -> list[pd.DataFrame]:
    """Find labels: manifests cover their folders, annotations their recordings, and class folders the rest."""
    files = _candidates(folder)
    described = {file.parent for file in files if file.name == MANIFEST}
    tables = [_manifest_examples(each, label_column, review) for each in sorted(described)]
    files = _outside(described, files)
    annotations, orphans = _annotations(files, label_column, AudioIndex(folder, files))
    if annotations:
        count = len(_files(annotations))
        log.info("%s: paired %d annotation file(s) with %d recording(s)", folder, len(annotations), count)
    tables += annotations
    if orphans and not tables:
        raise LabelError(f"{orphans[0]}: its recording was not found; put the two side by side, under the same name")
    # Beside annotated recordings, subfolders are sites or days rather than classes.
    tables.append(class_examples(folder, _unlabelled(files, tables), only_negatives=bool(tables)))
    if not any(map(len, tables)):
        raise LabelError(
            f"{folder}: no labelled recordings; expected one folder of audio per class, a {MANIFEST}, or annotation"
            " files beside the audio"
        )
    _report_skipped("recordings without labels", _unlabelled(files, tables))
    return tables


def _candidates(folder: Path) -> list[Path]:
    """List the recordings and what may be label files, other than those of surveys."""
    files = [file for file in walk(folder) if is_audio(file) or may_be_annotation(file)]
    for file in files:
        check_name(str(file.absolute()))
    surveys = set(filter(is_survey, {parent for file in files for parent in file.parents if folder in parent.parents}))
    _report_skipped("survey folders, which are used only when named", sorted(surveys))
    return _outside(surveys, files)


def _outside(folders: set[Path], files: list[Path]) -> list[Path]:
    return [file for file in files if folders.isdisjoint(file.parents)]


def _files(tables: list[pd.DataFrame]) -> set[str]:
    return {file for table in tables for file in table["file"].unique()}


def _unlabelled(files: list[Path], tables: list[pd.DataFrame]) -> list[Path]:
    labelled = _files(tables)
    recordings = (file for file in files if is_audio(file) and str(file.absolute()) not in labelled)
    return [file for file in recordings if str(file.resolve()) not in labelled]


def _annotations(
    files: Sequence[Path], label_column: str | None, audio: AudioIndex
) -> tuple[list[pd.DataFrame], list[Path]]:
    """Read each annotation file, and list those that have no recording. Notes and logs are skipped."""
    tables: list[pd.DataFrame] = []
    others: list[Path] = []
    orphans: list[Path] = []
    for file in filter(may_be_annotation, files):
        try:
            table = file_examples(file, label_column, audio, manifests=False)
        except NotLabels:
            others.append(file)
            continue
        if any(Path(recording).is_file() for recording in table["file"].unique()):
            tables.append(table)
        else:
            (orphans if file.stat().st_size else others).append(file)
    _report_skipped(f"files that are not annotations (name a manifest, or call it {MANIFEST})", others)
    _report_skipped("annotation files whose recordings were not found", orphans)
    return tables, orphans


def _report_skipped(kind: str, paths: Sequence[Path]) -> None:
    if paths:
        more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
        log.warning("skipped %s: %s%s", kind, ", ".join(map(str, paths[:3])), more)
