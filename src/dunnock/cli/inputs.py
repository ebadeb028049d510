"""Which files a command reads, told from its arguments, so that `--force` never replaces one of them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from dunnock.errors import LabelError

_OUTPUT_PARAMETERS = ("output", "contours", "plots", "report")
# These stand for recordings alone, which `check_writable` protects wherever they are.
_AUDIO_PARAMETERS = ("audio", "background", "example")
_LABEL_SUFFIXES = (".csv", ".tsv", ".txt", ".textgrid", ".mat")


def input_paths(arguments: Mapping[str, object]) -> Iterator[tuple[str, Path]]:
    """The paths that a command was given to read, each with the name of its parameter."""
    for name, value in arguments.items():
        if name not in _OUTPUT_PARAMETERS:
            values = value if isinstance(value, list) else [value]
            yield from ((name, path) for path in values if isinstance(path, Path) and path.exists())


def is_input(arguments: Mapping[str, object], file: Path) -> bool:
    """Whether a file that exists was given, under any name, or holds labels that go with something given."""
    for name, path in input_paths(arguments):
        if path.samefile(file):
            return True
        if name not in _AUDIO_PARAMETERS and any(_holds_labels(x) for x in _companions(path) if x.samefile(file)):
            return True
    return False


def _companions(path: Path) -> Iterator[Path]:
    """The files that could be labels, below a folder or beside a recording and named after it."""
    from dunnock.audio.finder import is_audio, walk

    if path.is_dir() or is_audio(path):
        files = walk(path) if path.is_dir() else (x for x in path.parent.iterdir() if x.name.startswith(path.stem))
        yield from (file for file in files if file.suffix.lower() in _LABEL_SUFFIXES and file.is_file())


def _holds_labels(file: Path) -> bool:
    """A table with a `file` column, such as an earlier output, is read from a folder only if it is labels.csv."""
    from dunnock.labels.reading import read_labels

    if file.name == "labels.csv":
        return True
    with file.open("rb") as opened:
        if b"file" in opened.readline(10_000).strip().split(b","):
            return False
    try:
        read_labels(file)
    except LabelError:
        return False
    return True
