"""A survey's kept descriptions: Parquet files that each hold whole recordings, and never change once written.

Workers' descriptions wait in the journal, and so are as safe from a kill as their predictions, until there are enough
for a file. Each file's footer says which row groups hold which sounds, so reading needs no journal and no lock.
"""

import json
import logging
import os
import shutil
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from dunnock.arrays import BOX_COLUMNS, Bools, Boxes, Floats, Ints
from dunnock.describe.base import Described
from dunnock.describe.windows import WindowOutputs
from dunnock.errors import LabelError
from dunnock.files import atomic_write
from dunnock.model.predictions import DescribedChunk
from dunnock.store.descriptions.packing import unpack_rows
from dunnock.store.journal import Journal, StagedChunk
from dunnock.store.layout import DESCRIPTIONS

log = logging.getLogger(__name__)

FILE_BYTES = 16 * 1024**2
_GROUP_BYTES = 2 * 1024**2
# Readers of a Parquet folder pass over a name that begins like this.
_ABOUT = "_about.json"


class DamagedDescriptions(LabelError):
    def __init__(self, path: Path, cause: Exception) -> None:
        super().__init__(f"{path} cannot be read ({cause}); delete it, and the recordings are used instead")
        self.path = path


class Span(NamedTuple):
    """The chunks of a sound that one row group holds."""

    group: int
    first: int
    last: int


class Rows(NamedTuple):
    """The boxes of some whole chunks. `names[owner]` is each one's recording, and `own` is false in the margins."""

    names: list[str]
    owner: Ints
    chunk: Ints
    own: Bools
    boxes: Boxes
    prominence: Floats
    stored: NDArray[Any]
    windows: NDArray[np.object_]
    """In the first row of a chunk, the bytes of its `WindowOutputs`; else empty."""
    steps: Floats | None

    def take(self, rows: Bools) -> "Rows":
        columns = self.owner, self.chunk, self.own, self.boxes, self.prominence, self.stored, self.windows
        return Rows._make([self.names, *(column[rows] for column in columns), self.steps])

    def values(self, rows: slice | Bools) -> Floats:
        return np.array(self.stored[rows]) if self.steps is None else self.stored[rows] * self.steps

    def heard(self) -> Iterator[tuple[str, DescribedChunk]]:
        changes = np.flatnonzero(np.diff(self.owner) | np.diff(self.chunk)) + 1
        for first, stop in pairwise([0, *changes.tolist(), len(self.owner)]):
            rows = slice(first, stop)
            prominence = None if np.isnan(self.prominence[first]) else self.prominence[rows]
            windows = WindowOutputs.from_bytes(self.windows[first]) if self.windows[first] else None
            described = Described(self.values(rows), np.arange(stop - first), prominence, windows)
            yield self.names[self.owner[first]], DescribedChunk(self.boxes[rows], described, self.own[rows])


