import os
import subprocess
import sys

import pytest

# Stands in for the package: its first load takes a while, and notes that it downloaded.
FAKE_BIRDNET = """
import pathlib, time, unittest.mock

def load(*_, **__):
    if not pathlib.Path("weights").exists():
        with open("downloads", "a") as notes:
            print("download", file=notes)
        time.sleep(0.5)
        pathlib.Path("weights").touch()
    return unittest.mock.MagicMock()
"""
LOAD = "from dunnock.describe.birdnet import _load_backend; print(flush=True); input(); _load_backend()"


def test_processes_that_start_together_download_once(tmp_path):
    pytest.importorskip("filelock")
    (tmp_path / "birdnet.py").write_text(FAKE_BIRDNET)
    (tmp_path / "ai_edge_litert.py").touch()
    environment = {name: value for name, value in os.environ.items() if name != "DUNNOCK_BIRDNET_WEIGHTS"}
    options = {"cwd": tmp_path, "env": environment, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with (
        subprocess.Popen([sys.executable, "-c", LOAD], **options) as first,
        subprocess.Popen([sys.executable, "-c", LOAD], **options) as second,
    ):
        first.stdout.readline(), second.stdout.readline()
        first.stdin.write(b"\n"), second.stdin.write(b"\n")
    assert first.returncode == second.returncode == 0
    assert (tmp_path / "downloads").read_text() == "download\n"
