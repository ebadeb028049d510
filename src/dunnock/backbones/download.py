"""A backbone's files, which are not ours to ship: in a folder that the user names, or downloaded once."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from dunnock.errors import MissingExtra
from dunnock.progress import shows_progress

log = logging.getLogger(__name__)

WEIGHTS_VARIABLE = "DUNNOCK_BIRDNET_WEIGHTS"
MIRROR_VARIABLE = "DUNNOCK_BIRDNET_MIRROR"
OWN_HASHES = "dunnock.sha256"
_RETRIES = 3


class PinnedFile(NamedTuple):
    """A file with its published hash, as `algorithm:digits`, and the address of the folder that holds it."""

    name: str
    hash: str
    home: str

    @property
    def url(self) -> str:
        return f"{(os.environ.get(MIRROR_VARIABLE) or self.home).rstrip('/')}/{quote(self.name)}"


def user_weights_path() -> Path | None:
    """Give the file or folder that the user named. While there is one, nothing is downloaded."""
    named = os.environ.get(WEIGHTS_VARIABLE)
    return Path(named) if named else None


def weights_folder() -> Path:
    if named := user_weights_path():
        return named.parent if named.suffix and not named.is_dir() else named
    import platformdirs

    return platformdirs.user_cache_path("dunnock")


def locate(file: PinnedFile, licence: str, together: Sequence[PinnedFile] = ()) -> Path:
    """Give the path of a file whose hash is right. A download also fetches the files in `together`, for offline use."""
    path = weights_folder() / file.name
    if user_weights_path() is None:
        _download([each for each in dict.fromkeys([file, *together]) if not is_present(each)], licence)
    elif not path.is_file():
        raise MissingExtra(f"put {file.url} into {path.parent}, or unset {WEIGHTS_VARIABLE} to have it downloaded")
    elif not is_present(file):
        raise MissingExtra(
            f"{path} is damaged or another release, since its hash is not {_expected_hash(file)}. Replace it with "
            f"{file.url}. To use another build on purpose, list its SHA-256 in {OWN_HASHES} beside it"
        )
    return path


def is_present(file: PinnedFile) -> bool:
    """Tell whether the file is on this machine, with the right hash."""
    path, (algorithm, digits) = weights_folder() / file.name, _expected_hash(file).split(":")
    return path.is_file() and _hash(path, algorithm, path.stat().st_mtime_ns) == digits


@contextmanager
def one_process_at_a_time() -> Iterator[None]:
    """Keep processes that start together from each downloading or unpacking the same file."""
    from filelock import FileLock

    weights_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(weights_folder() / ".lock"):
        yield


def _expected_hash(file: PinnedFile) -> str:
    """Give the file's hash from the user's own list, in the format of `sha256sum`, or else the published one."""
    own = weights_folder() / OWN_HASHES
    lines = own.read_text(encoding="utf-8-sig", errors="replace").splitlines() if own.is_file() else []
    return next((f"sha256:{line[:64].lower()}" for line in lines if line[64:].strip(" *") == file.name), file.hash)


@cache
def _hash(path: Path, algorithm: str, _mtime_ns: int) -> str:
    import pooch

    return str(pooch.file_hash(path, algorithm))


def _download(files: Sequence[PinnedFile], licence: str) -> None:
    if not files:
        return
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    hashes, urls = {file.name: _expected_hash(file) for file in files}, {file.name: file.url for file in files}
    source = pooch.create(weights_folder(), "", registry=hashes, urls=urls, retry_if_failed=_RETRIES)
    with one_process_at_a_time():
        if missing := [file for file in files if not is_present(file)]:
            log.warning("Downloading %d file(s) into %s, once. %s", len(missing), weights_folder(), licence)
        for file in missing:
            try:
                source.fetch(file.name, downloader=pooch.HTTPDownloader(progressbar=shows_progress(), chunk_size=2**16))
            except (OSError, ValueError) as error:
                raise MissingExtra(
                    f"{file.url} could not be downloaded ({error}). Run this again when online, or put the file into "
                    f"a folder and name that in {WEIGHTS_VARIABLE}"
                ) from error
