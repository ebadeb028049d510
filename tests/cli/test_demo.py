import io
from pathlib import Path

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.cli.demo import against_truth, fresh_folder


def test_the_demo_finds_its_birds_and_ends_with_a_report(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    done = cli("demo")
    assert done.status == 0 and "synthetic" in done.err
    overall = pd.read_csv(io.StringIO(done.out)).iloc[-1]
    assert overall["sung"] == len(pd.read_csv("dunnock-demo/truth.csv"))
    assert overall["detected"] == len(pd.read_csv("dunnock-demo/results/detections.csv"))
    assert overall["recall"] > 0.8 and overall["precision"] > 0.8
    assert Path("dunnock-demo/soundscape.png").read_bytes().startswith(b"\x89PNG")
    assert "Synthetic Whistler" in Path("dunnock-demo/results/report.html").read_text()


def test_it_only_ever_works_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("dunnock-demo").write_text("mine")
    assert [fresh_folder(None).name for _ in range(2)] == ["dunnock-demo-2", "dunnock-demo-3"]
    assert fresh_folder(Path("new")) == Path("new")
    Path("new/notes.txt").touch()
    assert fresh_folder(Path("new")) == Path("new/dunnock-demo")


def test_a_detection_needs_the_right_name_and_place_and_counts_once():
    def table(*events):
        return pd.DataFrame([(at, at + 1, 0, 1, label) for at, label in events], columns=[*BOX_COLUMNS, "label"])

    scores = against_truth(table((0, "a"), (2, "a"), (4, "b")), table((0, "a"), (0.1, "a"), (2, "b"), (9, "b")))
    assert scores.iloc[-1].tolist() == ["all", 3, 4, 1, 1 / 3, 1 / 4]
