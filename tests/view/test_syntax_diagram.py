from itertools import combinations

import numpy as np
import pandas as pd

from dunnock.song.syntax import END, START
from dunnock.view.syntax.diagram import CAPTION_RADIUS, NODE_RADIUS, lay_out


def test_each_number_lies_on_its_own_arrow_and_touches_no_other_number_or_circle():
    """A zebra finch's motif, which may break off or start again after most syllables."""
    followers = {START: "ifg", "i": "ia", "a": "b", "b": "c.", "c": "d", "d": "ieg.", "e": "iaf.", "f": "iag."}
    followers["g"] = "iefg."
    rows = [(source, END if to == "." else to, 1 / len(each)) for source, each in followers.items() for to in each]
    diagram = lay_out([*followers, END], pd.DataFrame(rows, columns=["from", "to", "probability"]))
    captions, t = [arrow.caption for arrow in diagram.arrows], np.linspace(0, 1, 1000)
    assert min(abs(one - other) for one, other in combinations(captions, 2)) >= 2 * CAPTION_RADIUS
    assert min(abs(at - node) for at in captions for node in diagram.nodes.values()) >= CAPTION_RADIUS + NODE_RADIUS
    for arrow in diagram.arrows:
        a, b, c, d = (complex(*map(float, point.strip("MC").split(","))) for point in arrow.curve.split())
        curve = (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d
        assert abs(curve - arrow.caption).min() < 1
