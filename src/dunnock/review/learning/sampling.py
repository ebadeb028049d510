"""Sampling a survey's chunks, since it may hold years of sound, and finding boxes in them."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dunnock.arrays import BOX_COLUMNS, Boxes, Ints
from dunnock.audio.chunks import CHUNK_S
from dunnock.survey.folder import Survey

SAMPLE_S = 2 * 3600
_ROUNDING = np.array([1e-3, 1e-3, 1.0, 1.0])  # the most that a table or a decision changes a box


def sample_chunks(survey: Survey, seed: int) -> pd.DataFrame:
    """Draw about SAMPLE_S of sound at random, or all of a smaller survey, as rows of `file` and `chunk`."""
    files, durations_s = survey.files["file"], survey.files["duration_s"].fillna(0).to_numpy()
    counts = np.ceil(durations_s / CHUNK_S).astype(int)
    wanted = round(counts.sum() * SAMPLE_S / max(SAMPLE_S, durations_s.sum()))
    drawn = np.sort(np.random.default_rng(seed).choice(counts.sum(), wanted, replace=False))
    which = np.searchsorted(np.cumsum(counts), drawn, side="right")
    return pd.DataFrame({"file": files.iloc[which].tolist(), "chunk": drawn - (np.cumsum(counts) - counts)[which]})


def chunks_of(sounds: pd.DataFrame) -> pd.DataFrame:
    """Give the `file` and `chunk` in which each of these sounds starts."""
    return pd.DataFrame({"file": sounds["file"], "chunk": (sounds["start_s"] // CHUNK_S).astype(int)})


def by_file(chunks: pd.DataFrame) -> dict[str, list[int]]:
    """Group the chunk numbers by file, as `Survey.heard` takes them."""
    numbers = chunks["chunk"].to_numpy()
    rows = chunks.groupby("file", observed=True).indices
    return {str(file): np.unique(numbers[own]).tolist() for file, own in rows.items()}


def find_boxes(boxes: Boxes, among: Boxes) -> Ints:
    """Find each box's position among the others, or −1, allowing for rounding. Any further columns must be equal."""
    scale = np.r_[_ROUNDING, np.full(boxes.shape[1] - 4, 0.5)]
    wanted, known = (np.nan_to_num(each / scale, nan=-2) for each in (boxes, among))
    found = KDTree(known).query(wanted, p=np.inf, distance_upper_bound=1)[1]
    return np.where(found < len(among), found, -1)


def find_sounds(sounds: pd.DataFrame, among: pd.DataFrame) -> Ints:
    """Do `find_boxes` for tables with `file`. If both have `label`, windows without a band must match in it too."""

    def placed(table: pd.DataFrame) -> Boxes:
        files = pd.Index(sounds["file"].unique()).get_indexer(pd.Index(table["file"]))
        labels = np.zeros(len(table))
        if "label" in sounds and "label" in among:
            labels = table["low_hz"].isna() * pd.Index(sounds["label"].unique()).get_indexer(pd.Index(table["label"]))
        return np.column_stack([table[BOX_COLUMNS].to_numpy(np.float64), files, labels])

    return find_boxes(placed(sounds), placed(among))
