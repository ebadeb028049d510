"""Where the transition diagram puts its circles and arrows. Points are complex numbers, in pixels from its centre."""

import cmath
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.song.syntax import END

RAREST_SHOWN = 0.05
NODE_RADIUS = 17
_SPACING = 104
_MARGIN = 76
_HEAD = 9
CAPTION_RADIUS = 10
_ENOUGH_CLEARANCE = 8
"""A caption gains nothing from more clear space than this, in pixels."""
_SHARES = np.linspace(0, 1, 81)

Points = NDArray[np.complex128]


class Arrow(NamedTuple):
    """`curve` and `head` are SVG paths, and `caption` is where on the curve its probability is written."""

    source: str
    curve: str
    head: str
    width: float
    caption: complex
    probability: float


class Diagram(NamedTuple):
    reach: float
    nodes: dict[str, complex]
    arrows: list[Arrow]


def sung_order(transitions: pd.DataFrame, start: str) -> list[str]:
    """Order the types as in a typical bout: after each comes its commonest follower that is not yet placed."""
    counts = transitions[transitions["to"] != END].sort_values("count", ascending=False, kind="stable")
    order = [start]
    while len(counts):
        onward = counts[counts["from"] == order[-1]]
        order.append((onward if len(onward) else counts)["to"].iloc[0])
        counts = counts[counts["to"] != order[-1]]
    return order[1:]


def lay_out(states: Sequence[str], transitions: pd.DataFrame) -> Diagram:
    """Place the states clockwise on a ring, from the top. The usual song then runs round it, and exceptions cross."""
    radius = max(120.0, _SPACING * len(states) / cmath.tau)
    nodes = {state: -1j * cmath.rect(radius, cmath.tau * place / len(states)) for place, state in enumerate(states)}
    drawn = transitions[["from", "to"]].isin(states).all(axis=1) & (transitions["probability"] >= RAREST_SHOWN)
    arrows, curves = [], []
    for source, target, probability in transitions.loc[drawn, ["from", "to", "probability"]].to_numpy(object):
        steps, width = (states.index(target) - states.index(source)) % len(states), 1 + 4 * probability
        curve, head, points = _arrow(nodes[source], nodes[target], min(steps, len(states) - steps), width)
        arrows.append(Arrow(source, curve, head, width, 0j, probability))
        curves.append(points)
    captions = _captions(curves, np.array(list(nodes.values())))
    arrows = [arrow._replace(caption=caption) for arrow, caption in zip(arrows, captions, strict=True)]
    return Diagram(radius + _MARGIN, nodes, arrows)


def _arrow(source: complex, target: complex, steps: int, width: float) -> tuple[str, str, Points]:
    """Give the paths of the curve and its head, and points along it. `steps` is the shorter way round the ring."""
    middle = (source + target) / 2
    if steps == 0:
        controls = [source + _direction(source) * cmath.rect(78, turn) for turn in (-0.55, 0.55)]
    else:
        # Bend left, to avoid the arrow in the other direction, and inwards, to avoid the circles in between.
        bend = -16j * _direction(target - source) - (0.25 * middle if steps > 1 else 0)
        controls = [source + (target - source) * share + bend for share in (0.42, 0.58)]
    heading, size = _direction(target - controls[1]), _HEAD + width
    tail = source + NODE_RADIUS * _direction(controls[0] - source)
    tip = target - (NODE_RADIUS + 1) * heading
    neck = tip - size * heading
    t = _SHARES
    points = (1 - t) ** 3 * tail + 3 * t * (1 - t) * ((1 - t) * controls[0] + t * controls[1]) + t**3 * neck
    head = _points(tip, neck + 0.45j * size * heading, neck - 0.45j * size * heading)
    return f"M{_points(tail)} C{_points(*controls, neck)}", f"M{head}Z", points.astype(complex)


def _captions(curves: list[Points], nodes: Points) -> list[complex]:
    """Put each caption on its own curve, where it is clearest of other curves, captions, circles and arrowheads."""
    heads, clearances = np.array([curve[-1] for curve in curves]), []
    for number, curve in enumerate(curves):
        others = np.concatenate([heads, *(other[::2] for other in curves[:number] + curves[number + 1 :])])
        nearest = np.minimum(_distances(curve, others), _distances(curve, nodes) - NODE_RADIUS)
        clearances.append(nearest - CAPTION_RADIUS)
    captions: dict[int, complex] = {}
    # Captions with the fewest clear positions are placed first.
    for number in np.argsort([(clearance > 0).sum() for clearance in clearances], kind="stable").tolist():
        apart = _distances(curves[number], np.array(list(captions.values()))) - 2 * CAPTION_RADIUS
        # To cover another caption is worse than to touch another curve.
        clearance = np.minimum(np.minimum(clearances[number], 4 * apart), _ENOUGH_CLEARANCE)
        captions[number] = complex(curves[number][np.argmax(clearance - abs(_SHARES - 0.5))])
    return [captions[number] for number in range(len(curves))]


def _distances(points: Points, others: Points) -> Floats:
    """Give each point's distance to the nearest of the others."""
    distances: Floats = np.abs(points[:, None] - others).min(axis=1, initial=np.inf)
    return distances


def _direction(vector: complex) -> complex:
    return vector / abs(vector)


def _points(*points: complex) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)
