"""The finished files of a journal, each with its clock time and place."""

import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.audio.silence import format_spans
from dunnock.store.journal import Entry, Journal, absolute, printable
from dunnock.store.layout import COPIES
from dunnock.store.results import FILE_COLUMNS
from dunnock.survey.identity.copies import find_copies
from dunnock.survey.places.clock import RecorderClocks
from dunnock.survey.places.placing import place_recordings
from dunnock.survey.settings import Settings

log = logging.getLogger(__name__)

_NO_ID = -1
_NOT_TEXT = "its name is not valid UTF-8, so other commands cannot find it until it is renamed"


class Recordings:
    """The recordings in order of path. `table` is files.csv, with `file` absolute, and `entries` are the journal's.

    `copies` is copies.csv: the files that do not count, as another holds the same recording. A file from outside its
    folder's deployments keeps its row, but has no effort, and its entry leads to no predictions.
    """

    def __init__(self, journal: Journal, settings: Settings) -> None:
        home, deployments = str(journal.folder), settings.deployments
        entries = [entry for entry in journal.entries() if entry.has_predictions or entry.status == "failed"]
        copies = find_copies(entries, journal.folder, deployments)
        pairs = sorted((printable(absolute(home, name)), printable(other)) for name, other in copies.items())
        self.copies = pd.DataFrame(pairs, columns=["file", "copy_of"])
        found = [(absolute(home, entry.path), entry) for entry in entries if entry.path not in copies]
        found.sort(key=lambda pair: pair[0].replace(os.sep, "\0"))
        self._places = places = place_recordings(dict(found), deployments, settings.timezone, settings.position)
        self._has_deployments = bool(deployments)
        self.entries = [_uncounted(entry) if places[path].outside else entry for path, entry in found]

        self.clocks = RecorderClocks([places[path].start for path, _ in found])
        self.is_outside = [bool(places[path].outside) for path, _ in found]
        sounds = {entry.path: {entry.sound, *entry.former_sounds.split()} for entry in entries}
        for name, original in copies.items():
            sounds[original] |= sounds[name]
        self.other_sounds = [" ".join(sorted(sounds[entry.path] - {entry.sound, ""})) for entry in self.entries]
        rows = []
        for (path, _), entry in zip(found, self.entries, strict=True):
            place = places[path]
            notes = [
                entry.message,
                f"not counted, as {place.outside}" if place.outside else _silence_note(entry),
                entry.note,
                place.doubt,
                "" if printable(entry.path) == entry.path else _NOT_TEXT,
            ]
            reading = entry.duration_s, entry.status, "; ".join(filter(None, notes))
            where = printable(place.site), place.timezone, *(place.position or (None, None))
            rows.append((printable(path), *reading, *where, entry.effort_s, entry.unheard, entry.sound))
        columns = [column for column in FILE_COLUMNS if column != "time"]
        self.table = pd.DataFrame(rows, columns=columns).astype({"latitude": float, "longitude": float})
        self.table.insert(4, "time", self.clocks.times(np.arange(len(found)), np.zeros(len(found))))

    def report(self) -> None:
        """Say which recordings are copies, are silent, or have a place or clock time that is unknown or in doubt."""
        analysed = self.table[self.table["status"] != "failed"]
        if len(self.copies):
            log.info("Not counted, as copies of other recordings: %d file(s), listed in %s", len(self.copies), COPIES)
        with_sound = analysed[(analysed["sound"] != "") & (analysed["effort_s"] > 0)]
        if len(alike := with_sound["file"][with_sound["sound"].duplicated()]):
            example = f"{len(alike):,} file(s), such as {alike.iloc[0]}"
            log.warning("The same sound as another file, but counted apart for its time, site or name: %s", example)
        outside = {printable(path): place.outside for path, place in self._places.items() if place.outside}
        if len(silent := analysed["file"][(analysed["unheard_s"] != "") & ~analysed["file"].isin(outside)]):
            log.warning("Digital silence, which is no effort, in %d file(s), such as %s", len(silent), silent.iloc[0])
        if outside:
            log.warning("Not counted: %d file(s), such as %s, as %s", len(outside), *next(iter(outside.items())))
        unlisted = (path for path, place in self._places.items() if not place.deployment.folder)
        if self._has_deployments and (left_out := {Path(path).parent for path in unlisted}):
            example = f"{len(left_out)}, such as {printable(str(min(left_out)))}{os.sep}"
            log.warning("Folders that the deployments table leaves out: %s", example)
        if len(untimed := analysed["file"][analysed["time"] == ""]):
            share = f"{len(untimed):,} of {len(analysed):,} file(s)"
            log.warning("No clock time in %s, such as %s, so they count in no day or hour", share, untimed.iloc[0])
        if doubts := [f"{printable(path)}: {place.doubt}" for path, place in self._places.items() if place.doubt]:
            log.warning("A change of summer time bears on %d file(s), such as %s", len(doubts), doubts[0])


def _uncounted(entry: Entry) -> Entry:
    """Give an entry without effort or detections. The journal keeps both, in case the deployments table changes."""
    return entry._replace(id=_NO_ID, unheard=format_spans([(0, entry.duration_s)]) if entry.duration_s else "")


def _silence_note(entry: Entry) -> str:
    return f"{entry.duration_s - entry.effort_s:.1f} s of it hold no sound, and are no effort" if entry.unheard else ""
