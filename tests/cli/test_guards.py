"""What every command shares: inputs are never replaced, and a closed pipe or a lack of memory is no crash."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dunnock
from dunnock.errors import UsageError

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def fieldwork(tmp_path, monkeypatch):
    """A survey, clusters, a model, and a folder with an annotated recording, with links to some of them."""
    monkeypatch.chdir(shutil.copytree(STORED / "v1", tmp_path / "fieldwork"))
    shutil.copy(STORED / "models/v1-nn-mfcc.dunnock", "model")
    Path("song").mkdir()
    shutil.copy("audio/south/untimed.flac", "song/a.flac")
    shutil.copy("audio/south/untimed.flac", "suffixless")
    Path("song/a.txt").write_text("0.2\t0.3\tlow\n0.5\t0.6\tlow\n")
    Path("song/b.txt").write_text("Selection\tBegin Time (s)\tEnd Time (s)\tOne\tTwo\n1\t0.2\t0.3\tlow\thigh\n")
    Path("elsewhere.txt").write_text("0.8\t0.9\tlow\n")
    Path("song/a.more.txt").symlink_to("../elsewhere.txt")
    Path("link.csv").symlink_to("song/a.flac")
    Path("link.png").symlink_to("model")
    os.link("train.csv", "hard.csv")
    dunnock.Survey("survey")  # Opening migrates it.


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "segment song/a.flac -o song/a.flac",
        "segment song -o song/a.flac",
        "segment song -o link.csv",
        "segment suffixless -o song/../suffixless",
        "identify model song -o model",
        "search song/a.flac audio -o song/a.flac",
        "plot song/a.flac --model model -o link.png",
        "measure song -o song/a.txt",
        "measure song -o song/b.txt --label-column Two",
        "measure song -o elsewhere.txt",
        "measure song/a.flac -o song/a.txt",
        "measure song --method tonal --contours song/a.txt",
        "train train.csv -o hard.csv",
        "train train.csv -o audio/north/20250503_040000.flac",
        "train clusters -o clusters/labels.csv",
        "train clusters -o clusters/decisions.sqlite",
        "evaluate train.csv --test test.csv -o test.csv",
        "convert song/a.txt --to raven -o song/a.txt",
        "convert song/a.txt --to audacity -o song",
        "cluster clusters/labels.csv -o clusters",
        "report survey -o survey/journal.sqlite",
        "review survey --precision 0.9 -o survey/detections.csv",
    ],
)
def test_no_command_replaces_its_input(command, cli):
    before = contents()
    outcome = cli(*shlex.split(command), "--force")
    assert outcome.status == 2
    assert "never replaced" in outcome.err
    assert contents() == before


@pytest.mark.parametrize("command", ["segment", "measure"])
def test_an_earlier_output_in_the_input_folder_is_replaced(command, cli):
    Path("song/b.txt").unlink()
    for _ in range(2):
        assert cli(command, "song", "--method", "energy", "-o", "song/a.csv", "--force").status == 0
    assert Path("song/a.csv").read_text().startswith("file,")


@pytest.mark.parametrize("output", ["survey/files.csv", "survey/decisions.sqlite", "audio/south/untimed.flac"])
def test_python_does_not_replace_them_either(output):
    with pytest.raises(UsageError, match="never replaced"):
        dunnock.report("survey", output, overwrite=True)
    with pytest.raises(UsageError, match="never replaced"):
        dunnock.load_model("model").save(output, overwrite=True)


@pytest.mark.parametrize("command", ["convert train.csv", "info model"])
def test_a_closed_pipe_is_quiet(command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "dunnock", *command.split()], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_lack_of_memory_is_a_clear_error(cli, monkeypatch):
    monkeypatch.setattr("dunnock.labels.reading.read_labels", lambda *_, **__: bytearray(2**60))
    outcome = cli("convert", "train.csv")
    assert outcome.status == 1
    assert "out of memory (the largest file given is train.csv" in outcome.err
