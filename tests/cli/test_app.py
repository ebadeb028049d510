import logging
import re
import shlex
import subprocess
import sys

import pytest
from typer.main import get_command

from dunnock.cli.app import make_app
from dunnock.errors import DunnockError

COMMANDS = get_command(make_app()).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_whose_options_exist(cli, name):
    shown = cli(name, "--help")
    examples = re.findall(rf"(?m)^ +(?:\S.* \| )?dunnock {name}\b(.*)", shown.out)
    assert shown.status == 0 and examples
    known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
    assert {word for example in examples for word in shlex.split(example) if re.match("--?[a-z]", word)} <= known


def test_help_imports_no_numeric_library():
    script = f"""
import contextlib, sys
from dunnock.cli.app import main
for command in {[[], *([name] for name in COMMANDS)]}:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.count("Usage:") == len(COMMANDS) + 1
    numeric = {"numpy", "pandas", "scipy", "numba", "sklearn", "matplotlib", "av", "pyarrow", "onnxruntime"}
    assert not numeric & set(done.stderr.split())


@pytest.mark.parametrize(
    "arguments", [["sing"], ["segment"], ["segment", "absent.wav"], ["identify", "model", "a.wav", "--top", "0"]]
)
def test_wrong_usage_exits_with_2(cli, arguments):
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert "error" in outcome.err.lower()


def test_messages_name_files_from_the_working_folder_and_cannot_command_the_terminal(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels.csv").write_text("file,label\nsite/\x1b[2Ja.wav,wren\n")
    shown = cli("train", "labels.csv", "-o", "model").err
    assert shown == "error: labels.csv line 2: the recording site/?[2Ja.wav is not there\n"
    (tmp_path / "labels.csv").write_text(f"file,label\n/mnt{tmp_path}/a.wav,wren\n")
    assert f" /mnt{tmp_path}/a.wav " in cli("train", "labels.csv", "-o", "model").err


def test_a_warning_is_given_once(cli, tmp_path, monkeypatch):
    def warn_twice(*_, **__):
        for _ in range(2):
            logging.getLogger("dunnock.labels").warning("odd")
        raise DunnockError("stopped")

    monkeypatch.setattr("dunnock.labels.reading.read_labels", warn_twice)
    assert cli("convert", tmp_path).err == "warning: odd\nerror: stopped\n"
