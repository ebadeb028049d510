"""File names that Dunnock knows, and writing that never destroys a user's file."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeAlias

from dunnock.errors import UsageError

PathLike: TypeAlias = str | os.PathLike[str]

# .wac and .w4v cannot be decoded, but should fail with their cause rather than go unnoticed.
AUDIO_SUFFIXES = (
    ".wav", ".flac", ".cbin", ".aif", ".aiff", ".aifc", ".w64", ".rf64", ".bwf", ".wave", ".caf", ".au", ".wv",
    ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".aac", ".wma", ".webm", ".mka", ".wac", ".w4v",
    ".mov", ".m4v", ".3gp", ".3gpp", ".3g2", ".3ga", ".amr",
)  # fmt: skip
# The files in a survey's folder.
ABOUT, DETECTIONS, FILES = "survey.json", "detections.csv", "files.csv"
JOURNAL, DECISIONS = "journal.sqlite", "decisions.sqlite"

_is_input: ContextVar[Callable[[Path], bool]] = ContextVar("is_input", default=lambda file: False)


def is_survey(folder: PathLike) -> bool:
    return Path(folder, JOURNAL).is_file() or all(Path(folder, name).is_file() for name in (DETECTIONS, FILES))


@contextmanager
def protect_inputs(is_input: Callable[[Path], bool]) -> Iterator[None]:
    """Make `check_writable` refuse, within this block, the files for which `is_input` is true."""
    token = _is_input.set(is_input)
    try:
        yield
    finally:
        _is_input.reset(token)


def check_writable(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any long work, an output that cannot be written or that would replace a file.

    Even `overwrite` never replaces a recording, a survey's results, review decisions or the command's own input.
    """
    if Path(path).is_dir():
        raise UsageError(f"{path} is a folder; give a file name")
    folder = next(parent for parent in Path(path).resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"{path} cannot be written, since {folder} is not a folder that you may write in")
    if not Path(path).exists():
        return
    if kind := _protected_kind(Path(path)):
        raise UsageError(f"{path} is {kind}, and is never replaced; choose another name for the output")
    if not overwrite:
        raise UsageError(f"{path} already exists; choose another name, or replace it with --force (overwrite=True)")


def _protected_kind(file: Path) -> str | None:
    if not file.is_file():
        return "a device or a pipe"
    for name in (file, file.resolve()):
        # A .cbin recording keeps its sample rate in a .rec file.
        if name.suffix.lower() in (*AUDIO_SUFFIXES, ".rec"):
            return "a recording"
        if name.name in (JOURNAL, DECISIONS) or (name.name in (ABOUT, DETECTIONS, FILES) and is_survey(name.parent)):
            return "part of a survey or its review"
    return "an input of this command" if _is_input.get()(file) else None


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, and rename it to `path` only if the block raises no error."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
