"""A page with a row of examples for each type that clustering found."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.labels.events import is_unknown
from dunnock.view.page import write_page
from dunnock.view.snippet import SYLLABLE_CONTEXT_S, embedded_snippets

CONTACT_SHEET = "contact-sheet.html"
PER_TYPE = 6
MOST_TYPES = 100


def write_contact_sheet(table: pd.DataFrame, path: Path, *, channel: int | None = None) -> None:
    """`table` comes from `cluster`. Each row runs from the most typical syllable to one of the least."""
    heard = table[~is_unknown(table["label"])].sort_values(["label", "typicality"], ascending=[True, False])
    members = [rows for _, rows in islice(heard.groupby("label"), MOST_TYPES)]
    shown = [rows.iloc[np.unique((np.linspace(0, 0.95, PER_TYPE) * len(rows)).astype(int))] for rows in members]
    snippets = iter(
        embedded_snippets(pd.concat(shown), context_s=SYLLABLE_CONTEXT_S, channel=channel, pixels=(240, 160))
    )
    types = [
        {
            "label": rows["label"].iloc[0],
            "count": len(rows),
            "duration_ms": 1000 * (rows["end_s"] - rows["start_s"]).median(),
            "examples": [(next(snippets), typicality) for typicality in examples["typicality"]],
        }
        for rows, examples in zip(members, shown, strict=True)
    ]
    counts = {"syllables": len(heard), "recordings": heard["file"].nunique(), "found": heard["label"].nunique()}
    write_page(path, "contact_sheet.html", title="Syllable types", types=types, **counts)
