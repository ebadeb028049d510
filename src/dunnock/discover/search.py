"""Finding the sounds most like some examples, with no training."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.arrays import Bools, Boxes, Floats, Ints
from dunnock.audio.chunks import CHUNK_S, chunks
from dunnock.audio.clip import Clip
from dunnock.audio.reader import AudioInput, Reader, list_sources
from dunnock.audio.recording import Recording, Source
from dunnock.describe.base import Description
from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.base import Detector, own_boxes
from dunnock.detect.floor import FloorDetector
from dunnock.dsp.fingerprint import Fingerprint, fingerprint
from dunnock.errors import AudioError, UsageError
from dunnock.labels.events import box_table

APART_S = 3.0
"""Hits in one recording start at least this far apart, so that one song is not listed syllable by syllable."""


class _Example(NamedTuple):
    """A vector of length 1, and the fingerprints of the chunks that it came from, by the start of their cores."""

    vector: Floats
    fingerprints: dict[float, Fingerprint]


def search(
    example: AudioInput,
    audio: AudioInput,
    *,
    start_s: float = 0.0,
    end_s: float | None = None,
    top: int = 20,
    per_file: int | None = None,
    rate: int | None = None,
    channel: int | None = None,
) -> pd.DataFrame:
    """The sounds most like an example, best first: `file,start_s,end_s,low_hz,high_hz,similarity`.

    The similarity is a cosine, to the nearest example. Neither an example nor a copy of it is ever a hit.

    Args:
        example: A file or array with the sound to look for, or several, or a folder of them.
        audio: Where to look: files, folders or one array of samples.
        start_s, end_s: The part of a single example that holds the sound; by default all of it.
        top: How many hits to list.
        per_file: At most this many from one recording.
        rate: The sample rate of arrays.
        channel: Use only this channel, counted from 1.

    Example:
        >>> dunnock.search("mystery.wav", "recordings/", start_s=12, end_s=14.5)
        >>> dunnock.search(["a.flac", "b.flac", "c.flac"], "recordings/", top=50)
    """
    end_s = math.inf if end_s is None else end_s
    if not 0 <= start_s < end_s:
        raise UsageError(f"expected 0 ≤ start < end, got {start_s:g} s and {end_s:g} s")
    most = top if per_file is None else min(top, per_file)
    if most < 1:
        raise UsageError(f"expected top and per_file to be 1 or more, got {most}")
    sources = [source for item in as_list(example) for source in list_sources(item)]
    if not sources:
        raise UsageError("expected an example to search for, got none")
    if len(sources) > 1 and (start_s, end_s) != (0, math.inf):
        raise UsageError(f"a start and an end choose part of one example, but there are {len(sources)}")
    examples = [_read_example(source, start_s, end_s, rate, channel) for source in sources]
    queries = np.column_stack([each.vector for each in examples])

    def work(clip: Clip) -> tuple[Boxes, Floats]:
        boxes, vectors, _ = described(clip)
        is_example = _within(boxes, start_s, end_s) & _is_from_example(clip, examples)
        return boxes[~is_example], (vectors[~is_example] @ queries).max(axis=1)

    def finish(parts: list[tuple[Boxes, Floats]], _: Source) -> pd.DataFrame:
        found = box_table([boxes for boxes, _ in parts])
        similarity = np.concatenate([np.empty(0), *(part for _, part in parts)]).round(4)
        return found.assign(similarity=similarity).iloc[best_apart(found.to_numpy(), similarity, most)]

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


def _read_example(source: Source, start_s: float, end_s: float, rate: int | None, channel: int | None) -> _Example:
    """An example is meant for its plainest bird, so its syllables count by their prominence."""
    sums, fingerprints = [], {}
    with Recording(source, rate=rate, channel=channel) as recording:
        first = int(max(0, start_s - _margin_s()) // CHUNK_S)  # A sound belongs to the chunk that it starts in.
        stop = None if end_s == math.inf else math.ceil(end_s / CHUNK_S)
        for clip in chunks(recording, margin_s=_margin_s(), first=first, stop=stop):
            boxes, vectors, prominence = described(clip)
            if (inside := _within(boxes, start_s, end_s)).any():
                sums.append(prominence[inside] @ vectors[inside])
                fingerprints[clip.core_s[0]] = fingerprint(clip)
    if not sums:
        part = "" if (start_s, end_s) == (0, math.inf) else " in the chosen part"
        raise AudioError(f"{recording.name}: no sound stands out{part} to search for")
    total = np.sum(sums, axis=0)
    return _Example(np.asarray(total / max(float(np.linalg.norm(total)), 1e-30), np.float32), fingerprints)


def _within(boxes: Boxes, start_s: float, end_s: float) -> Bools:
    return np.asarray((boxes[:, 1] > start_s) & (boxes[:, 0] < end_s))


def _is_from_example(clip: Clip, examples: list[_Example]) -> bool:
    """Whether the chunk holds the same sound as an example does at that time."""
    theirs = [each.fingerprints[clip.core_s[0]] for each in examples if clip.core_s[0] in each.fingerprints]
    return bool(theirs) and any(map(fingerprint(clip).matches, theirs))
