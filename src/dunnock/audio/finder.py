"""Finding recordings in folders."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from dunnock.arguments import as_list
from dunnock.errors import UsageError
from dunnock.files import AUDIO_SUFFIXES, PathLike

_SYSTEM_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found")


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def walk(folder: Path, skip: Callable[[Path], bool] = lambda folder: False) -> Iterator[Path]:
    """Yield every file below a folder, except hidden and system files. Each link is followed once."""
    seen = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        kept = []
        for name in sorted(folders):
            if not name.startswith(".") and name not in _SYSTEM_FOLDERS:
                real = Path(parent, name).resolve()
                if real not in seen and not skip(real):
                    seen.add(real)
                    kept.append(name)
        folders[:] = kept
        here = Path(parent)
        yield from (here / name for name in sorted(names) if not name.startswith("."))


def _raise(error: OSError) -> None:
    raise UsageError(f"{error.filename}: cannot list this folder: {error.strerror}")


def check_name(path: str) -> str:
    """Return the path, or raise if it is not UTF-8, which no table can hold. Old systems may leave such names."""
    try:
        path.encode()
    except UnicodeEncodeError:
        raise UsageError(
            f"{os.fsencode(path).decode(errors='backslashreplace')}: not a UTF-8 name; rename it"
        ) from None
    return path


def find_audio(
    paths: PathLike | Iterable[PathLike], *, any_name: bool = False, skip: Callable[[Path], bool] = lambda folder: False
) -> list[Path]:
    """List the files named and the recordings below the folders named, each once, sorted.

    A name that is not UTF-8 is refused, unless the caller deals with `any_name` itself. The folders to `skip`
    are left out of a search, though not if they are named.
    """
    given = as_list(paths)
    if odd := [path for path in given if not isinstance(path, str | os.PathLike)]:
        raise UsageError(f"expected audio files or folders, got {type(odd[0]).__name__}")
    given = list(map(Path, given))
    found: dict[str, Path] = {}
    real_folder = cache(os.path.realpath)
    for path in given:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        for file in filter(is_audio, walk(path, skip)) if path.is_dir() else [path]:
            parent, name = os.path.split(file)
            real = os.path.realpath(file) if file.is_symlink() else f"{real_folder(parent)}{os.sep}{name}"
            found.setdefault(real if any_name else check_name(real), file)
    if not found:
        raise UsageError(f"no audio files in {', '.join(map(str, given)) or 'an empty list'}")
    return sorted(found.values(), key=lambda file: file.parts)
