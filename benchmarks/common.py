"""What the benchmarks share: where the recordings are, timing, and the table that they print."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

DATA = Path(os.environ.get("DUNNOCK_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


class Row(NamedTuple):
    check: str
    measured: str
    target: str = ""
    peer: str = ""


def show(title, rows):
    table = Table(*(name.capitalize() for name in Row._fields), title=title)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, width=150).print(table)


def cpu_seconds(work, repeats=3):
    """The least processor time of several runs, which leaves out compilation and cold caches."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    return min(seconds)
