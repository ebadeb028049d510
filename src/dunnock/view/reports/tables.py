"""The rows of a report's tables: sites, species, and which species was at which site."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dunnock.survey.folder import Survey
from dunnock.survey.summary.counts import NOT_RECORDED, Counts, states
from dunnock.survey.summary.occupancy import site_positions
from dunnock.taxa.labels import common_name

SITES_ACROSS, _LETTERS_ACROSS = 8, 76
"""As many as fit across A4 beside the species' names."""
MOST_SITES = 200


class Cell(NamedTuple):
    state: str
    songs: int


class Block(NamedTuple):
    """Some of the sites, with a row of cells for each species that was found at any of them."""

    sites: list[dict[Any, Any]]
    rows: dict[str, list[Cell]]


def site_table(survey: Survey, counts: Counts, found: pd.DataFrame) -> pd.DataFrame:
    """`found` is `counts.species()`."""
    sites = counts.files.groupby("site").agg(recordings=("file", "size"), effort_s=("effort_s", "sum"))
    dates = counts.effort.groupby("site")["date"].agg(days="nunique", first_date="min", last_date="max")
    species = found.assign(confirmed=found["confirmed"] > 0).groupby("site")["confirmed"]
    table = sites.join([site_positions(survey), dates, species.agg(species="size", confirmed="sum")])
    table = table.fillna({"days": 0, "species": 0, "confirmed": 0, "first_date": "", "last_date": ""})
    table = table.sort_index(key=_in_counting_order).reset_index()
    return table.assign(number=table.index + 1)


def _in_counting_order(names: pd.Index) -> pd.Index:
    """So that site 2 comes before site 10."""
    return pd.Index([re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold()) for name in names])


def species_table(counts: Counts, found: pd.DataFrame) -> pd.DataFrame:
    """By label: the confirmed first, and then by their songs."""
    table = found.groupby("label").agg(
        songs=("songs", "sum"), confirmed=("confirmed_songs", "sum"), sites=("site", "size")
    )
    sung = counts.by("date").query("songs > 0")
    table = table.join(sung.groupby("label")["date"].agg(days="size", first_date="min", last_date="max"))
    table = table.fillna({"days": 0, "first_date": "", "last_date": ""}).reset_index()
    table = table.assign(unverified=table["confirmed"] == 0, name=table["label"].map(common_name))
    return table.sort_values(["unverified", "songs", "name"], ascending=[True, False, True]).set_index("label")


def presence_blocks(by_site: pd.DataFrame, sites: pd.DataFrame, labels: list[str]) -> list[Block]:
    """`by_site` is `Counts.sites()`, and `sites` the `site_table`."""
    keys = zip(by_site["label"], by_site["site"], strict=True)
    cells = dict(zip(keys, map(Cell, states(by_site), by_site["songs"]), strict=True))
    shown = sites[:MOST_SITES].to_dict("records")
    widths = sorted((max(map(len, re.split(r"[ _/-]", site["site"]))) for site in shown), reverse=True)
    across = max(1, int((np.cumsum(widths[:SITES_ACROSS]) <= _LETTERS_ACROSS).sum()))
    blocks = []
    for places in np.array_split(np.arange(len(shown)), max(1, math.ceil(len(shown) / across))):
        some = [shown[place] for place in places]
        rows = {label: [cells.get((label, site["site"]), Cell(NOT_RECORDED, 0)) for site in some] for label in labels}
        blocks.append(Block(some, {label: row for label, row in rows.items() if any(cell.songs for cell in row)}))
    return blocks
