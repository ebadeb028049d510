"""Recognising the recordings that a survey has analysed, wherever they now are, with as little reading as possible."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from dunnock.audio.identity import Fingerprint, is_lossy, read_fingerprint, read_sound, same_time
from dunnock.audio.recorders.metadata import stated_metadata
from dunnock.audio.silence import Span, format_spans, silent_spans
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.store.decisions.file import has_decisions
from dunnock.store.decisions.history import identify_decisions
from dunnock.store.journal import Entry, Journal, absolute
from dunnock.survey.identity.inputs import InputFile, count_files, input_file

log = logging.getLogger(__name__)

# This much decodes in a second or two, so up to here no file is judged by its fingerprint alone.
_ALWAYS_DECODED_BYTES = 256 * 1024**2


class Recogniser:
    """The matching of files to the journal's entries, after which only new sound is left to analyse.

    `files` are the inputs and all others that the journal names. `absent` are the names of those that cannot be
    reached, or that hold unknown sound and are not among the inputs.
    """

    def __init__(self, journal: Journal, inputs: Mapping[str, InputFile], channel: int | None) -> None:
        self._journal, self._inputs, self._channel = journal, inputs, channel
        self._entries = {entry.path: entry for entry in journal.entries()}
        others = self._entries.keys() - inputs.keys()
        self.files = {**inputs, **{name: input_file(absolute(str(journal.folder), name), name) for name in others}}
        self.absent = {name for name, file in self.files.items() if file.size < 0}
        self._drop_deleted_failures(others & self.absent)
        self._doubtful = self._find_doubtful()
        self._fingerprints = self._read_fingerprints()
        self._decoded: dict[str, tuple[str, list[Span]]] = {}

    def recognise(self) -> None:
        self._identify(list(self._unidentified()))
        identify_reviewed(self._journal)
        moved = changed = retimed = 0
        for file, known in self._matches():
            own = self._entries.get(file.name)
            if known is None:
                if own and file.name in self._inputs:
                    changed += 1
                    self._journal.displace(file.name)
                elif own:
                    self.absent.add(file.name)
                continue
            seen = known._replace(path=file.name, size=file.size, mtime_ns=file.mtime_ns, stamp=file.stamp)
            seen = seen._replace(fingerprint=self._fingerprints[file.name].digest)
            # The name may hold the time. An entry without a stamp was migrated, and its release read less.
            is_as_read = known.stamp and self._looks_untouched(known, file)
            has_same_name = known.path.rpartition("/")[2] == file.name.rpartition("/")[2]
            if not (is_as_read and has_same_name):
                seen = seen._replace(**stated_metadata(file.path))
                if Path(file.name).stem == Path(known.path).stem and not file.name.lower().endswith(".wav"):
                    seen = with_stated_before(seen, known)
            if known is own:
                retimed += seen.start != own.start
                is_only_touched = seen._replace(stamp=own.stamp, mtime_ns=own.mtime_ns) == own
                self._journal.update(seen, changes_tables=not is_only_touched)
            else:
                moved += 1
                self._journal.copy(known.id, seen)
            self._journal.commit_at_intervals()
        self._journal.drop_displaced()
        if moved:
            log.info("Analysed before under another path: %s", count_files(moved))
        if changed:
            log.warning("Changed since their analysis, so their rows will be replaced: %s", count_files(changed))
        if retimed:
            log.warning("Recordings analysed earlier whose clock times are now read differently: %d", retimed)

    def identify_finished(self) -> None:
        """Give a sound id to each file that was begun in format 1, and so was finished without one."""
        entries = (each for each in self._journal.entries() if _lacks_id(each) and each.path not in self.absent)
        self._identify([(entry, self.files[entry.path]) for entry in entries])

    def _drop_deleted_failures(self, names: set[str]) -> None:
        for name in names:
            if self._entries[name].status == "failed" and not os.path.lexists(self.files[name].path):
                self._journal.displace(self._entries.pop(name).path)

    def _find_doubtful(self) -> list[InputFile]:
        """Find the files that may differ from their entries. Failed ones are left out, as they are retried anyway."""
        doubtful, unchanged = [], defaultdict(list)
        for name, file in self.files.items():
            entry = self._entries.get(name)
            if file.size < 0 or (entry and entry.status == "failed"):
                continue
            if entry and entry.stamp == file.stamp:
                unchanged[name.rpartition("/")[0]].append(file)
            else:
                doubtful.append(file)
        # Two memory cards from one schedule can agree in all that a stamp holds, so one file of each folder is opened.
        for files in unchanged.values():
            with suppress(OSError):
                if read_fingerprint(files[0].path).digest != self._entries[files[0].name].fingerprint:
                    doubtful += files
        return doubtful

    def _read_fingerprints(self) -> dict[str, Fingerprint]:
        sizes = {entry.size for entry in self._entries.values() if entry.status != "failed"}
        found = {}
        for file in self._doubtful:
            if file.size in sizes:
                try:
                    found[file.name] = read_fingerprint(file.path)
                except OSError:
                    # Its results stay. A new file is left to fail with its cause.
                    self.absent |= {file.name} & self._entries.keys()
        self._doubtful = [file for file in self._doubtful if file.name not in self.absent]
        return found

    def _looks_untouched(self, entry: Entry, file: InputFile) -> bool:
        seen = self._fingerprints.get(file.name)
        same_bytes = seen is not None and (file.size, seen.digest) == (entry.size, entry.fingerprint)
        return same_bytes and same_time(file.mtime_ns, entry.mtime_ns)

    def _unidentified(self) -> Iterator[tuple[Entry, InputFile]]:
        """Yield each format 1 entry, which has no sound id, with the file that holds its recording, if any does."""
        by_bytes = {
            (self.files[name].size, seen.digest, Path(name).name if seen.blank else ""): self.files[name]
            for name, seen in self._fingerprints.items()
        }
        doubtful = {file.name for file in self._doubtful}
        for entry in filter(_lacks_id, self._entries.values()):
            own = self.files[entry.path]
            if self._looks_untouched(entry, own) or not (own.name in doubtful or own.name in self.absent):
                yield entry, own
                continue
            keys = ((entry.size, entry.fingerprint or b"", name) for name in ("", Path(entry.path).name))
            if (moved := next((by_bytes[key] for key in keys if key in by_bytes), own)) is not own:
                yield entry, moved

    def _identify(self, held: list[tuple[Entry, InputFile]]) -> None:
        if not held:
            return
        log.info("Reading %s of an earlier version once, to know them by their sound", count_files(len(held)))
        decoded = track(map_threads(self._decode, (file for _, file in held)), "Identifying", total=len(held))
        for (entry, _), (sound, silences) in zip(held, decoded, strict=True):
            unheard = format_spans(silent_spans(silences, entry.duration_s, damaged=entry.status == "partial"))
            self._entries[entry.path] = entry._replace(sound=sound, unheard=unheard)
            self._journal.update(self._entries[entry.path])
            self._journal.commit_at_intervals()

    def _decode(self, file: InputFile) -> tuple[str, list[Span]]:
        if file.name not in self._decoded:
            self._decoded[file.name] = read_sound(file.path, self._channel)
        return self._decoded[file.name]

    def _matches(self) -> Iterator[tuple[InputFile, Entry | None]]:
        """Yield each doubtful file with the entry of the recording that it holds, preferring its own, or None."""
        by_sound: dict[str, Entry] = {}
        by_bytes: dict[tuple[int, bytes | None], dict[str, Entry]] = defaultdict(dict)
        for entry in self._entries.values() if self._fingerprints else ():
            if entry.sound:
                by_sound[entry.sound] = by_bytes[entry.size, entry.fingerprint][entry.sound] = entry
        are_few = sum(self.files[name].size for name in self._fingerprints) <= _ALWAYS_DECODED_BYTES
        to_decode = []
        for file in self._doubtful:
            own, seen = self._entries.get(file.name), self._fingerprints.get(file.name)
            alike = list(by_bytes.get((file.size, seen.digest), {}).values()) if seen else []
            if own and not own.sound and self._looks_untouched(own, file):
                yield file, own
            elif not (seen and alike):
                yield file, None
            elif is_lossy(file.path) and not seen.blank:
                yield file, own if own and (own.size, own.fingerprint) == (file.size, seen.digest) else alike[0]
            elif are_few or seen.blank or len(alike) > 1:
                to_decode.append(file)
            elif trusted := [each for each in (own, alike[0]) if each and self._looks_untouched(each, file)]:
                yield file, trusted[0]
            else:
                to_decode.append(file)
        decoded = track(map_threads(self._decode, to_decode), "Recognising", total=len(to_decode))
        for file, (sound, _) in zip(to_decode, decoded, strict=True) if to_decode else ():
            own = self._entries.get(file.name)
            yield file, own if own and sound and own.sound == sound else by_sound.get(sound)


def with_stated_before(entry: Entry, before: Entry) -> Entry:
    """Keep a zoned time and a position that a file stated before it was converted, since converters drop them."""

    def is_zoned(start: str | None) -> bool:
        return bool(start and datetime.fromisoformat(start).tzinfo)

    if entry.latitude is None:
        entry = entry._replace(latitude=before.latitude, longitude=before.longitude)
    if before.start and (not entry.start or (is_zoned(before.start) and not is_zoned(entry.start))):
        entry = entry._replace(start=before.start)
    return entry


def _lacks_id(entry: Entry) -> bool:
    return entry.has_predictions and not entry.sound


def identify_reviewed(journal: Journal) -> None:
    """Give sound ids to the decisions that know their recording only by a path, before that path changes."""
    if has_decisions(journal.folder):
        known = {
            absolute(str(journal.folder), entry.path): entry.identity
            for entry in journal.entries()
            if entry.status in ("ok", "partial")
        }
        identify_decisions(journal.folder, known)
