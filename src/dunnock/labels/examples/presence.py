"""Telling labelled data from plain audio, for commands that take either."""

from pathlib import Path

from dunnock.audio.finder import is_audio, walk
from dunnock.files import DECISIONS
from dunnock.labels.formats import ENDINGS, MANIFEST, may_be_annotation
from dunnock.labels.pairing import AudioIndex


def with_labels(paths: list[Path]) -> set[Path]:
    """Pick the label files, the recordings with an annotation file beside them, and the folders of labelled audio.

    A folder whose recordings all lie in subfolders counts as a folder per class.
    """
    recordings = {path for path in paths if is_audio(path) and path.is_file()}
    annotated = set()
    for folder in {path.parent for path in recordings}:
        annotated |= _annotated(list(folder.iterdir()), AudioIndex(folder))
    return (
        {path for path in recordings if path.absolute() in annotated}
        | {path for path in paths if path.is_dir() and _is_data(path)}
        | {path for path in paths if path.is_file() and path.name.lower().endswith(ENDINGS)}
    )


def _is_data(folder: Path) -> bool:
    files = list(walk(folder))
    homes = {file.parent for file in files if is_audio(file)}
    return (
        (bool(homes) and folder not in homes)
        or (folder / DECISIONS).is_file()
        or any(file.name == MANIFEST for file in files)
        or bool(_annotated(files, AudioIndex(folder, files)))
    )


def _annotated(files: list[Path], audio: AudioIndex) -> set[Path]:
    paired = {audio.paired_with(file) for file in files if may_be_annotation(file)}
    return set(filter(Path.is_file, paired))
