"""One folder per class, with BirdNET's conventions: `A,B` holds both classes, and `-A` what is not A."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from dunnock.labels.columns import checked_events, tidy_label
from dunnock.labels.events import NEGATIVE_LABELS
from dunnock.labels.pairing import AUDIO_WORDS

log = logging.getLogger(__name__)

_GENERAL = rf"soundscapes|{AUDIO_WORDS}|train(?:ing)?|test(?:ing)?|val(?:idation|id)?|unlabell?ed|set|short|species"
_SPECIES = r"[A-Z][a-z]+ [a-z]+(?:_.+)?"


def class_examples(folder: Path, recordings: Sequence[Path], *, only_negatives: bool) -> pd.DataFrame:
    """Give a row without times for each class that a recording's folder names. A folder `-A` gives `not_label` A."""
    homes = _class_folders(folder, recordings)
    names = {home: tidy_label(home.name) for home in homes if not only_negatives or _is_negative(home.name)}
    for parent in sorted({home.parent for home in names} - {folder}):
        log.info("%s: taking the folders in it for the classes", parent)
    classes = set(names.values())
    meanings = {name: _labels(name, classes) for name in sorted(classes)}
    rows = [
        (str(file.absolute()), label, not_label, str(file))
        for home, name in names.items()
        for file in homes[home]
        for label, not_label in meanings[name]
    ]
    table = pd.DataFrame(rows, columns=["file", "label", "not_label", "origin"], dtype=str)
    return checked_events(table if (table["not_label"] != "").any() else table.drop(columns="not_label"), str(folder))


def _class_folders(folder: Path, recordings: Sequence[Path]) -> dict[Path, list[Path]]:
    """Group the recordings by subfolder. Within a collection such as `train_audio`, use its own subfolders."""
    below = defaultdict(list)
    for file in recordings:
        if file.parent != folder:
            below[folder / file.relative_to(folder).parts[0]].append(file)
    nested = {home: [file.parent != home for file in files] for home, files in below.items()}
    general = [home for home in below if not re.sub(rf"{_GENERAL}|[\W_]", "", home.name.lower())]
    collections = [home for home in general if any(nested[home])]
    if len(below) == 1 and all(nested[lone := next(iter(below))]):
        is_class = _is_negative(lone.name) or (re.fullmatch(_SPECIES, lone.name) and not general)
        collections = [] if is_class else [lone]
    # Beside a collection, a folder such as `train_soundscapes` holds unlabelled sound.
    found = {home: files for home, files in below.items() if not collections or home not in (*general, *collections)}
    for home in collections:
        found |= _class_folders(home, below[home])
    return found


def _is_negative(name: str) -> bool:
    return name.lower() in NEGATIVE_LABELS or bool(re.match(r"-\s*[^\W\d]", name))


def _labels(name: str, classes: Collection[str]) -> list[tuple[str, str]]:
    """List each `label` and `not_label` that a folder's name gives."""
    parts = _split(name, classes)
    if positives := [(part, "") for part in parts if not _is_negative(part)]:
        return positives
    return [("other", part[1:].strip()) if part.startswith("-") else (part, "") for part in parts]


def _split(name: str, classes: Collection[str]) -> list[str]:
    """Split a folder's name into classes: `wren,robin` is two, and `Tit, great` is one."""
    if "," not in name:
        return [name]
    parts = [part.strip() for part in name.split(",") if part.strip()]
    known = [part in classes or _is_negative(part) or bool(re.fullmatch(f"{_SPECIES}|.+_.+", part)) for part in parts]
    if any(known) and (all(known) or (", " not in name and not set(parts).isdisjoint(classes))):
        return list(dict.fromkeys(parts))
    log.warning("the folder %r is taken for one class; for several, give each a folder of its own as well", name)
    return [name]
