"""A survey's tables written row by row, for tests whose right counts can be seen at a glance."""

import json

import pandas as pd

from dunnock.labels.decisions import add_decisions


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
