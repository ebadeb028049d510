"""The finished files of a journal, each with its clock time and place."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.arrays import Floats, Ints
from dunnock.audio.metadata import clock_times
from dunnock.audio.timestamps import parse_timezone
from dunnock.labels.paths import shared_length
from dunnock.survey.folder import FILE_COLUMNS, absolute
from dunnock.survey.identity.copies import find_copies
from dunnock.survey.journal import Entry, Journal, printable
from dunnock.survey.layout import COPIES
from dunnock.survey.places.deployments import Deployment, assign_deployments
from dunnock.survey.places.starts import settle_summer_time

log = logging.getLogger(__name__)

_EPOCH = datetime(2000, 1, 1)
_NOT_TEXT = "its name is not valid UTF-8, so other commands cannot find it until it is renamed"


class Recordings:
    """In the order of their paths. `table` is files.csv, with `file` absolute; `entries` are the journal's.

    `copies` is copies.csv: the files that do not count, as another holds the same recording.
    """

    def __init__(self, journal: Journal, timezone: str | None, deployments: Sequence[Deployment]) -> None:
        home = str(journal.folder)
        entries = [entry for entry in journal.entries() if entry.has_guesses or entry.status == "failed"]
        copies = find_copies(entries, journal.folder, deployments)
        pairs = sorted((printable(absolute(home, name)), printable(other)) for name, other in copies.items())
        self.copies = pd.DataFrame(pairs, columns=["file", "copy_of"])
        found = [(absolute(home, entry.path), entry) for entry in entries if entry.path not in copies]
        found.sort(key=lambda pair: pair[0].replace(os.sep, "\0"))
        self.entries = [entry for _, entry in found]
        folders = [path.rpartition(os.sep)[0] + os.sep for path, _ in found]
        places, sites = assign_deployments(set(folders), deployments), _site_names(set(folders))
        self._left_out = sorted(folder for folder, row in places.items() if deployments and not row.folder)

        zones = {name: parse_timezone(name) for name in {None, timezone, *(row.timezone for row in deployments)}}
        by_folder: dict[str, dict[str, datetime]] = defaultdict(dict)
        for folder, (path, entry) in zip(folders, found, strict=True):
            if entry.start:
                stated, zone = datetime.fromisoformat(entry.start), zones[timezone or places[folder].timezone]
                by_folder[folder][path] = stated.replace(tzinfo=stated.tzinfo or zone)
        self._doubts: dict[str, tuple[datetime, str]] = {}
        for starts in by_folder.values():
            self._doubts |= settle_summer_time(starts)

        self._by_zone: dict[tzinfo | None, int] = defaultdict(lambda: len(self._by_zone))
        self._zone = np.full(len(found), -1)
        self._start_ms = np.zeros(len(found), np.int64)
        rows = []
        for row, (folder, (path, entry)) in enumerate(zip(folders, found, strict=True)):
            place, zone_name = places[folder], ""
            start, doubt = self._doubts.get(path) or (by_folder[folder].get(path), "")
            if start:
                self._zone[row] = self._by_zone[start.tzinfo]
                self._start_ms[row] = _instant_ms(start)
                zone_name = (place.timezone or timezone or start.tzname() or "") if start.tzinfo else ""
            name = printable(path)
            notes = [
                entry.message,
                _silence_note(entry),
                entry.note,
                doubt,
                "" if printable(entry.path) == entry.path else _NOT_TEXT,
            ]
            position = place.position or (entry.latitude, entry.longitude)
            message = "; ".join(filter(None, notes))
            reading = entry.duration_s, entry.status, message
            content = entry.effort_s, entry.unheard, entry.sound
            rows.append((name, *reading, place.site or sites[folder], zone_name, *position, *content))
        columns = [column for column in FILE_COLUMNS if column != "time"]
        self.table = pd.DataFrame(rows, columns=columns).astype({"latitude": float, "longitude": float})
        self.table.insert(4, "time", self.times(np.arange(len(found)), np.zeros(len(found))))

    def report(self) -> None:
        """Say which recordings are copies, are silent, or have a place or clock time that is unknown or in doubt."""
        analysed = self.table[self.table["status"] != "failed"]
        if len(self.copies):
            log.info("Not counted, as copies of other recordings: %d file(s), listed in %s", len(self.copies), COPIES)
        heard = analysed[(analysed["sound"] != "") & (analysed["effort_s"] > 0)]
        if len(alike := heard["file"][heard["sound"].duplicated()]):
            example = f"{len(alike):,} file(s), such as {alike.iloc[0]}"
            log.warning("The same sound as another file, but counted apart for its time, site or name: %s", example)
        if len(silent := analysed["file"][analysed["unheard_s"] != ""]):
            log.warning("Digital silence, which is no effort, in %d file(s), such as %s", len(silent), silent.iloc[0])
        if self._left_out:
            example = f"{len(self._left_out)}, such as {printable(self._left_out[0])}"
            log.warning("Folders that the deployments table leaves out: %s", example)
        if len(untimed := analysed["file"][analysed["time"] == ""]):
            share = f"{len(untimed):,} of {len(analysed):,} file(s)"
            log.warning("No clock time in %s, such as %s, so they count in no day or hour", share, untimed.iloc[0])
        if self._doubts:
            path, (_, note) = next(iter(self._doubts.items()))
            example = f"{printable(path)}: {note}"
            log.warning("A change of summer time bears on %d file(s), such as %s", len(self._doubts), example)

    def times(self, rows: Ints, offsets_s: Floats) -> NDArray[np.object_]:
        """Clock times at offsets into these recordings, one zone at a time, as one file at a time would be slow."""
        times = np.full(len(rows), "", object)
        instants_ms = self._start_ms[rows] + np.round(offsets_s * 1000)
        for zone, number in self._by_zone.items():
            here = self._zone[rows] == number
            epoch = _EPOCH.replace(tzinfo=zone)
            times[here] = clock_times(epoch, (instants_ms[here] - _instant_ms(epoch)) / 1000)
        return times


def _silence_note(entry: Entry) -> str:
    return f"{entry.duration_s - entry.effort_s:.1f} s of it hold no sound, and are no effort" if entry.unheard else ""


def _instant_ms(time: datetime) -> int:
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH.replace(tzinfo=UTC)) // timedelta(milliseconds=1)


def _site_names(folders: set[str]) -> dict[str, str]:
    """Each folder's path from the one that holds them all, as two recorders may both call theirs `Data`."""
    parts = {folder: Path(folder).parts for folder in folders}
    shared = shared_length(parts.values())
    if shared <= 1:
        # No folder holds them all, so they go by as little of their paths as tells them apart.
        shared = -next(n for n in count(1) if len({way[-n:] for way in parts.values()}) == len(parts))
    return {folder: printable(Path(*(way[shared:] or way[-1:])).as_posix()) for folder, way in parts.items()}
