"""A survey as one page, whose size does not grow with the number of detections."""

from pathlib import Path
from typing import Any

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.files import PathLike, check_writable
from dunnock.labels.events import UNKNOWN
from dunnock.survey.folder import Survey
from dunnock.survey.summary import Summary
from dunnock.view.card import embedded_cards
from dunnock.view.html import is_own_page, write_page
from dunnock.view.reports.activity import activity_charts
from dunnock.view.review.folder import survey_folder
from dunnock.view.review.precision import precision_table
from dunnock.view.review.queues import Order, Review

REPORT = "report.html"
MOST_CARDS = 200
MOST_PER_ROW = 4
MOST_PROBLEMS = 100
_LOOK_AHEAD = 500
_ENDS: dict[str, Order] = {"best": "highest", "borderline": "lowest"}


def report(folder: PathLike, output: PathLike | None = None, *, overwrite: bool = False) -> Path:
    """Write a survey's species, activity and playable examples as one HTML file, and return its path.

    Args:
        folder: A folder made by `analyze`. Its review decisions are applied.
        output: The file to write; by default FOLDER/report.html, where an earlier report is replaced.
        overwrite: Replace any other file of that name.

    Example:
        >>> dunnock.report("results/")
    """
    survey = Survey(folder)
    path = Path(folder, REPORT) if output is None else Path(output)
    check_writable(path, overwrite=overwrite or (output is None and is_own_page(path)))
    summary, review, files = Summary(survey), Review(survey_folder(survey)), survey.files
    species = _species(summary, review)
    found = species[species["songs"] > 0]
    problems = files[files["status"] != "ok"].sort_values("status", kind="stable")
    write_page(
        path,
        "report.html",
        title=f"Survey report: {survey.folder.name}",
        about=survey.about,
        recordings=len(files),
        sites=files["site"].nunique(),
        effort_s=files["duration_s"].sum(),
        species=found.to_dict("records"),
        absent=species.loc[species["songs"] == 0, "label"].tolist(),
        songs=found["songs"].sum(),
        reviewed=len(review.decisions),
        charts=activity_charts(summary, found["label"].tolist()),
        untimed=summary.untimed,
        examples=_examples(review, found["label"].tolist()),
        problems=problems.head(MOST_PROBLEMS).to_dict("records"),
        problem_count=len(problems),
    )
    return path


def _species(summary: Summary, review: Review) -> pd.DataFrame:
    """Commonest first."""
    by_site = summary.sites().assign(sites=lambda table: table["songs"] > 0)
    counts = by_site.groupby("label", as_index=False)[["songs", "confirmed", "sites"]].sum()
    table = counts.merge(precision_table(review, 1.0).astype({"label": str}), on="label", how="left")
    return table.fillna({"detections": 0}).sort_values("songs", ascending=False, kind="stable")


def _examples(review: Review, labels: list[str]) -> dict[str, dict[str, list[Any]]]:
    """For each species, cards and their headings for its best and its borderline detections."""
    labels = [label for label in labels if label in review.labels and label != UNKNOWN][: MOST_CARDS // 2]
    count = min(MOST_PER_ROW, MOST_CARDS // max(1, 2 * len(labels)))
    chosen: list[tuple[str, str, int]] = []
    for label in labels:
        taken: list[int] = []
        for end, order in _ENDS.items():
            rows = _pick(review, label, order, count, taken)
            chosen += [(label, end, row) for row in rows]
            taken += rows
    events = [(review.sound(row).file, *review.box(row)) for _, _, row in chosen]
    cards = embedded_cards(pd.DataFrame(events, columns=["file", *BOX_COLUMNS]), channel=review.folder.channel)
    examples: dict[str, dict[str, list[Any]]] = {}
    for (label, end, row), card in zip(chosen, cards, strict=True):
        heading = f"Probability {review.sound(row).score:.2f}" + (", confirmed" if row in review.decisions else "")
        examples.setdefault(label, {}).setdefault(end, []).append((card, heading))
    return examples


def _pick(review: Review, label: str, order: Order, count: int, taken: list[int]) -> list[int]:
    """Rows from one end of the scores that review has not refuted, from different recordings where there are any."""
    group = review.labels.index(label)
    reach = min(_LOOK_AHEAD, max(count, len(review.members[group]) // 4))
    by_file: dict[str, int] = {}
    candidates: list[int] = []
    for _, row in review.queue(group, order, reviewed=True):
        if row not in taken and (row not in review.decisions or review.decisions[row].label == label):
            candidates.append(row)
            by_file.setdefault(review.sound(row).file, row)
        if len(candidates) == reach:
            break
    picked = list(dict.fromkeys([*by_file.values(), *candidates]))[:count]
    return sorted(picked, key=candidates.index)
