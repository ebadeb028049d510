"""The ending that the table-making commands share."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
import typer

from dunnock.cli.output import emit
from dunnock.files import check_writable


def deliver(make_table: Callable[[], pd.DataFrame], output: Path | None, force: bool) -> None:
    """Check the output first, do the work, write the table, and exit with 1 if some input failed."""
    if output is not None:
        check_writable(output, overwrite=force)
    table = make_table()
    emit(table, output)
    raise typer.Exit(1 if table.attrs.get("problems") else 0)
