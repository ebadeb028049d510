"""Where the transition diagram puts its circles and arrows. Points are complex numbers, in pixels from its centre."""

import cmath
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from dunnock.song.syntax import END

RAREST_SHOWN = 0.05
NODE_RADIUS = 17
_SPACING = 84
_MARGIN = 80
_HEAD = 9
_CLEARANCE = 34


class Arrow(NamedTuple):
    """`curve` and `head` are SVG paths, and `caption` is where its probability is written."""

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
    """The types as a typical bout has them: after each, its commonest follower that is not yet placed."""
    counts = transitions[transitions["to"] != END].sort_values("count", ascending=False, kind="stable")
    order = [start]
    while len(counts):
        onward = counts[counts["from"] == order[-1]]
        order.append((onward if len(onward) else counts)["to"].iloc[0])
        counts = counts[counts["to"] != order[-1]]
    return order[1:]


def lay_out(states: Sequence[str], transitions: pd.DataFrame) -> Diagram:
    """The states clockwise from the top of a ring, so that the usual song runs round it and exceptions cross it."""
    radius = max(110.0, _SPACING * len(states) / cmath.tau)
    nodes = {state: -1j * cmath.rect(radius, cmath.tau * place / len(states)) for place, state in enumerate(states)}
    drawn = transitions[["from", "to"]].isin(states).all(axis=1) & (transitions["probability"] >= RAREST_SHOWN)
    arrows: list[Arrow] = []
    for source, target, probability in transitions.loc[drawn, ["from", "to", "probability"]].to_numpy(object):
        steps = (states.index(target) - states.index(source)) % len(states)
        taken = [*nodes.values(), *(arrow.caption for arrow in arrows)]
        arrows.append(Arrow(source, *_arrow(nodes[source], nodes[target], steps, probability, taken), probability))
    return Diagram(radius + _MARGIN, nodes, arrows)


def _arrow(
    source: complex, target: complex, steps: int, probability: float, taken: list[complex]
) -> tuple[str, str, float, complex]:
    """`steps` is how far round the ring the target lies. The caption keeps away from the places that are `taken`."""
    middle = (source + target) / 2
    if steps == 0:
        pulls = [source + _direction(source) * cmath.rect(68, turn) for turn in (-0.55, 0.55)]
    else:
        # To its left, so that the way back takes another path; and inwards, clear of the circles that it skips.
        bend = -10j * _direction(target - source) - (0.25 * middle if steps > 1 else 0)
        pulls = [source + (target - source) * share + bend for share in (0.42, 0.58)]
    width = 1 + 4 * probability
    heading, size = _direction(target - pulls[1]), _HEAD + width
    tail = source + NODE_RADIUS * _direction(pulls[0] - source)
    tip = target - (NODE_RADIUS + 1) * heading
    neck = tip - size * heading

    def along(t: float) -> complex:
        return (1 - t) ** 3 * tail + 3 * t * (1 - t) * ((1 - t) * pulls[0] + t * pulls[1]) + t**3 * neck

    if steps <= 1:  # A short arrow would be hidden by its own caption.
        caption = along(0.5) + 16 * _direction(middle)
    else:
        places = map(along, (0.15, 0.25, 0.35, 0.5, 0.65))
        caption = max(places, key=lambda place: min(_CLEARANCE, *(abs(place - other) for other in taken)))
    head = _points(tip, neck + 0.45j * size * heading, neck - 0.45j * size * heading)
    return f"M{_points(tail)} C{_points(*pulls, neck)}", f"M{head}Z", width, caption


def _direction(vector: complex) -> complex:
    return vector / abs(vector)


def _points(*points: complex) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)
