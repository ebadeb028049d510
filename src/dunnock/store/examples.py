"""Turning review decisions into training examples, in the same way for `train` and `learn`."""

import logging
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.identity import holds
from dunnock.backbones import READY_MADE
from dunnock.files import is_survey
from dunnock.labels.events import EVENT_COLUMNS, REJECT_LABEL, is_target, is_unknown
from dunnock.labels.examples import Data, gather_labels
from dunnock.store.decisions import PENDING, match_decisions, read_decisions
from dunnock.store.decisions.history import is_stretch, is_window, report_set_aside
from dunnock.store.decisions.recordings import ReviewedFile
from dunnock.store.migrations import migrate
from dunnock.store.results import NoResults, Results

log = logging.getLogger(__name__)


def gather_examples(data: Data, *, label_column: str | None = None, needs_audio: bool = True) -> pd.DataFrame:
    """Gather labels as `gather_labels` does, and apply the review of each folder that has one."""
    return gather_labels(data, label_column=label_column, needs_audio=needs_audio, review=reviewed_examples)


def reviewed_examples(folder: Path, manifest: pd.DataFrame | None = None) -> pd.DataFrame:
    """Give EVENT_COLUMNS: the manifest as the review corrects it or, without a manifest, the decisions as examples.

    A survey's unreviewed detections are only predictions, and are left out. So its recordings are never fully
    annotated, and its rows have `spot_check` set.
    """
    migrate(folder)
    if manifest is not None:
        return _corrected(manifest, read_decisions(folder, pending=True))
    decisions = decisions_as_examples(_on_unchanged_files(read_decisions(folder), folder.resolve()), folder)
    examples = decisions[[*EVENT_COLUMNS, "proposed", "not_label"]].assign(spot_check=True)
    if channel := _about(folder).get("channel"):
        examples["channel"] = float(str(channel))
    return examples.sort_values(["file", "start_s"], kind="stable", ignore_index=True)


def decisions_as_examples(decisions: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Turn each verdict into an example of `label` or, where `not_label` is set, only of what the sound is not.

    "Other bird" denies only the proposed class. So does rejecting a whole window, which may hold other classes.
    """
    table = decisions[decisions["verdict"] != "cleared"]
    is_unboxed = _is_unboxed(table, folder)
    if is_unboxed.any():
        log.info("%d accepted window(s) teach nothing, as their bird has no box; draw one in review", is_unboxed.sum())
    only_denies = is_unknown(table["label"]) | ((table["verdict"] == "rejected") & table["low_hz"].isna())
    table = table.assign(
        label=table["label"].mask(only_denies, REJECT_LABEL), not_label=table["proposed"].where(only_denies, "")
    )
    proposes_class = is_target(table["proposed"]) & (table["proposed"] != "")
    return table[~is_unboxed & (~only_denies | proposes_class)]


def _is_unboxed(decisions: pd.DataFrame, folder: Path) -> "pd.Series[bool]":
    """Tell which accepted windows may have no box around their own bird, but only around others.

    These are the stretches that the model missed, and the windows that a backbone lists as no box suits the species.
    """
    accepted = decisions[(decisions["verdict"] == "accepted") & is_window(decisions)]
    listed = []
    if len(accepted) and _about(folder).get("recipe") in READY_MADE:
        for batch in Results(folder.resolve()).detection_batches():
            matched = match_decisions(batch[batch["low_hz"].isna()], accepted)
            listed += accepted.index[matched[matched >= 0]].tolist()
    is_missed = is_stretch(decisions) & is_target(decisions["label"])
    return is_missed | decisions.index.isin(listed)


def _about(folder: Path) -> dict[str, object]:
    with suppress(NoResults):
        return Results(folder.resolve()).about if is_survey(folder) else {}
    return {}


def _corrected(manifest: pd.DataFrame, decisions: pd.DataFrame) -> pd.DataFrame:
    """Apply decisions to a manifest, keeping its other columns. Doubted and disputed rows become `unknown`."""
    is_doubted = decisions["verdict"].isin(PENDING) & (decisions["verdict"] != "marked")
    decisions = decisions.assign(label=decisions["label"].mask(is_doubted, "unknown"))
    matched = match_decisions(manifest, decisions)
    corrected = manifest.reset_index(drop=True)
    for column in [*BOX_COLUMNS, "label"]:
        corrected.loc[matched >= 0, column] = decisions[column].to_numpy()[matched[matched >= 0]]
    added = decisions.drop(index=matched[matched >= 0].tolist())
    added = added.loc[~added["verdict"].isin(PENDING), EVENT_COLUMNS]
    if added.empty:  # pandas 2 warns of empty parts.
        return corrected
    of_recording = corrected.drop_duplicates("file").filter(["file", "group", "fold"])
    return pd.concat([corrected, added.merge(of_recording, on="file", how="left")], ignore_index=True)


def _on_unchanged_files(decisions: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Keep the decisions whose files still hold what was reviewed. A survey may be outdated, or moved without them."""

    def file_now(listed: str, file: ReviewedFile) -> str | None:
        present = list(filter(os.path.exists, dict.fromkeys([listed, *file.paths(folder)])))
        if not present:
            return listed
        return next((os.path.realpath(path) for path in present if holds(path, file.identity)), None)

    pairs = list(zip(decisions["file"], decisions["reviewed_file"], strict=True))
    found = {pair: file_now(*pair) for pair in set(pairs)}
    is_replaced = np.array([found[pair] is None for pair in pairs], bool)
    report_set_aside(decisions[is_replaced])
    files = pd.array([found[pair] for pair in pairs if found[pair]], dtype=str)
    return decisions[~is_replaced].assign(file=files).reset_index(drop=True)
