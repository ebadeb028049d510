import os
import subprocess
import sys

import pytest

SCRIPT = """
from dunnock.jit import jit

@jit
def double(x):
    return 2 * x

print(double(21))
"""


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_loops_run_from_a_read_only_install(home_is_writable, tmp_path):
    # Permissions do not stop root, but nobody can make a folder where a file is.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "loops.py").write_text(SCRIPT)
    home = str(tmp_path / ("home" if home_is_writable else "__pycache__"))
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    done = subprocess.run([sys.executable, tmp_path / "loops.py"], env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("42\n", "")
    assert any(tmp_path.rglob("*.nbc")) == home_is_writable
