"""Finding the sounds most like one example, with no training."""

import math
import os
from functools import cache

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes, Floats, Ints
from dunnock.audio.chunks import CHUNK_S, chunks
from dunnock.audio.clip import Clip
from dunnock.audio.reader import AudioInput, Reader
from dunnock.audio.recording import Recording, Source
from dunnock.describe.base import Description
from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.base import Detector, own_boxes
from dunnock.detect.floor import FloorDetector
from dunnock.errors import AudioError, UsageError
from dunnock.labels.events import box_table

APART_S = 3.0
"""Hits in one recording start at least this far apart, so that one song is not listed syllable by syllable."""


def search(
    example: Source,
    audio: AudioInput,
    *,
    start_s: float = 0.0,
    end_s: float | None = None,
    top: int = 20,
    per_file: int | None = None,
    rate: int | None = None,
    channel: int | None = None,
) -> pd.DataFrame:
    """The `top` hits, best first: `file,start_s,end_s,low_hz,high_hz,similarity`, a cosine of 1 at most.

    `start_s` and `end_s` choose the part of the example, which is never a hit itself. `rate` is that of arrays.
    """
    end_s = math.inf if end_s is None else end_s
    if not 0 <= start_s < end_s:
        raise UsageError(f"expected 0 ≤ start < end, got {start_s:g} s and {end_s:g} s")
    most = top if per_file is None else min(top, per_file)
    if most < 1:
        raise UsageError(f"expected top and per_file to be 1 or more, got {most}")
    query = _query(example, start_s, end_s, rate, channel)

    def work(clip: Clip) -> tuple[Boxes, Floats]:
        boxes, vectors, _ = described(clip)
        return boxes, vectors @ query

    def finish(parts: list[tuple[Boxes, Floats]], source: Source) -> pd.DataFrame:
        found = box_table([boxes for boxes, _ in parts])
        found["similarity"] = np.concatenate([np.empty(0), *(part for _, part in parts)]).round(4)
        if _is_same(source, example):
            found = found[(found["end_s"] <= start_s) | (found["start_s"] >= end_s)]
        return found.iloc[best_apart(found[BOX_COLUMNS].to_numpy(), found["similarity"].to_numpy(), most)]

    hits = Reader(work, _margin_s(), rate, channel).tabulate(audio, finish, "Searching")
    return hits.sort_values("similarity", ascending=False, kind="stable").head(top).reset_index(drop=True)


def described(clip: Clip) -> tuple[Boxes, Floats, Floats]:
    """The chunk's syllables, a vector of length 1 for each, and how much each stands out."""
    detector, description = _stages()
    boxes = own_boxes(detector, clip)
    vectors, _, prominence = description.describe(clip, boxes)
    return boxes, vectors, np.ones(len(boxes)) if prominence is None else prominence


def best_apart(boxes: Boxes, similarity: Floats, count: int) -> Ints:
    """The positions of the best boxes, each APART_S or more from a better one that was kept."""
    left, kept = np.argsort(-similarity, kind="stable"), list[int]()
    while len(left) and len(kept) < count:
        kept.append(left[0])
        left = left[np.abs(boxes[left, 0] - boxes[left[0], 0]) >= APART_S]
    return np.array(kept, int)


@cache
def _stages() -> tuple[Detector, Description]:
    return FloorDetector(), EncoderDescription()


def _margin_s() -> float:
    return max(stage.margin_s for stage in _stages())


def _query(example: Source, start_s: float, end_s: float, rate: int | None, channel: int | None) -> Floats:
    """An example is meant for its plainest bird, so its syllables count by their prominence."""
    sums = []
    with Recording(example, rate=rate, channel=channel) as recording:
        stop = None if end_s == math.inf else math.ceil(end_s / CHUNK_S)
        for clip in chunks(recording, margin_s=_margin_s(), first=int(start_s // CHUNK_S), stop=stop):
            boxes, vectors, prominence = described(clip)
            inside = (boxes[:, 1] > start_s) & (boxes[:, 0] < end_s)
            if inside.any():
                sums.append(prominence[inside] @ vectors[inside])
    if not sums:
        part = "" if (start_s, end_s) == (0, math.inf) else " in the chosen part"
        raise AudioError(f"{recording.name}: no sound stands out{part} to search for")
    total = np.sum(sums, axis=0)
    return np.asarray(total / max(float(np.linalg.norm(total)), 1e-30), np.float32)


def _is_same(one: Source, other: Source) -> bool:
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return one is other
    return os.path.realpath(one) == os.path.realpath(other)
