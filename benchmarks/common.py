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


def processor():
    """The number of cores and their widest vector instructions, on which every speed depends."""
    from llvmlite.binding import get_host_cpu_features

    from dunnock.parallel import core_count

    features = get_host_cpu_features()
    names = {"avx512f": "AVX-512", "avx2": "AVX2", "neon": "NEON"}
    return f"{core_count()} cores with {next((names[key] for key in names if features.get(key)), 'SSE')}"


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
