import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from dunnock.cli.app import main

# Before NumPy loads. Test processes already fill the cores, and BLAS threads that wait for each other there are slow.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("the real recordings are not beside this checkout")
    return REAL_DATA


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
