"""A training folder from xeno-canto: one folder for each species, and a manifest with the credits."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from dunnock.arguments import as_list
from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.recording import Recording
from dunnock.errors import AudioError, UsageError
from dunnock.files import PathLike, atomic_write
from dunnock.labels.formats import MANIFEST
from dunnock.labels.reading import read_labels
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.progress import track
from dunnock.xeno_canto.api import FetchError, ServiceError, XenoCanto
from dunnock.xeno_canto.query import Filters, checked_name, field, licence_of, spread

log = logging.getLogger(__name__)

_COPIED = {"recordist": "rec", "country": "cnt", "quality": "q", "sound": "type", "also": "also"}
_MAX_FAILURES = 5
_Row = dict[str, Any]


def fetch_recordings(
    species: str | Iterable[str], folder: PathLike, *, per_species: int = 20, filters: Filters | None = None
) -> list[str]:
    """Bring each species up to `per_species` recordings, keeping those already there. Return a list of problems."""
    names, folder = dict.fromkeys(map(checked_name, as_list(species))), Path(folder).resolve()
    rows, problems = _earlier_rows(folder / MANIFEST), []
    with XenoCanto() as service:
        for name in names:
            before = len(rows)
            try:
                problems += _fetch_species(service, name, folder, rows, per_species, filters or Filters())
            finally:
                if len(rows) > before:
                    write_csv(pd.DataFrame(rows), folder / MANIFEST)
    return problems


def _earlier_rows(manifest: Path) -> list[_Row]:
    """Read the manifest of an earlier fetch, with whatever the user has changed or added since."""
    if not manifest.exists():
        return []
    table = read_labels(manifest)
    if "xc_id" not in table:
        raise UsageError(f"{manifest} was not made by fetch, and is left alone; choose another folder")
    table = table.drop(columns=[name for name in BOX_COLUMNS if table[name].isna().all()])
    return [{str(name): value for name, value in row.items()} for row in table.to_dict("records")]


def _fetch_species(
    service: XenoCanto, name: str, folder: Path, rows: list[_Row], wanted: int, filters: Filters
) -> list[str]:
    """Download one species, and return its problems. `rows` grows with each file, so an interruption loses nothing."""
    own_rows = [row for row in rows if Path(row["file"]).parent == folder / name]
    recordist_of = {row["xc_id"]: row.get("recordist", "") for row in own_rows if Path(row["file"]).is_file()}
    listed = {row["xc_id"] for row in rows}
    problems: list[str] = []
    candidates = _candidates(service, name, filters, wanted) if len(recordist_of) < wanted else []
    new_records = (record for record in candidates if field(record, "id") not in recordist_of)
    queue = iter(spread(new_records, recordist_of.values()))
    for _ in track(range(wanted - len(recordist_of)), name):
        while len(problems) < _MAX_FAILURES and (record := next(queue, None)):
            try:
                row = _download(service, record, name, folder)
            except ServiceError:
                raise
            except FetchError as error:
                problems.append(f"{name}, XC{field(record, 'id')}: {error}")
                continue
            recordist_of[row["xc_id"]] = row["recordist"]
            if row["xc_id"] not in listed:
                rows.append(row)
            break
    log.info("%s: %d recording(s) by %d recordist(s)", name, len(recordist_of), len(set(recordist_of.values())))
    if not candidates and not recordist_of:
        problems.append(f"{name}: nothing to download; check the name on xeno-canto, or loosen the filters")
    return problems


def _candidates(service: XenoCanto, name: str, filters: Filters, wanted: int) -> list[dict[str, Any]]:
    found = {}
    for query in filters.queries(name):
        recordists = set()
        for page in service.search(query):
            for record in page:
                if filters.accept(record, name):
                    found[field(record, "id")] = record
                    recordists.add(field(record, "rec"))
            if len(recordists) >= 2 * wanted:
                break
    return list(found.values())


def _download(service: XenoCanto, record: dict[str, Any], name: str, folder: Path) -> _Row:
    # Nothing that the server says becomes part of a path, but digits and one of these endings.
    number, uploaded = field(record, "id"), field(record, "file-name").lower()
    suffix = next((each for each in (".wav", ".flac", ".ogg") if uploaded.endswith(each)), ".mp3")
    path = folder / name / f"XC{number}{suffix}"
    if not path.exists():
        with atomic_write(path) as scratch:
            service.download(field(record, "file"), scratch)
            try:
                Recording(scratch).close()
            except AudioError as error:
                raise FetchError(str(error).removeprefix(f"{scratch}: ")) from None
    row = {"file": str(path), "label": name, "group": f"{name} / {field(record, 'rec')}"}
    row |= {column: field(record, key) for column, key in _COPIED.items()}
    return row | {"licence": licence_of(record), "xc_id": number, "url": f"https://xeno-canto.org/{number}"}