class DescriptionStore:
    """One survey's kept descriptions. `hearing` is that of the model that made them, or None if there are none."""

    def __init__(self, survey_folder: Path) -> None:
        self._folder = survey_folder / DESCRIPTIONS
        self.hearing: str | None = None
        self._steps: Floats | None = None
        with suppress(OSError, ValueError, LookupError, TypeError):
            about = json.loads((self._folder / _ABOUT).read_bytes())
            self._steps = None if about["steps"] is None else np.array(about["steps"], np.float32)
            self.hearing = about["hearing"]

    @cached_property
    def sounds(self) -> dict[str, tuple[Path, list[Span]]]:
        """Map each sound's id to its file and its row groups there."""
        found: dict[str, tuple[Path, list[Span]]] = {}
        for path in sorted(self._folder.glob("[!.]*.parquet")) if self.hearing else ():
            try:
                with path.open("rb") as file:
                    footer = json.loads(pq.read_metadata(file).metadata[b"dunnock"])
            except (OSError, ValueError, LookupError, TypeError):
                log.warning("%s is damaged, so its descriptions are not used", path)
                continue
            if footer["hearing"] == self.hearing:
                found |= {sound: (path, list(map(Span._make, spans))) for sound, spans in footer["sounds"].items()}
        return found

    def read(self, sounds: Mapping[str, str], chunks: Mapping[str, Collection[int]] | None = None) -> Iterator[Rows]:
        """Yield the rows of the recordings that `sounds` names, or only some `chunks` of each, one after another."""
        names = defaultdict(list)
        for name, sound in sounds.items():
            if sound in self.sounds:
                names[sound].append(name)
        # Several recordings may have the same sound, which is then read once for each.
        while names:
            yield from self._read_once({sound: waiting.pop() for sound, waiting in names.items()}, chunks)
            names = defaultdict(list, {sound: waiting for sound, waiting in names.items() if waiting})

    def _read_once(self, names: dict[str, str], chunks: Mapping[str, Collection[int]] | None) -> Iterator[Rows]:
        wanted: dict[Path, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        for sound, name in names.items():
            path, spans = self.sounds[sound]
            for span in spans:
                if chunks is None or any(span.first <= chunk <= span.last for chunk in chunks[name]):
                    wanted[path][span.group].add(sound)
        for path, groups in sorted(wanted.items()):
            for group, table in _read_groups(path, sorted(groups)):
                rows = _rows(table, self._steps)
                kept = np.array([sound in groups[group] for sound in rows.names])[rows.owner]
                rows = rows._replace(names=[names.get(sound, "") for sound in rows.names])
                if chunks is not None:
                    for number, name in enumerate(rows.names):
                        kept &= (rows.owner != number) | np.isin(rows.chunk, list(chunks.get(name, ())))
                if kept.any():
                    yield rows if kept.all() else rows.take(kept)

    def discard(self, path: Path) -> None:
        """Stop using a damaged file, and delete it."""
        with suppress(OSError):
            path.unlink()
        for sound in [sound for sound, (own, _) in self.sounds.items() if own == path]:
            del self.sounds[sound]

    def begin(self, hearing: str, steps: Floats | None) -> None:
        """Set the folder up for the descriptions of a model with this `hearing`, rounded to these `steps`."""
        if self.hearing != hearing:
            about = {"hearing": hearing, "steps": None if steps is None else [float(str(step)) for step in steps]}
            with atomic_write(self._folder / _ABOUT) as scratch:
                scratch.write_text(json.dumps(about, separators=(",", ":")), encoding="utf-8")
            self.hearing, self._steps = hearing, steps
            self.__dict__.pop("sounds", None)

    def share(self, source: "DescriptionStore") -> None:
        """Take in another survey's files. A hard link takes no room, and is safe since they never change."""
        assert source.hearing
        self.begin(source.hearing, source._steps)
        for path in {path for sound, (path, _) in source.sounds.items() if sound not in self.sounds}:
            try:
                os.link(path, self._folder / path.name)
            except OSError:
                with atomic_write(self._folder / path.name) as scratch:
                    shutil.copyfile(path, scratch)
        self.__dict__.pop("sounds", None)

    def write(self, journal: Journal, staged: Mapping[str, list[StagedChunk]]) -> None:
        """Move the descriptions of the finished recordings from the journal into a new file."""
        if new := {sound: chunks for sound, chunks in staged.items() if sound not in self.sounds}:
            groups, spans = _plan_groups(new)
            footer = json.dumps({"hearing": self.hearing, "sounds": spans}, separators=(",", ":"))
            schema = description_schema(next(iter(new.values()))[0].width).with_metadata({"dunnock": footer})
            path = self._folder / f"{uuid.uuid4().hex[:16]}.parquet"
            with atomic_write(path) as scratch, scratch.open("wb") as file, parquet_writer(file, schema) as writer:
                for group in groups:
                    writer.write_table(table := _table(journal, group, schema), row_group_size=len(table))
            self.sounds.update({sound: (path, spans[sound]) for sound in new})
        journal.drop_staged()
        journal.commit()


def _plan_groups(
    staged: Mapping[str, list[StagedChunk]],
) -> tuple[list[list[tuple[str, StagedChunk]]], dict[str, list[Span]]]:
    groups: list[list[tuple[str, StagedChunk]]] = []
    spans: dict[str, list[Span]] = {sound: [] for sound in staged}
    room = 0
    for sound, chunks in staged.items():
        for each in (chunk for chunk in chunks if chunk.rows):
            if room <= 0:
                groups.append([])
                room = _GROUP_BYTES
            groups[-1].append((sound, each))
            room -= each.rows * each.width
            goes_on = spans[sound] and spans[sound][-1].group == len(groups) - 1
            spans[sound].append(Span(len(groups) - 1, spans[sound].pop().first if goes_on else each.chunk, each.chunk))
    return groups, spans


def description_schema(width: int) -> pa.Schema:
    numbers = [(name, pa.float64()) for name in (*BOX_COLUMNS, "prominence")]
    # As a list of numbers, a description would take ten times as long to read.
    fields = [
        ("sound", pa.string()),
        ("chunk", pa.int32()),
        ("own", pa.bool_()),
        *numbers,
        ("description", pa.binary(width)),
        ("windows", pa.binary()),
    ]
    return pa.schema([pa.field(name, kind, nullable=False) for name, kind in fields])


def parquet_writer(file: Any, schema: pa.Schema) -> pq.ParquetWriter:
    repeating = [name for name in schema.names if name not in ("prominence", "description", "windows")]
    return pq.ParquetWriter(
        file, schema, compression="zstd", use_dictionary=repeating, write_statistics=False, write_page_checksum=True
    )


def _table(journal: Journal, group: list[tuple[str, StagedChunk]], schema: pa.Schema) -> pa.Table:
    unpacked = [unpack_rows(journal.staged_chunk(each)) for _, each in group]
    rows = np.concatenate([rows for rows, _ in unpacked])
    windows = [content for rows, outputs in unpacked for content in (outputs, *[b""] * (len(rows) - 1))]
    owner = np.repeat(np.arange(len(group)), [each.rows for _, each in group])
    sounds, chunks = pa.array([sound for sound, _ in group]), np.array([each.chunk for _, each in group], np.int32)
    content = pa.py_buffer(rows["description"].tobytes())
    descriptions = pa.Array.from_buffers(schema.field("description").type, len(rows), [None, content])
    columns = [
        sounds.take(owner),
        chunks[owner],
        rows["own"],
        *rows["box"].T,
        rows["prominence"],
        descriptions,
        windows,
    ]
    return pa.table(columns, schema=schema)


def _read_groups(path: Path, groups: list[int]) -> Iterator[tuple[int, pa.Table]]:
    try:
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file, read_dictionary=["sound"], page_checksum_verification=True)
            for group in groups:
                yield group, parquet.read_row_group(group, use_threads=False).combine_chunks()
    except (OSError, ValueError) as error:
        raise DamagedDescriptions(path, error) from None


def _rows(table: pa.Table, steps: Floats | None) -> Rows:
    sounds, descriptions = table["sound"].chunk(0), table["description"].chunk(0)
    content = np.frombuffer(descriptions.buffers()[1], np.uint8, len(table) * descriptions.type.byte_width)
    return Rows(
        sounds.dictionary.to_pylist(),
        sounds.indices.to_numpy(),
        table["chunk"].to_numpy(),
        table["own"].to_numpy(),
        np.column_stack([table[name].to_numpy() for name in BOX_COLUMNS]),
        np.array(table["prominence"].to_numpy()),
        content.view("<f4" if steps is None else np.int8).reshape(len(table), -1),
        table["windows"].to_numpy() if "windows" in table.column_names else np.full(len(table), b"", object),
        steps,
    )
