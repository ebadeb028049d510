"""Migrating the kept descriptions of format 2, in which a backbone's outputs were further columns of each box."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dunnock.errors import ModelError
from dunnock.files import atomic_write
from dunnock.store.journal import Journal
from dunnock.store.layout import DESCRIPTIONS, MODEL

log = logging.getLogger(__name__)


def migrate_descriptions(journal: Journal) -> None:
    """Give every file the column `windows`. Each is replaced whole, and one that has it already is left alone."""
    from dunnock.describe.backbone.description import BackboneDescription
    from dunnock.model.loading import load_model
    from dunnock.store.descriptions.files import DescriptionStore, description_schema, parquet_writer

    try:
        model = load_model(journal.folder / MODEL, trial=False)
    except ModelError:
        return  # Without its model, nothing can use them.
    if not isinstance(description := model.description, BackboneDescription):
        return
    # The few that a stopped run left in the journal are made again, with their recordings' predictions.
    connection = journal.connection
    connection.execute("UPDATE files SET limits = NULL WHERE id IN (SELECT file FROM staged)")
    connection.execute("DELETE FROM staged")
    store, width = DescriptionStore(journal.folder), len(description.steps)
    if store.hearing is None or not os.access(journal.folder / DESCRIPTIONS, os.W_OK):
        return
    for path in sorted((journal.folder / DESCRIPTIONS).glob("[!.]*.parquet")):
        with suppress(OSError, ValueError, LookupError):  # A damaged file stays so, and is reported when it is needed.
            stored = pq.read_schema(path)
            footer = json.loads(stored.metadata[b"dunnock"])
            if "windows" in stored.names or footer["hearing"] != store.hearing:
                continue
            schema = description_schema(width).with_metadata(
                {"dunnock": json.dumps(footer | {"hearing": model.hearing})}
            )
            with atomic_write(path) as scratch, scratch.open("wb") as file, parquet_writer(file, schema) as writer:
                for table in _converted_groups(path, schema, description.network.embedding_size):
                    writer.write_table(table, row_group_size=len(table))
    store.begin(model.hearing, model.steps)


def _converted_groups(path: Path, schema: pa.Schema, embedding_size: int) -> Iterator[pa.Table]:
    from dunnock.model.migration import split_format_3_rows

    width = schema.field("description").type.byte_width
    with path.open("rb") as file:
        parquet = pq.ParquetFile(file, page_checksum_verification=True)
        for group in range(parquet.num_row_groups):
            table = parquet.read_row_group(group)
            rows = np.frombuffer(b"".join(table["description"].to_pylist()), np.int8).reshape(len(table), -1)
            sounds, chunks = table["sound"].to_numpy(), table["chunk"].to_numpy()
            changes = np.flatnonzero((sounds[1:] != sounds[:-1]) | (chunks[1:] != chunks[:-1])) + 1
            windows = [b""] * len(table)
            for first, stop in pairwise([0, *changes.tolist(), len(table)]):
                windows[first] = split_format_3_rows(rows[first:stop], embedding_size, width)[1].to_bytes()
            kept = table.drop_columns("description").columns
            yield pa.table([*kept, [row.tobytes() for row in rows[:, :width]], windows], schema=schema)
