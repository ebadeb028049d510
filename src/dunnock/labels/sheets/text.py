"""Text as label files hold it."""

import codecs
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.errors import LabelError

MAX_BYTES = 1 << 30
TEXT = pd.StringDtype("pyarrow", np.nan)
# Spreadsheets run a cell that starts like this. A lone sign is a common syllable label, and harmless.
_FORMULA = r"(?:[\t\r]|\s*[=@]|\s*[+-][\s\S])"
_NUMBER = r"'*[+-]\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"


class NotLabels(LabelError):
    """A file that is in no label format at all, as opposed to a damaged one."""


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    if not path.is_file():
        raise LabelError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size > limit:
        raise LabelError(f"{path}: larger than the limit of {limit >> 20} MB for such a file; split it")
    try:
        return path.read_bytes()
    except OSError as error:
        raise LabelError(f"{path}: cannot be opened: {error.strerror}") from error


def read_utf8(path: Path) -> bytes:
    """Read a file in UTF-8, UTF-16 or Windows' Western code page, as UTF-8 with line feeds and no byte order mark."""
    import charset_normalizer

    raw = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    matches = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    # Its own ranking is made for prose, and takes a lone € in UTF-8 for three Western letters.
    match = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if match is None or b"\0" in (utf8 := raw if match.encoding == "utf_8" else str(match).encode()):
        raise NotLabels(f"{path}: not text that Dunnock can read; save it as CSV or text in UTF-8")
    return utf8.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in utf8 else utf8


def as_text(cells: pd.Series) -> "pd.Series[str]":
    """Convert cells to trimmed text, with "" where they are missing."""
    return cells.astype(TEXT).fillna("").str.strip()


def guard_formulas(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Put an apostrophe before what a spreadsheet would run, and before what already looks guarded."""
    risky = cells.str.match(f"'*{_FORMULA}", na=False)
    return cells.mask(risky & ~cells.str.fullmatch(_NUMBER, na=False), "'" + cells) if risky.any() else cells


def unguard_formulas(cells: "pd.Series[str]") -> "pd.Series[str]":
    if not cells.str.startswith("'").any():
        return cells
    return cells.mask(cells.str.match(f"'+{_FORMULA}") & ~cells.str.fullmatch(_NUMBER), cells.str[1:])


def one_line(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Replace tabs and line breaks with spaces, for formats that cannot escape them."""
    return cells.str.replace("[\t-\r\x1c-\x1e\x85\u2028\u2029]", " ", regex=True)
