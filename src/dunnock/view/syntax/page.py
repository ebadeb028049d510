"""The syntax page: for each bird or day, the transition diagram, the matrix, and bouts lined up as coloured rows."""

import os
import re
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dunnock.song.syntax import END, START, Syntax
from dunnock.view.colours import INK, PALETTE
from dunnock.view.html import write_page
from dunnock.view.syntax.diagram import CAPTION_RADIUS, NODE_RADIUS, RAREST_SHOWN, lay_out, sung_order

DIAGRAMS = "diagrams/[0-9][0-9]-*.svg"
MOST_PARTS = 30
MOST_TYPES = 30
MOST_BOUTS = 50
_MOST_BEFORE, _MOST_AFTER = 12, 48  # syllables of a bout, on each side of the one that it is lined up on
_LONGEST_MARK = 3


class Look(NamedTuple):
    """A type's colour, and the few letters that stand for it, since colour alone cannot be told apart in print."""

    mark: str
    fill: str
    ink: str


def write_syntax_page(found: Syntax, path: Path) -> None:
    """Write the page, and beside it a folder with each diagram as SVG, in place of any earlier ones."""
    summary = found.summary.to_dict("records")
    looks = _looks(sorted(set(found.types["label"])))
    parts = [_part(found, {name: row[name] for name in found.by}) for row in summary[:MOST_PARTS]]
    ends = {START: "start", END: "end"}
    drawing = {"looks": looks, "ends": ends, "node_radius": NODE_RADIUS, "caption_radius": CAPTION_RADIUS}
    for old in path.parent.glob(DIAGRAMS):
        old.unlink()
    for number, part in enumerate(parts, 1):
        name = "-".join(re.findall(r"\w+", part["name"]))[:50] or "transitions"
        part["file"] = f"diagrams/{number:02}-{name}.svg"
        write_page(path.parent / part["file"], "diagram.svg", part=part, **drawing)
    write_page(
        path,
        "syntax.html",
        title="Song syntax",
        found=found,
        summary=summary,
        parts=parts,
        rarest=RAREST_SHOWN,
        **drawing,
    )


def _looks(labels: Sequence[str]) -> dict[str, Look]:
    """Give each label a colour and a short mark. Long labels lose their common prefix, or else are numbered."""
    colours = np.array([list(bytes.fromhex(colour[1:])) for colour in PALETTE])
    # When the palette runs out, paler and darker shades of it follow.
    shades = np.vstack([colours, 0.65 * 255 + 0.35 * colours, 0.5 * colours]).round().astype(np.uint8)
    shared = len(os.path.commonprefix(list(labels)))  # noqa: RUF071
    choices = (labels, [label[shared:] for label in labels])
    numbers = [str(number + 1) for number in range(len(labels))]
    marks = next((each for each in choices if all(0 < len(mark) <= _LONGEST_MARK for mark in each)), numbers)
    return {
        label: Look(mark, f"#{shade.tobytes().hex()}", INK if shade @ [0.3, 0.6, 0.1] > 0.55 * 255 else "#fff")
        for label, mark, shade in zip(labels, marks, cycle(shades), strict=False)
    }


def _part(found: Syntax, names: dict[str, Any]) -> dict[str, Any]:
    """Collect what the page shows of one bird or day."""
    tables = (found.types, found.transitions, found.syllables)
    types, transitions, sung = (table[(table[found.by] == list(names.values())).all(axis=1)] for table in tables)
    commonest = types.nlargest(MOST_TYPES, "count").set_index("label")
    order = sung_order(transitions[transitions["to"].isin(commonest.index)], START)
    commonest = commonest.loc[order]
    # The first type that is seldom repeated opens the motif, after any introductory notes.
    anchor = next(iter(commonest.index[commonest["mean_repeats"] < 1.5]), order[0])
    return {
        "name": ", ".join(value or f"no {name}" for name, value in names.items()),
        "order": order,
        "hidden_types": len(types) - len(order),
        "types": commonest.reset_index().to_dict("records"),
        "diagram": lay_out([START, *order, END], transitions),
        "matrix": transitions.set_index(["from", "to"]).to_dict("index"),
        "anchor": anchor,
        "bouts": sung["bout"].nunique(),
        **_lined_up(sung, anchor),
    }


def _lined_up(sung: pd.DataFrame, anchor: str) -> dict[str, Any]:
    """Sample bouts evenly, align them on their first `anchor`, and sort them so that similar ones are together."""
    numbers = sung["bout"].unique()
    chosen = numbers[np.linspace(0, len(numbers) - 1, min(MOST_BOUTS, len(numbers))).round().astype(int)]
    halves = []
    for _, rows in sung[sung["bout"].isin(chosen)].groupby("bout"):
        labels = list(rows["label"])
        place = labels.index(anchor) if anchor in labels else len(labels)
        where = f"{Path(rows['file'].iloc[0]).name} at {rows['start_s'].iloc[0]:.2f} s"
        halves.append((labels[place:], labels[:place], where))
    left = min(_MOST_BEFORE, max(len(before) for _, before, _ in halves))
    right = min(_MOST_AFTER, max(len(after) for after, _, _ in halves))
    lines = [
        {
            "labels": before[max(0, len(before) - left) :] + after[:right],
            "indent": max(0, left - len(before)),
            "cut_before": len(before) > left,
            "cut_after": len(after) > right,
            "where": where,
        }
        for after, before, where in sorted(halves, reverse=True)
    ]
    return {"lines": lines, "columns": left + right}
