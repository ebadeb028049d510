import sys

import pandas as pd
import pytest

from dunnock.cli.output import emit


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "m.csv").write_text("file,start_s,end_s,label\nsite-a/X.WAV,1,2,wren\nsite-b/X.WAV,3,4,=1+1\n")
    return tmp_path / "m.csv"


def test_csv_goes_to_a_pipe(cli, manifest):
    assert cli("convert", manifest).out.splitlines()[2] == f"{manifest.parent}/site-b/X.WAV,3.0,4.0,,,'=1+1"


def test_several_recordings_need_a_folder(cli, manifest, tmp_path):
    refused = cli("convert", manifest, "--to", "audacity", "-o", tmp_path / "out.txt")
    assert (refused.status, "give -o a folder" in refused.err) == (2, True)
    assert cli("convert", manifest, "--to", "audacity", "-o", tmp_path / "out").status == 0
    assert (tmp_path / "out/site-b/X.txt").read_text() == "3.000000\t4.000000\t=1+1\n"


@pytest.mark.parametrize(("format", "output", "mine"), [("raven", "t.txt", "t.txt"), ("audacity", "", "site-b/X.txt")])
def test_nothing_is_replaced_without_force(cli, manifest, tmp_path, format, output, mine):
    (tmp_path / "site-b").mkdir()
    (tmp_path / mine).write_text("a week's work")
    command = ["convert", manifest, "--to", format, "-o", tmp_path / output]
    assert (cli(*command).status, (tmp_path / mine).read_text()) == (2, "a week's work")
    assert not (tmp_path / "site-a").exists()
    assert cli(*command, "--force").status == 0
    assert "=1+1" in (tmp_path / mine).read_text()


def test_what_a_format_cannot_hold_is_named(cli, tmp_path):
    (tmp_path / "m.csv").write_text("file,start_s,end_s,label,channel,note\na.wav,1,2,wren,2,\n")
    assert cli("convert", tmp_path / "m.csv").out.endswith(",wren,2,\n")
    assert "no place for them: channel\n" in cli("convert", tmp_path / "m.csv", "--to", "audacity", "-o", tmp_path).err
    assert "no place" not in cli("convert", tmp_path / "m.csv", "--to", "raven", "-o", tmp_path).err


def test_a_file_that_is_not_labels_gets_a_message(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("Saw a wren.")
    outcome = cli("convert", tmp_path / "notes.txt")
    assert (outcome.status, "not a Raven" in outcome.err) == (1, True)


def test_a_terminal_gets_a_short_table_without_control_codes(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    emit(pd.DataFrame({"file": "/data/a.wav", "start_s": [1 / 3] * 250, "label": "\x1b[2Jx"}), None)
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], lines[2].split()) == ("In /data:", ["a.wav", "0.333", "?[2Jx"])
    assert "50 more rows" in lines[-1]
