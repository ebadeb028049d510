"""Where a command's table goes."""

import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 200
_UNBROKEN_COLUMNS = 9


def emit(table: "pd.DataFrame", output: Path | None) -> None:
    """To `output` (CSV, or Parquet if so named); else readable on a terminal, and CSV when piped.

    The command checks `output` with `check_writable` before its work starts.
    """
    from dunnock.labels.sheets.csv_out import write_csv
    from dunnock.labels.writing import write_labels

    if output is not None:
        write_labels(table, output, format="parquet" if output.suffix.lower() == ".parquet" else "csv")
    elif sys.stdout.isatty():
        print(readable(table))
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        with piped_output():
            write_csv(table, sys.stdout)


@contextmanager
def piped_output() -> Iterator[None]:
    """End the block quietly if the program that reads standard output, such as `head`, has had what it wanted."""
    try:
        yield
        print(end="", flush=True)
    except BrokenPipeError:
        # Or Python would complain when it flushes again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def readable(table: "pd.DataFrame") -> str:
    """The first rows, aligned, without empty columns, and with common names.

    Only a very wide table is broken into blocks of columns.
    """
    from dunnock.labels.names import common_name, scientific_name
    from dunnock.labels.paths import shared_length
    from dunnock.labels.sheets.tables import TEXT

    if table.empty:
        return "  ".join(map(str, table.columns)) + "\n(no rows)"
    shown = table.head(_ROWS_SHOWN).dropna(axis=1, how="all").copy()
    for name, column in shown.items():
        if column.dtype.kind == "f":
            shown[name] = column.map(("{:.0f}" if str(name).endswith("_hz") else "{:.3f}").format, na_action="ignore")
        else:
            # Control characters in a label or a file name would command the terminal.
            shown[name] = column.astype(TEXT).str.replace("[\x00-\x1f\x7f-\x9f]", "?", regex=True)
    shown, text = shown.fillna(""), ""
    if "file" in shown:
        paths = [Path(file).parts for file in shown["file"]]
        if shared := shared_length(parts[:-1] for parts in paths):
            shown["file"] = [str(Path(*parts[shared:])) for parts in paths]
            text = f"In {Path(*paths[0][:shared])}:\n"
    width = shutil.get_terminal_size().columns
    if "label" in shown:
        labels = shown["label"].astype(str)
        shown["label"] = labels.map(common_name)
        both = shown.copy()
        both.insert(list(shown).index("label") + 1, "scientific name", labels.map(scientific_name))
        if (both["scientific name"] != "").any() and both.to_string(index=False).index("\n") <= width:
            shown = both
    text += shown.to_string(index=False, line_width=width if len(shown.columns) > _UNBROKEN_COLUMNS else None)
    hidden = len(table) - len(shown)
    return f"{text}\n… and {hidden:,} more rows; write them all with -o FILE or a pipe" if hidden else text
