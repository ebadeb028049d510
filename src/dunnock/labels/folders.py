"""What a folder of training data means: a manifest, a reviewed survey, annotated recordings or one folder per class."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from dunnock.audio.finder import check_name, is_audio, walk
from dunnock.errors import LabelError
from dunnock.labels.columns import checked_events
from dunnock.labels.decisions import has_decisions, reviewed_examples
from dunnock.labels.events import NEGATIVE_LABELS, UNKNOWN
from dunnock.labels.paths import AudioIndex, map_distinct
from dunnock.labels.reading import read_label_file
from dunnock.labels.sheets.text import NotLabels

log = logging.getLogger(__name__)

MANIFEST, _DETECTIONS = "labels.csv", "detections.csv"
ANNOTATION_ENDINGS = (".txt", ".tsv", ".csv", ".textgrid", ".not.mat")


def file_examples(path: Path, label_column: str | None, audio: AudioIndex, *, manifests: bool = True) -> pd.DataFrame:
    """The rows of one label file, with `origin`."""
    events, place, is_manifest = read_label_file(path, label_column, audio, manifests=manifests)
    if events.empty and not is_manifest:
        nothing = {"file": [str(audio.paired_with(path))], "start_s": 0.0, "end_s": 0.0, "label": UNKNOWN}
        return checked_events(pd.DataFrame(nothing), place).assign(origin=str(path))
    return events.assign(origin=f"{place} " + events.index.astype(str))


def recording_examples(recordings: Sequence[Path], label_column: str | None) -> Iterator[pd.DataFrame]:
    """The annotations beside recordings that were named one by one."""
    for folder in dict.fromkeys(recording.parent for recording in recordings):
        named = {str(recording.absolute()) for recording in recordings if recording.parent == folder}
        audio = AudioIndex(folder)
        beside = [file for file in sorted(folder.iterdir()) if str(audio.paired_with(file)) in named]
        tables = [table[table["file"].isin(named)] for table in _annotations(beside, label_column, audio)[0]]
        if bare := named.difference(*(table["file"] for table in tables)):
            raise LabelError(
                f"{min(bare)}: no annotation file beside it; add one, or give its class folders or manifest"
            )
        yield from tables


def folder_examples(folder: Path, label_column: str | None) -> Iterator[pd.DataFrame]:
    if (folder / MANIFEST).is_file() or has_decisions(folder):
        yield _described(folder, label_column)
    elif _is_survey(folder):
        raise LabelError(
            f"{folder} is a survey that nobody has reviewed, and a model would learn its own mistakes from it; run"
            f" `dunnock review` on it first, or name {folder / _DETECTIONS} if that is what you want"
        )
    else:
        yield from _searched(folder, label_column)


def _is_survey(folder: Path) -> bool:
    return (folder / _DETECTIONS).is_file() and (folder / "files.csv").is_file()


def _described(folder: Path, label_column: str | None) -> pd.DataFrame:
    """The folder's manifest, the decisions of its review, or the one as corrected by the other."""
    manifest = folder / MANIFEST
    table = file_examples(manifest, label_column, AudioIndex(folder)) if manifest.is_file() else None
    if table is not None:
        if not has_decisions(folder):
            return table
        table = table.assign(file=map_distinct(table["file"], os.path.realpath)).reset_index(drop=True)
    table = checked_events(reviewed_examples(folder, table).reset_index(drop=True), f"{folder} decision")
    origin = f"the review of {folder}"
    return table.assign(origin=table["origin"].fillna(origin) if "origin" in table else origin)


def _searched(folder: Path, label_column: str | None) -> Iterator[pd.DataFrame]:
    files = [file for file in walk(folder) if is_audio(file) or file.name.lower().endswith(ANNOTATION_ENDINGS)]
    for file in files:
        check_name(str(file.absolute()))
    surveys = {file.parent for file in files if file.name == _DETECTIONS and _is_survey(file.parent)}
    _report_skipped("survey folders, which are used only when named", sorted(surveys))
    files = [file for file in files if surveys.isdisjoint(file.parents)]
    described = {file.parent for file in files if file.name == MANIFEST}
    tables = [_described(each, label_column) for each in sorted(described)]
    files = [file for file in files if described.isdisjoint(file.parents)]
    annotations, orphans = _annotations(files, label_column, AudioIndex(folder, files))
    if orphans and not annotations and not tables:
        raise LabelError(f"{orphans[0]}: its recording was not found; put the two side by side, under the same name")
    tables += annotations
    annotated = {file for table in tables for file in table["file"].unique()}
    bare = [file for file in files if is_audio(file) and not {str(file.absolute()), str(file.resolve())} & annotated]
    if annotations:
        count = len({file for table in annotations for file in table["file"].unique()})
        log.info("%s: paired %d annotation file(s) with %d recording(s)", folder, len(annotations), count)
    # Beside annotated recordings, subfolders are sites or days rather than classes.
    classes = {file: file.relative_to(folder).parts[0] for file in bare if file.parent != folder}
    classes = {file: name for file, name in classes.items() if not tables or name.lower() in NEGATIVE_LABELS}
    if classes:
        whole = pd.DataFrame({"file": [str(file.absolute()) for file in classes], "label": list(classes.values())})
        tables.append(checked_events(whole, str(folder)).assign(origin=[str(file) for file in classes]))
    if not tables:
        raise LabelError(
            f"{folder}: no labelled recordings; expected one folder of audio per class, a {MANIFEST}, or annotation"
            " files beside the audio"
        )
    _report_skipped("recordings without labels", [file for file in bare if file not in classes])
    yield from tables


def _annotations(
    files: Sequence[Path], label_column: str | None, audio: AudioIndex
) -> tuple[list[pd.DataFrame], list[Path]]:
    """The rows of each annotation file, and the annotation files that have no recording. Notes and logs are skipped."""
    tables: list[pd.DataFrame] = []
    others: list[Path] = []
    orphans: list[Path] = []
    for file in files:
        if not file.name.lower().endswith(ANNOTATION_ENDINGS):
            continue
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
