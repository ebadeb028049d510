"""A survey's syllables with its review applied. Whatever counts, plays or measures them starts here."""

import os
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.store.decisions import PENDING, match_decisions, read_decisions
from dunnock.store.decisions.history import is_stretch
from dunnock.store.results import detection_ids, recording_keys
from dunnock.survey.folder import Survey

REVIEWED_COLUMNS = [
    *(*EVENT_COLUMNS, "probability", "id", "row", "unexpected"),
    *("proposed", "score", "verdict", "reviewer", "note", "song_id", "chosen_by", "is_own"),
]


def reviewed_batches(survey: Survey) -> Iterator[pd.DataFrame]:
    """Yield REVIEWED_COLUMNS for every detection, rejected and unexpected ones too, and for what reviewers added.

    `label` and the box are as the review leaves them, and `probability` is NaN for a label that is not the model's.
    `proposed` and `score` are the model's, or "" and NaN for an added sound. `verdict` is "" where there is none, and
    may be PENDING. A decision `is_own` if it was made on this very prediction. `song_id` is that of its card, or 0.
    There is at least one batch, and no recording is in two.
    """
    decisions = survey_decisions(survey)
    keys = recording_keys(survey.files)
    for batch in survey.detection_batches(unexpected=True):
        is_here = decisions["row"].isin(batch["row"].unique())
        yield _applied(batch, decisions[is_here].reset_index(drop=True), survey, keys)
        decisions = decisions[~is_here]
    if len(decisions):
        yield _applied(batch[:0], decisions.reset_index(drop=True), survey, keys)


def survey_decisions(survey: Survey) -> pd.DataFrame:
    """Read the decisions on the recordings that count, PENDING ones too, each with its recording's `row`."""
    decisions = read_decisions(survey.folder, pending=True)
    files = survey.files
    counted = files["file"][(files["status"] != "failed") & ~survey.is_outside]
    row_of = dict(zip(counted, counted.index, strict=True))
    if not decisions["file"].isin(row_of.keys()).all():
        # Decisions have a recording's real path, and the survey may know it by a link.
        row_of |= {os.path.realpath(file): row for file, row in row_of.items()}
    decisions = decisions.assign(row=decisions["file"].map(row_of)).dropna(subset="row")
    return decisions.astype({"row": int}).reset_index(drop=True)


def _applied(batch: pd.DataFrame, decisions: pd.DataFrame, survey: Survey, keys: np.ndarray) -> pd.DataFrame:
    table = batch.assign(proposed=batch["label"], score=batch["probability"])
    table = table.assign(verdict="", reviewer="", note="", song_id=0, chosen_by="", is_own=False)[REVIEWED_COLUMNS]
    if decisions.empty:
        return table
    matched = match_decisions(batch, decisions)
    rows = np.flatnonzero(matched >= 0)
    predicted = table.iloc[rows].set_axis(matched[rows]).reindex(decisions.index)
    is_added, is_pending = predicted["label"].isna(), decisions["verdict"].isin(PENDING)
    label = decisions["label"].mask(is_pending & ~is_added, predicted["label"])
    # A probability says nothing about a label that the reviewer put in place of the model's.
    shown = decisions["probability"].where((label == decisions["proposed"]) & ~is_stretch(decisions))
    ids = detection_ids(keys[decisions["row"]], decisions)
    ids[matched[rows]] = table["id"].to_numpy()[rows]
    decided = decisions[[*BOX_COLUMNS, "row", "verdict", "reviewer", "note", "chosen_by"]].assign(
        file=survey.files["file"].array[decisions["row"].to_numpy()],
        label=label,
        probability=predicted["score"].where(label == predicted["label"], shown),
        id=ids,
        unexpected=predicted["unexpected"].eq(True),
        proposed=predicted["label"].fillna(""),
        score=predicted["score"],
        song_id=decisions["song"],
        is_own=(decisions["proposed"] == predicted["label"]) & (decisions["probability"] == predicted["score"]),
    )[REVIEWED_COLUMNS]
    parts = [table[matched < 0], decided[~(is_added & is_pending)]]
    # pandas 2 warns of empty parts.
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def has_verdict(reviewed: pd.DataFrame) -> "pd.Series[bool]":
    return ~reviewed["verdict"].isin(["", *PENDING])


def is_record(reviewed: pd.DataFrame) -> "pd.Series[bool]":
    """Tell which rows count as records. An unexpected detection counts only once it has a verdict."""
    return has_verdict(reviewed) | ~reviewed["unexpected"]


def unsought_species(survey: Survey) -> list[str]:
    """List the species that were confirmed where their place ruled them out, and are not yet looked for there."""
    if not survey.about.get("keeps_species") or "species" in survey.about:
        return []
    decisions = survey_decisions(survey)
    confirmed = decisions[~decisions["verdict"].isin(PENDING) & decisions["label"].isin(survey.model_classes)]
    which, labels = pd.factorize(confirmed["label"])
    searches, is_searched = survey.searched(labels.tolist())
    was_sought = is_searched[searches.to_numpy()[confirmed["row"]], which]
    return sorted(set(confirmed["label"][~was_sought]))


def disagreements(survey: Survey) -> pd.DataFrame:
    """List each verdict on each disputed sound: `file`, the box, `proposed`, `reviewer`, `verdict` and `said`."""
    decisions = survey_decisions(survey)
    disputed = decisions[decisions["verdict"] == "disputed"].sort_values(["row", "start_s", "proposed"])
    rows = [
        (*sound, *opinion[1:])
        for *sound, opinions in disputed[["file", *BOX_COLUMNS, "proposed", "opinions"]].to_numpy(object).tolist()
        for opinion in sorted(opinions, key=lambda opinion: opinion[1:])
    ]
    return pd.DataFrame(rows, columns=["file", *BOX_COLUMNS, "proposed", "reviewer", "verdict", "said"])
