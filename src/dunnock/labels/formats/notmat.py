"""The .not.mat files of evsonganaly: onsets and offsets in milliseconds, and one letter for each syllable.

The three plain arrays are taken from the MAT-file (level 5) here, because scipy.io.loadmat can crash the
interpreter on a damaged one.
"""

import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.errors import LabelError
from dunnock.labels.sheets.tables import Sheet
from dunnock.labels.sheets.text import read_bytes

_MAX_BYTES = 16 << 20
_MAX_VARIABLES = 100
_NOT_YET_LABELLED = "-"
_MATRIX, _COMPRESSED, _UTF8 = 14, 15, 16
_DTYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8", 17: "u2"}


def sniff(sheet: Sheet) -> bool:
    return sheet.path.name.lower().endswith(".not.mat")


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    path = sheet.path
    try:
        stored = dict(_variables(read_bytes(path, _MAX_BYTES), (b"onsets", b"offsets", b"labels")))
        with np.errstate(invalid="ignore"):
            start_s, end_s = (stored[name].astype(float) / 1000 for name in (b"onsets", b"offsets"))
        labels = "".join(chr(int(code)) for code in stored[b"labels"]).encode().decode()
    except (KeyError, ValueError, OverflowError, struct.error, zlib.error) as error:
        raise LabelError(f"{path}: not a MATLAB file (version 5 to 7) with onsets, offsets and labels") from error
    if not len(start_s) == len(end_s) == len(labels):
        raise LabelError(f"{path}: {len(start_s)} onsets, {len(end_s)} offsets and {len(labels)} labels do not match")
    names = ["" if letter == _NOT_YET_LABELLED else letter for letter in labels]
    numbers = pd.RangeIndex(1, len(names) + 1, name="syllable")
    return pd.DataFrame({"file": "", "start_s": start_s, "end_s": end_s, "label": names}, numbers)


def _variables(data: bytes, wanted: tuple[bytes, ...]) -> Iterator[tuple[bytes, NDArray[Any]]]:
    order = {b"IM": "<", b"MI": ">"}[data[126:128]]
    for kind, body in islice(_elements(data[128:], order), _MAX_VARIABLES):
        if kind == _COMPRESSED:
            [(kind, body)] = islice(_elements(zlib.decompressobj().decompress(body, _MAX_BYTES), order), 1)
        parts = list(islice(_elements(body, order), 4)) if kind == _MATRIX else []
        if len(parts) < 4:
            continue
        _flags, _dimensions, (_, name), (kind, values) = parts
        if name in wanted and kind == _UTF8:
            yield name, np.array([ord(letter) for letter in values.decode()])
        elif name in wanted:
            yield name, np.frombuffer(values, order + _DTYPES[kind])


def _elements(data: bytes, order: str) -> Iterator[tuple[int, bytes]]:
    """Yield each element's type and content. Type and length share one word when the content fits in the next."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:
            yield kind & 0xFFFF, data[at + 4 : at + 8][: kind >> 16]
            at += 8
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
