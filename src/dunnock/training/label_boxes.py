"""Which boxes a user's labels stand for: a label may mark a syllable, a song, an instant or a whole recording."""

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Boxes, Ints
from dunnock.audio.chunks import CHUNK_S
from dunnock.audio.clip import Clip
from dunnock.audio.reader import FileStatus
from dunnock.detect.base import Detector, all_boxes, own_boxes
from dunnock.errors import LabelError
from dunnock.labels.events import SONG_S

END_TOLERANCE_S = 0.010


def given_boxes(clip: Clip, spans: Boxes) -> tuple[Boxes, Ints]:
    """Return the timed labels that start in this chunk, cut off at its end, and their positions in `spans`."""
    labels = np.flatnonzero(clip.owns(spans[:, 0]) & (spans[:, 0] < clip.end_s))
    labels = labels[np.argsort(spans[labels, 0], kind="stable")]
    boxes = spans[labels]
    boxes[:, 1] = np.minimum(boxes[:, 1], clip.end_s)
    return boxes, labels


def label_margin_s(spans: Boxes, recut_over_s: float | None) -> float:
    """Return the margin that a chunk needs to hold the whole of every label that is taken as one syllable."""
    lengths_s = np.nan_to_num(spans[:, 1] - spans[:, 0])
    return float(lengths_s[lengths_s <= _longest_syllable_s(recut_over_s)].clip(max=CHUNK_S).max(initial=0))


def training_boxes(
    clip: Clip, spans: Boxes, detector: Detector, recut_over_s: float | None = SONG_S
) -> tuple[Boxes, Ints]:
    """Return the syllable-sized boxes in this chunk, and the position in `spans` of each one's label.

    A label longer than `recut_over_s` stands for the syllables detected in it, unless a single one fills most of it.
    Timed labels come first; a whole-file label, with NaN times, takes the detected sounds that they leave.
    """
    whole = np.flatnonzero(np.isnan(spans[:, 0]))
    near = _near(clip, spans)
    lengths = spans[:, 1] - spans[:, 0]
    to_recut = near[(lengths[near] > _longest_syllable_s(recut_over_s)) | (lengths[near] == 0)]
    # Sounds in the margins count too, so that the chunks on both sides of an edge read a label across it alike.
    detected = all_boxes(detector, clip) if len(whole) or len(to_recut) else np.empty((0, 4))

    boxes, labels = given_boxes(clip, spans)
    parts: list[tuple[Boxes, Ints]] = []
    replaced = list(np.flatnonzero(lengths == 0))
    for label in to_recut:
        inside = detected[_covered(detected, spans[label])]
        is_one_syllable = len(inside) == 1 and inside[0, 1] - inside[0, 0] > 0.7 * lengths[label] > 0
        if len(inside) and not is_one_syllable:
            replaced.append(label)
            # A shorter label says more about the sounds that it touches.
            shorter = near[lengths[near] < lengths[label]]
            inside = inside[~meeting(inside, spans[shorter]).any(axis=1)]
            parts.append((inside, np.full(len(inside), label)))
    kept = ~np.isin(labels, replaced)
    parts.append((boxes[kept], labels[kept]))

    left = detected[~meeting(detected, spans[near]).any(axis=1)]
    parts += [(left, np.full(len(left), label)) for label in whole]
    boxes, labels = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(boxes[:, 0], kind="stable")
    order = order[clip.owns(boxes[order, 0])]
    return boxes[order], labels[order]


def unlabelled_boxes(clip: Clip, spans: Boxes, detector: Detector) -> Boxes:
    """Detect the sounds of this chunk that no label touches. A whole-file label touches them all."""
    if np.isnan(spans[:, 0]).any():
        return np.empty((0, 4))
    detected = own_boxes(detector, clip)
    return detected[~meeting(detected, spans[_near(clip, spans)]).any(axis=1)]


def detected_twins(
    clip: Clip, spans: Boxes, detector: Detector, recut_over_s: float | None = SONG_S
) -> tuple[Boxes, Ints]:
    """Return the detector's own box for each syllable that a label boxes, and that label's position in `spans`.

    Analysis will cut the sound this way and not the user's, so a model must know both.
    """
    near = _near(clip, spans)
    short = near[spans[near, 1] - spans[near, 0] <= _longest_syllable_s(recut_over_s)]
    if not len(short):
        return np.empty((0, 4)), short
    found, given = own_boxes(detector, clip)[:, None], spans[short]
    shared = np.minimum(found[..., 1], given[:, 1]) - np.maximum(found[..., 0], given[:, 0])
    joint = np.maximum(found[..., 1], given[:, 1]) - np.minimum(found[..., 0], given[:, 0])
    same = (shared > 0.5 * joint) & ~_bands_apart(found, given)
    clear = same.sum(axis=1) == 1
    return found[clear, 0], short[same[clear].argmax(axis=1)]


def _longest_syllable_s(recut_over_s: float | None) -> float:
    return np.inf if recut_over_s is None else recut_over_s


def _bands_apart(boxes: Boxes, spans: Boxes) -> Bools:
    """Mark the pairs whose bands do not overlap; the shapes broadcast. NaN frequencies overlap everything."""
    return np.asarray((boxes[..., 2] > spans[..., 3]) | (boxes[..., 3] < spans[..., 2]))


def _covered(boxes: Boxes, span: Boxes) -> Bools:
    """Mark the boxes that lie mostly within the label's time, or around it, and that meet its band."""
    overlap = np.minimum(boxes[:, 1], span[1]) - np.maximum(boxes[:, 0], span[0])
    shorter = np.minimum(boxes[:, 1] - boxes[:, 0], span[1] - span[0])
    return np.asarray((overlap >= 0.5 * shorter) & ~_bands_apart(boxes, span))


def _near(clip: Clip, spans: Boxes) -> Ints:
    return np.flatnonzero((spans[:, 0] < clip.end_s) & (spans[:, 1] >= clip.start_s))


def meeting(boxes: Boxes, spans: Boxes) -> Bools:
    """Mark the pairs that overlap in both time and frequency, in shape (boxes, spans)."""
    apart = (boxes[:, None, 0] >= spans[:, 1]) | (boxes[:, None, 1] <= spans[:, 0])
    return np.asarray(~(apart | _bands_apart(boxes[:, None], spans)))


def check_ends(rows: pd.DataFrame, status: FileStatus) -> None:
    """Refuse a label past the end of a recording that was read whole, since it must belong to another recording."""
    late = np.flatnonzero(rows["end_s"].to_numpy() > status.duration_s + END_TOLERANCE_S + 1e-9)
    if status.status == "ok" and len(late):
        label = rows.iloc[late[0]]
        raise LabelError(
            f"{label.get('origin', 'a given syllable')}: the event ends at {label['end_s']:g} s, "
            f"but {status.file} lasts only {status.duration_s:.3f} s" + (status.message and f"; {status.message}")
        )
