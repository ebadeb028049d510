"""An evaluation on a terminal."""

import re

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dunnock.evaluation.result import Evaluation
from dunnock.view.evaluation_selection import confusion_matrices
from dunnock.view.evaluation_tables import Sheet, sheets

MOST_CONFUSIONS = 10


def show_evaluation(result: Evaluation, console: Console) -> None:
    confusions = [_confusion(*matrix, console.width) for matrix in confusion_matrices(result)]
    for sheet in [*filter(None, confusions), *sheets(result)]:
        console.print(_plain(sheet.title), style="bold")
        if sheet.caption:
            console.print(_plain(sheet.caption), style="dim")
        console.print(_table(sheet))
        console.print()
    for note in result.notes:
        console.print(_plain(note))


def _plain(text: str) -> Text:
    """Neither markup nor escape codes, whatever a label holds."""
    return Text("".join(letter if letter.isprintable() else " " for letter in text))


def _table(sheet: Sheet) -> Table:
    padding = (0, 1, 0, 0) if len(sheet.header) <= 8 else 0
    table = Table(box=box.SIMPLE_HEAD if not sheet.totals else box.HORIZONTALS, show_edge=False, padding=padding)
    for number, name in enumerate(sheet.header):
        # A long recipe name breaks at its hyphens when there are several.
        heading = Text(name if len(sheet.header) <= 4 else re.sub(r"(?<=\w)-", "-\n", name))
        table.add_column(heading, justify="right" if number else "left", overflow="fold", no_wrap=number > 0)
    for row in sheet.rows:
        table.add_row(*map(_plain, row))
    table.add_section()
    for row in sheet.totals:
        table.add_row(*map(_plain, row), style="bold")
    return table


def _confusion(recipe: str, level: str, counts: pd.DataFrame, width: int) -> Sheet | None:
    """The matrix if it fits the screen, and otherwise its largest mistakes."""
    title, values = f"Confusion of {level}s, {recipe}", counts.to_numpy()
    numbers = [str(number + 1) for number in range(counts.shape[1])]
    names = [f"{number:>2} {name}" for number, name in zip(numbers, counts.columns, strict=True)]
    needed = max(map(len, names)) + sum(2 + len(str(max(most, len(names)))) for most in values.max(axis=0))
    if needed <= width:
        rows = [[name, *(str(count or "·") for count in row)] for name, row in zip(names, values, strict=False)]
        others = "".join(f" Column {name.strip()}." for name in names[len(rows) :])
        return Sheet(title, f"True classes down, guesses across.{others}", ["", *numbers], rows)
    wrong = np.where(np.eye(*values.shape, dtype=bool), 0, values)
    largest = np.argsort(-wrong, axis=None, kind="stable")[: min(MOST_CONFUSIONS, np.count_nonzero(wrong))]
    rows = [
        [f"{counts.index[row]} → {counts.columns[column]}", f"{wrong[row, column]:,}", f"{values[row].sum():,}"]
        for row, column in zip(*np.unravel_index(largest, wrong.shape), strict=True)
    ]
    caption = "The commonest mistakes. The whole matrix needs a wider screen, or --report."
    return Sheet(title, caption, ["True → guess", "Count", "Of"], rows) if rows else None
