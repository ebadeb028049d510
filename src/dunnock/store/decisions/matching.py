"""Finding the detection that each decision is about."""

import os

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Ints, ragged_ranges
from dunnock.store.decisions.history import SEEN_COLUMNS, is_stretch, is_window


def match_decisions(table: pd.DataFrame, decisions: pd.DataFrame) -> Ints:
    """Give the position of each row's decision, or −1, for a table with absolute `file` and BOX_COLUMNS.

    A decision goes to the row whose `id` it names. One that was made on another model's detection goes by overlap.
    """
    matched = np.full(len(table), -1)
    if table.empty or decisions.empty:
        return matched
    files = pd.Index(decisions["file"].unique())
    which, names = pd.factorize(table["file"])
    codes = files.get_indexer(pd.Index([os.path.realpath(name) for name in names.tolist()]))[which]
    wanted = decisions.assign(file=files.get_indexer(pd.Index(decisions["file"])), position=np.arange(len(decisions)))
    rows = np.flatnonzero(codes >= 0)
    offered = table.iloc[rows].filter([*BOX_COLUMNS, "label", "id"]).assign(file=codes[rows], row=rows)
    if "id" in table:
        named = wanted[["file", "detection", "position"]]
        same = offered.merge(named, left_on=["file", "id"], right_on=["file", "detection"]).drop_duplicates("position")
        matched[same["row"]] = same["position"]
    # That a bird is somewhere in a stretch says nothing of any one detection.
    is_left = ~wanted["position"].isin(matched[rows]) & ~is_stretch(wanted)
    carried, positions = _by_overlap(offered[matched[rows] < 0], wanted[is_left])
    matched[carried] = positions
    return matched


def _by_overlap(table: pd.DataFrame, decisions: pd.DataFrame) -> tuple[Ints, Ints]:
    """Pair each decision's `position` with the `row` that fits it best. `file` is a number in both tables.

    Two boxes must share half of their joint time and half of the narrower band. Among rows with the same box, the one
    with the proposed label wins. A decision on a window without a band goes only to a row with that label.
    """
    boxes = table[BOX_COLUMNS].to_numpy(np.float64)
    # Complex numbers sort by their real part first: by recording, then by time.
    places = table["file"].to_numpy() + 1j * boxes[:, 0]
    rows = np.argsort(places, kind="stable")
    places = places[rows]

    # Each decision is sought twice: by the box that was shown, and by the box as corrected.
    owner = np.tile(np.arange(len(decisions)), 2)
    wanted = np.vstack([decisions[columns].to_numpy(np.float64) for columns in (SEEN_COLUMNS, BOX_COLUMNS)])
    place = decisions["file"].to_numpy()[owner] + 1j * wanted[:, 0]
    reach = 1j * (wanted[:, 1] - wanted[:, 0] + 1e-3)
    first = np.searchsorted(places, place - reach)
    counts = np.searchsorted(places, place + reach) - first
    pair = np.repeat(np.arange(len(wanted)), counts)
    row = rows[ragged_ranges(first, counts)]

    # A box without a band covers every frequency, and an instant gets a little width.
    whole_band, padding = np.array([0, 0, 0, 1e6]), np.array([0, 1e-3, 0, 1])
    a, b = (np.where(np.isnan(side), whole_band, side) + padding for side in (boxes[row], wanted[pair]))
    shared = np.minimum(a[:, 1::2], b[:, 1::2]) - np.maximum(a[:, ::2], b[:, ::2])
    joint = np.maximum(a[:, 1::2], b[:, 1::2]) - np.minimum(a[:, ::2], b[:, ::2])
    fit = shared / joint  # Each has a column for time and one for frequency.
    narrower_hz = np.minimum(a[:, 3] - a[:, 2], b[:, 3] - b[:, 2])
    close = (fit[:, 0] >= 0.5) & (shared[:, 1] >= 0.5 * narrower_hz)
    pairs = pd.DataFrame({"row": row, "decision": owner[pair], "fit": fit.prod(axis=1), "as_proposed": True})
    if "label" in table:
        proposed = decisions["proposed"].to_numpy(object)[owner[pair]]
        pairs["as_proposed"] = table["label"].iloc[row].to_numpy(object) == proposed
        close &= pairs["as_proposed"].to_numpy() | ~is_window(decisions).to_numpy()[owner[pair]]
    best_last = pairs[close].sort_values(["fit", "as_proposed", "decision"], kind="stable")
    best = best_last.drop_duplicates("decision", keep="last").drop_duplicates("row", keep="last")
    return table["row"].to_numpy()[best["row"]], decisions["position"].to_numpy()[best["decision"]]
