"""Which files a command reads, told from its arguments, so that `--force` never replaces one of them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from dunnock.audio.finder import is_audio, walk
from dunnock.errors import LabelError
from dunnock.labels.formats import MANIFEST, may_be_annotation

_OUTPUT_PARAMETERS = ("output", "contours", "plots", "report")
# These stand for recordings alone, which `check_writable` protects wherever they are.
_AUDIO_PARAMETERS = ("audio", "background", "example")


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
        goes_with_it = name not in _AUDIO_PARAMETERS and any(map(file.samefile, _possible_labels(path)))
        if goes_with_it and _holds_labels(file):
            return True
    return False


def _possible_labels(path: Path) -> list[Path]:
    """The files with a label format's ending, below a folder or beside a recording and named after it."""
    if path.is_dir():
        files = list(walk(path))
    else:
        files = [file for file in path.parent.iterdir() if file.name.startswith(path.stem)] if is_audio(path) else []
    return [file for file in files if may_be_annotation(file) and file.is_file()]


def _holds_labels(file: Path) -> bool:
    """Whether a search of its folder would use it. An earlier output of the same command is not used."""
    from dunnock.labels.pairing import AudioIndex
    from dunnock.labels.reading import file_examples
    from dunnock.labels.sheets.text import NotLabels

    try:
        file_examples(file, None, AudioIndex(file.parent), manifests=file.name == MANIFEST)
    except LabelError as error:
        return not isinstance(error, NotLabels)
    return True
