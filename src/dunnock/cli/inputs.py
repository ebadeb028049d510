"""Which files a command reads, told from its arguments, so that `--force` never replaces one of them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from dunnock.audio.finder import is_audio, walk
from dunnock.errors import LabelError
from dunnock.labels.formats import MANIFEST, may_be_annotation

_OUTPUT_PARAMETERS = ("output", "contours", "plots", "report")
# These stand for recordings alone, which `check_writable` protects wherever they are.
_AUDIO_PARAMETERS = ("audio", "background", "example")


def input_paths(arguments: Mapping[str, object]) -> Iterator[tuple[str, Path]]:
    """Yield the paths that a command was given to read, each with the name of its parameter."""
    for name, value in arguments.items():
        if name not in _OUTPUT_PARAMETERS:
            values = value if isinstance(value, list) else [value]
            yield from ((name, path) for path in values if isinstance(path, Path) and path.exists())


def is_input(arguments: Mapping[str, object], file: Path) -> bool:
    """Tell whether an existing file was given, under any name, or holds the labels of something that was given."""

    @cache
    def names_in(folder: Path) -> list[str]:
        return _annotation_names(file, folder.iterdir())

    def goes_with(path: Path) -> bool:
        """Tell whether the file is below this folder, or beside this recording and named after it."""
        if path.is_dir():
            return bool(_annotation_names(file, walk(path)))
        return is_audio(path) and any(name.startswith(path.stem) for name in names_in(path.parent))

    given = list(input_paths(arguments))
    return any(path.samefile(file) for _, path in given) or (
        any(goes_with(path) for name, path in given if name not in _AUDIO_PARAMETERS) and _holds_labels(file)
    )


def _annotation_names(file: Path, among: Iterable[Path]) -> list[str]:
    """List the names under which the file appears `among` these paths, links included, with a label format's ending."""
    return [each.name for each in among if may_be_annotation(each) and each.is_file() and each.samefile(file)]


def _holds_labels(file: Path) -> bool:
    """Tell whether a search of its folder would read this file as labels. A command's earlier output is not read."""
    from dunnock.labels.pairing import AudioIndex
    from dunnock.labels.reading import file_examples
    from dunnock.labels.sheets.text import NotLabels

    try:
        file_examples(file, None, AudioIndex(file.parent), manifests=file.name == MANIFEST)
    except LabelError as error:
        return not isinstance(error, NotLabels)
    return True
