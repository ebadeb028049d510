"""A page with a row of examples for each type that clustering found."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.labels.events import is_target, is_unknown
from dunnock.view.card import SYLLABLE_CONTEXT_S, Card, Window, embed, event_cards, top_frequency
from dunnock.view.html import write_page

CONTACT_SHEET = "contact-sheet.html"
PER_TYPE = 6
MOST_TYPES = 100
PIXELS = (240, 160)


def write_contact_sheet(table: pd.DataFrame, path: Path) -> None:
    """Write the page for a table from `cluster`. Each row runs from the most typical syllable to one of the least.

    The whole sheet has one scale of frequency, and each row one of time.
    """
    labelled = table[~is_unknown(table["label"])].sort_values(["label", "typicality"], ascending=[True, False])
    # Cage noise and lone calls come after the types, and are not counted among them.
    typed = is_target(labelled["label"])
    labelled = pd.concat([labelled[typed], labelled[~typed]])
    top_hz, types = top_frequency(float(labelled["high_hz"].quantile(0.99))), []
    cards: list[Card] = []
    for label, rows in islice(labelled.groupby("label", sort=False), MOST_TYPES):
        places = np.linspace(0, 0.95, PER_TYPE) * len(rows)
        shown = rows.iloc[np.unique(places.astype(int))]
        examples = list(enumerate(shown["typicality"], len(cards)))
        cards += _on_one_scale(event_cards(shown, SYLLABLE_CONTEXT_S), top_hz)
        duration_ms = 1000 * (rows["end_s"] - rows["start_s"]).median()
        types.append({"label": label, "count": len(rows), "duration_ms": duration_ms, "examples": examples})
    found = labelled.loc[typed, "label"].nunique()
    counts = {"syllables": typed.sum(), "recordings": labelled["file"].nunique(), "found": found}
    write_page(path, "contact_sheet.html", title="Syllable types", types=types, cards=embed(cards, PIXELS), **counts)


def _on_one_scale(cards: list[Card], top_hz: float) -> list[Card]:
    length_s = max(card.window.end_s - card.window.start_s for card in cards)
    return [replace(card, window=Window(card.window.start_s, card.window.start_s + length_s, top_hz)) for card in cards]
