"""Writing files without losing any."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from dunnock.errors import UsageError

PathLike: TypeAlias = str | os.PathLike[str]


def check_writable(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any long work, an output that would replace a file or that names a folder."""
    if Path(path).is_dir():
        raise UsageError(f"{path} is a folder; give a file name")
    folder = next(parent for parent in Path(path).resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"{path} cannot be written, since {folder} is not a folder that you may write in")
    if Path(path).exists() and not overwrite:
        raise UsageError(f"{path} already exists; choose another name, or replace it with --force (overwrite=True)")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends well."""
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
