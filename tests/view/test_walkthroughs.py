"""Runs the commands of docs/walkthroughs.md as they are written, with the truth standing in for the reviewer."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import xeno_canto_mock
from made_song import whistled

from dunnock.audio.writing import write_wav
from dunnock.labels.reading import read_labels
from dunnock.synth import aviary
from dunnock.synth.voice import RATE

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "walkthroughs.md"


def follow(title, cli, reviewer):
    section = MANUAL.read_text().split(f"## {title}\n")[1].split("\n## ")[0]
    for language, block in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
        if language == "python":
            exec(textwrap.dedent(block), {})
            continue
        for program, *arguments in map(shlex.split, block.strip().splitlines()):
            assert program == "dunnock"
            if arguments[0] == "review" and "--precision" not in arguments:
                review(arguments, reviewer)
            else:
                done = cli(*arguments)
                assert done.status == 0, done.err


def review(arguments, reviewer):
    command, no_browser = [sys.executable, "-m", "dunnock", *arguments], os.environ | {"BROWSER": "true"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=no_browser) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline()).group()
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as page:
                reviewer(
                    Path(arguments[1]),
                    lambda action, **fields: page.post(action, json=fields | {"shown": []}).raise_for_status(),
                )
        finally:
            server.terminate()


def true_labels(found, truth):
    middles = (found["start_s"] + found["end_s"]).to_numpy()[:, None] / 2
    inside = (middles > truth["start_s"].to_numpy()) & (middles < truth["end_s"].to_numpy())
    return pd.Series(np.where(inside.any(axis=1), truth["label"].to_numpy()[inside.argmax(axis=1)], "noise"))


def test_a_species_survey(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    names = dict(
        zip(aviary.write_training_set("source"), ["Pica pica", "Corvus corax", "Garrulus glandarius"], strict=True)
    )
    samples, truth = aviary.soundscape(duration_s=30)
    truth["label"] = truth["label"].map(names)
    write_wav("recordings/wood/20260501_053000.wav", samples, RATE)

    def reviewer(folder, send):
        for row, label in true_labels(read_labels(folder / "detections.csv"), truth).items():
            send("relabel", row=row, label=label)

    with xeno_canto_mock.serve(monkeypatch) as site:
        for recording in sorted(Path("source").glob("*/*.wav")):
            site.add(names[recording.parent.name], recording.read_bytes())
        follow("A species survey", cli, reviewer)

    found = read_labels("survey/detections.csv")
    assert (true_labels(found, truth) == found["label"]).mean() >= 0.9
    assert len(found) >= 0.7 * len(truth)
    page = Path("survey/report.html").read_text()
    assert all(f"<h3>{name} " in page for name in names.values())


def test_one_birds_syllables(tmp_path, monkeypatch, cli, capsys):
    monkeypatch.chdir(tmp_path)
    samples, truth = whistled("abc" * 15)
    write_wav("songs/first.wav", samples, RATE)
    write_wav("all-songs/second.wav", whistled("aabcbbca", seed=1)[0], RATE)

    def reviewer(folder, send):
        found = read_labels(folder / "labels.csv")
        for group, (_, labels) in enumerate(true_labels(found, truth).groupby(found["label"])):
            send("name_group", group=group, label=labels.mode()[0])

    follow("One bird's syllables", cli, reviewer)
    assert capsys.readouterr().out.endswith("second.wav aabcbbca\n")
    assert list(Path("transcript/textgrid").rglob("second.TextGrid"))
