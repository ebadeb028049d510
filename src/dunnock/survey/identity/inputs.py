"""The recordings and the surveys that a run is given."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dunnock.arguments import as_list
from dunnock.audio.finder import find_audio
from dunnock.errors import UsageError
from dunnock.files import PathLike, is_survey
from dunnock.labels.formats import MANIFEST

if TYPE_CHECKING:
    from dunnock.survey.folder import Survey

_CLIPS_COLUMN = b"source_start_s"


@dataclass(slots=True)
class InputFile:
    """A file to analyse. `path` is absolute, `name` is relative to the survey, and `size` is −1 if it is unreachable.

    `stamp` changes whenever the file is written or another takes its place, even one of the same size and time.
    """

    path: str
    name: str
    size: int = -1
    mtime_ns: int = 0
    stamp: str = ""


def find_inputs(
    audio: "PathLike | Survey | Iterable[PathLike | Survey]", folder: Path
) -> tuple[dict[str, InputFile], list["Survey"]]:
    """Find the recordings, as `list_inputs` gives them, and the surveys that are given in place of recordings."""
    searched, surveys = [], []
    for given in as_list(audio):
        if not isinstance(given, str | os.PathLike):
            if not hasattr(given, "folder"):
                raise UsageError(f"a survey needs files, got {type(given).__name__}; `Model.analyze` takes arrays")
            surveys.append(given)
        elif is_survey(given) and (survey := _opened(Path(given), folder)):
            surveys.append(survey)
            # Results written into the folder of the recordings, to which more may have been added.
            if survey.files["file"].str.startswith(f"{survey.folder}{os.sep}").any():
                searched.append(Path(given))
        else:
            searched.append(Path(given))
    paths = find_audio(searched, any_name=True, skip=_holds_clips) if searched or not surveys else []
    return list_inputs(paths, folder), surveys


def _opened(path: Path, output: Path) -> "Survey | None":
    """Open a survey. Give None if it is the `output` and has no results, as when a first run is being continued."""
    from dunnock.store.results import NoResults
    from dunnock.survey.folder import Survey

    try:
        return Survey(path)
    except NoResults:
        if path.resolve() == output:
            return None
        raise


def _holds_clips(folder: Path) -> bool:
    """Tell whether a folder holds excerpts from `dunnock clips`, which would otherwise count as a site."""
    with suppress(OSError), (folder / MANIFEST).open("rb") as table:
        return _CLIPS_COLUMN in table.readline(4096)
    return False


def list_inputs(paths: Iterable[PathLike], folder: Path) -> dict[str, InputFile]:
    """Give the files by their names in the survey at `folder`."""

    @cache
    def prefixes(parent: str) -> tuple[str, str]:
        # Links to folders are followed, so that one file has one name; its own name stays, as it may hold the time.
        real = os.path.realpath(parent)
        try:
            relative = Path(os.path.relpath(real, folder)).as_posix()
        except ValueError:  # On another Windows drive.
            relative = Path(real).as_posix()
        return real.rstrip(os.sep) + os.sep, "" if relative == "." else relative.rstrip("/") + "/"

    inputs = {}
    for path in paths:
        parent, name = os.path.split(path)
        absolute, relative = prefixes(parent)
        inputs[relative + name] = input_file(absolute + name, relative + name)
    return inputs


def input_file(path: str, name: str) -> InputFile:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return InputFile(path, name)
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ino} {status.st_ctime_ns}"
    return InputFile(path, name, status.st_size, status.st_mtime_ns, stamp)


def count_files(count: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}"
