"""Where a command's table goes."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from dunnock.files import check_writable

if TYPE_CHECKING:
    import pandas as pd


def deliver(make_table: Callable[[], "pd.DataFrame"], output: Path | None, force: bool) -> NoReturn:
    """Check the output first, do the work, write the table, and exit with 1 if some input failed."""
    if output is not None:
        check_writable(output, overwrite=force)
    table = make_table()
    emit(table, output)
    raise typer.Exit(1 if table.attrs.get("problems") else 0)


def emit(table: "pd.DataFrame", output: Path | None, *, every_row: bool = False) -> None:
    """Write a table to `output` as CSV or Parquet, or else print it: aligned on a terminal, and as CSV when piped.

    The command checks `output` with `check_writable` before its work starts.
    """
    from dunnock.cli.terminal import readable
    from dunnock.labels.sheets.csv_out import write_csv
    from dunnock.labels.writing import write_labels

    if output is not None:
        write_labels(table, output, format="parquet" if output.suffix.lower() == ".parquet" else "csv")
    elif sys.stdout.isatty():
        print(readable(table, every_row=every_row))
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
