"""A page with a row of examples for each type that clustering found."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.labels.events import is_unknown
from dunnock.view.card import SYLLABLE_CONTEXT_S, embedded_cards
from dunnock.view.html import write_page

CONTACT_SHEET = "contact-sheet.html"
PER_TYPE = 6
MOST_TYPES = 100


def write_contact_sheet(table: pd.DataFrame, path: Path) -> None:
    """`table` comes from `cluster`. Each row runs from the most typical syllable to one of the least."""
    heard = table[~is_unknown(table["label"])].sort_values(["label", "typicality"], ascending=[True, False])
    types = []
    for label, rows in islice(heard.groupby("label"), MOST_TYPES):
        places = np.linspace(0, 0.95, PER_TYPE) * len(rows)
        shown = rows.iloc[np.unique(places.astype(int))]
        cards = embedded_cards(shown, context_s=SYLLABLE_CONTEXT_S, pixels=(240, 160))
        examples = list(zip(cards, shown["typicality"], strict=True))
        duration_ms = 1000 * (rows["end_s"] - rows["start_s"]).median()
        types.append({"label": label, "count": len(rows), "duration_ms": duration_ms, "examples": examples})
    counts = {"syllables": len(heard), "recordings": heard["file"].nunique(), "found": heard["label"].nunique()}
    write_page(path, "contact_sheet.html", title="Syllable types", types=types, **counts)
