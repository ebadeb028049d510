"""Writing into a survey's folder: only files that Dunnock wrote, and that nobody has changed since, are replaced."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from dunnock.errors import DunnockError, UsageError
from dunnock.store.journal import Journal

log = logging.getLogger(__name__)

_SCRATCH = ".unfinished"


class Outputs:
    """A run's output files. They are drafted in a hidden folder, and moved into place at the end of `drafting`."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._folder = journal.folder
        self._drafts: list[tuple[str, Path]] = []
        self._replaced: list[str] = []

    def is_ours(self, name: str) -> bool:
        target = self._folder / name
        return target.is_file() and self._journal.wrote(name, _digest(target))

    def is_foreign(self, name: str) -> bool:
        return os.path.lexists(self._folder / name) and not self.is_ours(name)

    def check(self, names: Iterable[str]) -> None:
        """Refuse, before the long work, to replace a file of the user's."""
        for name in filter(self.is_foreign, names):
            raise UsageError(
                f"{self._folder / name} was not written by this survey, or has been edited since, and would be "
                "replaced; rename it, or choose another folder"
            )

    def draft(self, name: str) -> Path:
        """Give the temporary path at which to write what will become `name`."""
        path = self._folder / _SCRATCH / f"{len(self._drafts)}{Path(name).suffix}"
        self._drafts.append((name, path))
        return path

    def remove(self, name: str) -> None:
        """Delete Dunnock's own file of this name at the end of `drafting`, unless it is drafted anew."""
        self._replaced.append(name)

    def replace_folder(self, name: str) -> None:
        """Do `remove` for every file that Dunnock wrote below a folder."""
        self._replaced += self._journal.outputs(name)

    def draft_text(self, name: str) -> TextIO:
        return self.draft(name).open("w", encoding="utf-8", newline="")

    @contextmanager
    def drafting(self) -> Iterator[None]:
        scratch = self._folder / _SCRATCH
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield
            self._publish()
        finally:
            self._drafts, self._replaced = [], []
            shutil.rmtree(scratch, ignore_errors=True)

    def _publish(self) -> None:
        self._check_unlocked({*self._replaced, *(name for name, _ in self._drafts)})
        # Noted first, so that a kill at any moment leaves only files that the journal knows.
        for name, path in self._drafts:
            self._journal.note_output(name, _digest(path, flush=True))
        self._journal.commit()
        # These go first: a file system that ignores case may know a new file by an old one's name.
        for name in set(self._replaced).difference(name for name, _ in self._drafts):
            if self.is_ours(name):
                (self._folder / name).unlink()
                with suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (self._folder / parent).rmdir()
            self._journal.forget_output(name)
        for name, path in self._drafts:
            target = self._folder / name
            if self.is_foreign(name):
                log.warning("%s has been edited, so it is left as it is; rename it to get a new one", target)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)

    def _check_unlocked(self, names: Iterable[str]) -> None:
        """Refuse if a file is locked, as by a spreadsheet on Windows. Failing later would leave some tables old."""
        for path in filter(Path.is_file, map(self._folder.joinpath, names)):
            try:
                path.open("rb+").close()
            except PermissionError:
                raise DunnockError(
                    f"{path} is open in another program, or read-only, so no table was replaced. The results are "
                    "stored; close it, and run the same command again"
                ) from None


def _digest(path: Path, *, flush: bool = False) -> bytes:
    with path.open("rb+") if flush else path.open("rb") as file:
        if flush:
            os.fsync(file.fileno())
        return hashlib.file_digest(file, "sha256").digest()[:16]
