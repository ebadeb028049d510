"""The rows of a report's tables: sites, species, and which species was at which site."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dunnock.survey.summary.counts import Counts
from dunnock.survey.summary.evidence import FOUND, NOT_RECORDED
from dunnock.taxa.labels import common_name

SITES_ACROSS, _LETTERS_ACROSS = 6, 76
"""As many as fit across A4 beside the species' names."""
MOST_SITES = 200
_SUMS = ["songs", "confirmed", "wrong", "unexpected"]


class Block(NamedTuple):
    """Some of the sites, with a row of `Counts.evidence` for each of them, by species."""

    sites: list[dict[Any, Any]]
    rows: dict[str, list[dict[Any, Any]]]


def site_table(counts: Counts, positions: pd.DataFrame, evidence: pd.DataFrame) -> pd.DataFrame:
    """Give a numbered row for each site, with its effort and its number of species of each grade."""
    sites = counts.files.groupby("site").agg(recordings=("file", "size"), effort_s=("effort_s", "sum"))
    dates = counts.effort.groupby("site")["date"].agg(days="nunique", first_date="min", last_date="max")
    species = pd.DataFrame({grade: evidence["grade"] == grade for grade in FOUND}).groupby(evidence["site"]).sum()
    table = sites.join([positions, dates, species])
    table = table.fillna({"days": 0, "first_date": "", "last_date": ""} | dict.fromkeys(FOUND, 0))
    table = table.sort_index(key=_in_counting_order).reset_index()
    return table.assign(number=table.index + 1)


def _in_counting_order(names: pd.Index) -> pd.Index:
    """Give keys that put site 2 before site 10, and Île among the names with I."""
    plain = (unicodedata.normalize("NFKD", name.casefold()) for name in names)
    return pd.Index([re.sub(r"\d+", lambda digits: digits[0].zfill(12), name) for name in plain])


def species_table(counts: Counts, evidence: pd.DataFrame) -> pd.DataFrame:
    """Give the totals of each species that was named, with its best `grade`: the surest first, then by their songs."""
    found = evidence[evidence["grade"].isin(FOUND)]
    by_label = found.assign(rank=found["grade"].map(FOUND.index), sites=found["songs"] > 0).groupby("label")
    table = by_label.agg({**dict.fromkeys([*_SUMS, "sites"], "sum"), "best_score": "max", "rank": "min"})
    sung = counts.presence().query("songs > 0")
    table = table.join(sung.groupby("label")["date"].agg(days="nunique", first_date="min", last_date="max"))
    table = table.fillna({"days": 0, "first_date": "", "last_date": ""}).reset_index()
    table = table.assign(grade=[FOUND[rank] for rank in table["rank"]], name=table["label"].map(common_name))
    return table.sort_values(["rank", "songs", "name"], ascending=[True, False, True]).set_index("label")


def absent_table(counts: Counts, evidence: pd.DataFrame) -> pd.DataFrame:
    """Give the species that have no song and that were sought, with the `effort_s` and the `sites` of the search."""
    by_label = evidence.assign(sites=evidence["effort_s"] > 0).groupby("label", as_index=False)
    table = by_label[[*_SUMS, "effort_s", "sites"]].sum()
    is_sought = table["label"].isin(counts.targets) | (table["wrong"] + table["unexpected"] == 0)
    table = table[(table["songs"] == 0) & is_sought]
    return table.assign(name=table["label"].map(common_name)).sort_values("name")


def presence_blocks(evidence: pd.DataFrame, sites: pd.DataFrame, labels: list[str], targets: list[str]) -> list[Block]:
    """Divide the `site_table` into blocks that fit a page. Each has the targets, and the labels that it found."""
    cells = {(cell["label"], cell["site"]): cell for cell in evidence.to_dict("records")}
    shown = sites[:MOST_SITES].to_dict("records")
    widths = sorted((max(map(len, re.split(r"[ _/-]", site["site"]))) for site in shown), reverse=True)
    across = max(1, int((np.cumsum(widths[:SITES_ACROSS]) <= _LETTERS_ACROSS).sum()))
    blocks = []
    for places in np.array_split(np.arange(len(shown)), max(1, math.ceil(len(shown) / across))):
        some = [shown[place] for place in places]
        rows = {
            label: [cells.get((label, site["site"]), {"grade": NOT_RECORDED, "anchor": ""}) for site in some]
            for label in dict.fromkeys([*labels, *targets])
        }
        named = {label for label, row in rows.items() if any(cell["grade"] in FOUND for cell in row)}
        blocks.append(Block(some, {label: row for label, row in rows.items() if label in named or label in targets}))
    return blocks
