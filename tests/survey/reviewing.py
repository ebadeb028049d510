"""Decisions made by a script, and a survey's tables to compare."""

from dunnock.arrays import BOX_COLUMNS
from dunnock.store.decisions import add_decisions


def decide(folder, detections, label=None, **columns):
    """Accept these rows of a survey's detections, or give them all a label. `columns` change the box, say."""
    verdict = {None: "accepted", "noise": "rejected"}.get(label, "relabelled")
    seen = {f"seen_{column}": detections[column] for column in BOX_COLUMNS}
    rows = detections.assign(**seen, verdict=verdict, proposed=detections["label"])
    return add_decisions(folder, (rows if label is None else rows.assign(label=label)).assign(**columns))


def tables_of(folder):
    paths = [*folder.glob("*.csv"), *folder.glob("summary/*.csv")]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths if path.name != "copies.csv"}
