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
    """The paths that a command was given to read, each with the name of its parameter."""
    for name, value in arguments.items():
        if name not in _OUTPUT_PARAMETERS:
            values = value if isinstance(value, list) else [value]
            yield from ((name, path) for path in values if isinstance(path, Path) and path.exists())


def is_input(arguments: Mapping[str, object], file: Path) -> bool:
    """Whether a file that exists was given, under any name, or holds labels that go with something given."""

    @cache
    def names_in(folder: Path) -> list[str]:
        return _annotation_names(file, folder.iterdir())

    def goes_with(path: Path) -> bool:
        """It is below a folder, or beside a recording and named after it."""
        if path.is_dir():
            return bool(_annotation_names(file, walk(path)))
        return is_audio(path) and any(name.startswith(path.stem) for name in names_in(path.parent))

    given = list(input_paths(arguments))
    return any(path.samefile(file) for _, path in given) or (
        any(goes_with(path) for name, path in given if name not in _AUDIO_PARAMETERS) and _holds_labels(file)
    )


def _annotation_names(file: Path, among: Iterable[Path]) -> list[str]:
    """The names that a file has among these, itself or through links, if they have a label format's ending."""
    return [each.name for each in among if may_be_annotation(each) and each.is_file() and each.samefile(file)]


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
