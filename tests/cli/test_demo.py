import io
import re
from pathlib import Path

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.cli.demo.run import against_truth, fresh_folder


def test_the_demo_finds_its_birds_and_learns_from_its_review(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    done = cli("demo")
    assert done.status == 0 and "synthetic" in done.err and done.err.count("SIMULATED") == 2
    assert Path.cwd() == tmp_path
    truth, found = pd.read_csv("dunnock-demo/truth.csv"), pd.read_csv("dunnock-demo/results/detections.csv")
    unreviewed = "recordings/card-./2026050[3-7]"
    overall = pd.read_csv(io.StringIO(done.out)).iloc[-1]
    assert overall["sung"] == (truth["file"].str.contains(unreviewed) & (truth["label"] != "other")).sum()
    assert overall["detected"] == found["file"].str.contains(unreviewed).sum()
    assert overall["recall"] > 0.9 and overall["precision"] > 0.9
    false_before, false_after = map(int, re.findall(r"found, (\d+) false", done.err))
    assert false_after < false_before
    assert Path("dunnock-demo/soundscape.png").read_bytes().startswith(b"\x89PNG")
    assert "Synthetic Whistler" in Path("dunnock-demo/results/report.html").read_text()
    transitions = pd.read_csv("dunnock-demo/syntax/transitions.csv")
    assert set(transitions.loc[transitions["from"] == "b", "to"]) == {"c", "d"}


def test_it_only_ever_works_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("dunnock-demo").write_text("mine")
    assert [fresh_folder(None).name for _ in range(2)] == ["dunnock-demo-2", "dunnock-demo-3"]
    assert fresh_folder(Path("new")) == Path("new")
    Path("new/notes.txt").touch()
    assert fresh_folder(Path("new")) == Path("new/dunnock-demo")


def test_a_detection_needs_the_right_name_and_place_and_counts_once():
    def table(*events, file="one.wav"):
        rows = [(file, at, at + 1, 0, 1, label) for at, label in events]
        return pd.DataFrame(rows, columns=["file", *BOX_COLUMNS, "label"])

    scores = against_truth(table((0, "a"), (2, "a"), (4, "b")), table((0, "a"), (0.1, "a"), (2, "b"), (9, "b")))
    assert scores.iloc[-1].tolist() == ["all", 3, 4, 1, 1 / 3, 1 / 4]
    assert against_truth(table((0, "a")), table((0, "a"), file="two.wav"))["right"].sum() == 0
