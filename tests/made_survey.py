"""Survey folders with chosen detections, written without a model."""

import json

import numpy as np
import pandas as pd

from dunnock.audio.writing import write_wav
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.store.decisions import add_decisions

RATE = 32000


def make_survey(folder, count=40, labels=("robin", "wren"), recordings=2, seconds=20, seed=0):
    """Recordings of a whistle each second, an hour apart, and `count` detections spread over them."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(seconds * RATE) / RATE
    sound = 0.2 * np.sin(2 * np.pi * 3000 * time_s) * (np.abs(time_s % 1 - 0.5) < 0.1) + rng.normal(
        0, 0.01, len(time_s)
    )
    paths = [folder / "audio" / f"take-{number}.wav" for number in range(recordings)]
    for path in paths:
        write_wav(path, sound, RATE)
    times = [f"2026-05-01T{5 + number % 12:02}:00:00+00:00" for number in range(recordings)]
    files = pd.DataFrame({"file": map(str, paths), "duration_s": float(seconds), "status": "ok", "message": ""})
    files = files.assign(time=times, site="wood", timezone="UTC", latitude=np.nan, longitude=np.nan)
    place = np.arange(count) * (recordings * seconds / max(count, 1))
    table = pd.DataFrame({"file": files["file"].to_numpy()[(place // seconds).astype(int)]})
    table = table.assign(start_s=place % seconds + 0.4, end_s=place % seconds + 0.6, low_hz=2500.0, high_hz=3500.0)
    table = table.assign(label=np.resize(labels, count), probability=rng.uniform(0.5, 1, count), time="")
    write_csv(table, folder / "survey/detections.csv")
    write_csv(files, folder / "survey/files.csv")
    return folder / "survey"


def write_survey(folder, files, detections, classes=("wren", "NA"), *, message="", band=1, recipe="species"):
    """`files` are name, duration, status, time, site and zone; `detections` are name, start, label, probability."""
    table = pd.DataFrame(files, columns=["file", "duration_s", "status", "time", "site", "timezone"])
    table.assign(message=message, latitude="", longitude="").to_csv(folder / "files.csv", index=False)
    table = pd.DataFrame([(*row, 0.9)[:4] for row in detections], columns=["file", "start_s", "label", "probability"])
    table = table.assign(end_s=table["start_s"] + 0.2, low_hz=2000 * band, high_hz=4000 * band, time="")
    table.to_csv(folder / "detections.csv", index=False)
    about = {"model": "birds.dunnock", "recipe": recipe, "thresholds": dict.fromkeys(classes, 0.5)}
    (folder / "survey.json").write_text(json.dumps(about))


def decide(folder, file, start_s, label, verdict):
    box = {"start_s": start_s, "end_s": start_s + 0.2, "low_hz": 2000.0, "high_hz": 4000.0}
    row = {"file": str(folder / file), "label": label, "verdict": verdict, "proposed": "wren", "probability": 0.9}
    add_decisions(folder, pd.DataFrame([row | box | {f"seen_{name}": value for name, value in box.items()}]))
