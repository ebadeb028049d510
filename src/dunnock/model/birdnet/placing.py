"""Reading recordings with a model that is limited to each one's place and week."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from dunnock.audio.metadata import Metadata, read_metadata
from dunnock.audio.reader import AudioInput, FileStatus, Reader, list_sources, tabulate_recordings
from dunnock.audio.recording import Source
from dunnock.model.birdnet.limits import WORLDWIDE, Limits

if TYPE_CHECKING:
    from dunnock.model.model import Model

log = logging.getLogger(__name__)

Result = TypeVar("Result")


def metadata_of(source: Source, timezone: str | None = None) -> Metadata:
    return Metadata() if isinstance(source, np.ndarray) else read_metadata(source, timezone=timezone)


def tabulate_in_place(
    model: "Model",
    place: Limits,
    audio: AudioInput,
    reader: Callable[["Model"], Reader[Result]],
    finish: Callable[[list[Result], Source], pd.DataFrame],
    title: str,
) -> pd.DataFrame:
    """`Reader.tabulate`, with a reader for the model as each recording's place limits it."""
    given = model.limited(*place)
    if not given.keeps_species or place.species is not None:
        return reader(given).tabulate(audio, finish, title)
    sources, unplaced = list_sources(audio), []

    def table_of(source: Source) -> tuple[pd.DataFrame | None, FileStatus]:
        own = place.completed(metadata_of(source))
        limited = model.limited(*own)
        results, status = reader(limited).read(source, threads=len(sources) == 1)
        unplaced.append(len(limited.possible_classes) == len(model.classes))
        return None if status.status == "failed" else finish(results, source), status

    table = tabulate_recordings(table_of, sources, title)
    if any(unplaced):
        log.info(WORLDWIDE)
    return table
