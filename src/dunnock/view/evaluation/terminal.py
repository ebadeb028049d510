"""An evaluation on a terminal."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dunnock.evaluation.result import Evaluation
from dunnock.taxa.labels import common_name
from dunnock.view.evaluation.rows import confusion_matrices, printable, recipe_name
from dunnock.view.evaluation.tables import TextTable, commonest_mistakes, text_tables


def show_evaluation(result: Evaluation, console: Console) -> None:
    confusions = [_confusion(*matrix, console.width) for matrix in confusion_matrices(result)]
    for cells in [*filter(None, confusions), *text_tables(result)]:
        console.print(_plain(cells.title), style="bold")
        if cells.caption:
            console.print(_plain(cells.caption), style="dim")
        for table in _fitted(cells, console.width):
            console.print(table)
            console.print()
    for note in result.notes:
        console.print(_plain(note))


def _plain(text: str) -> Text:
    """Make text that is shown as it is, even if a label holds markup or escape codes."""
    return Text(printable(text))


def _fitted(cells: TextTable, screen_width: int) -> Iterator[Table]:
    """Split a table into as many as it takes to show every figure whole on the screen."""
    # A long recipe name breaks at its hyphens and its space when there are several.
    header = [
        name if len(cells.header) <= 4 else re.sub(r"(?<=\w)(-)| (?=recipe)", r"\1\n", name) for name in cells.header
    ]
    widths = [_width(column) for column in zip(header, *cells.rows, *cells.totals, strict=True)]
    first_width = min(widths[0], max(screen_width // 3, screen_width - sum(widths[1:])))
    pages: list[list[int]] = [[]]
    for column in range(1, len(header)):
        if pages[-1] and first_width + sum(widths[shown] for shown in [*pages[-1], column]) > screen_width:
            pages.append([])
        pages[-1].append(column)
    for columns in pages:
        table = Table(box=box.HORIZONTALS if cells.totals else box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        table.add_column(Text(header[0]), overflow="fold")
        for column in columns:
            table.add_column(Text(header[column]), justify="right", no_wrap=True)
        for rows, style in ((cells.rows, ""), (cells.totals, "bold")):
            for row in rows:
                table.add_row(*(_plain(row[column]) for column in [0, *columns]), style=style)
            table.add_section()
        yield table


def _width(column: Iterable[str]) -> int:
    """Measure a column, with the gap to the next one."""
    return 2 + max(cell_len(line) for text in column for line in text.split("\n"))


def _confusion(recipe: str, level: str, counts: pd.DataFrame, width: int) -> TextTable | None:
    """Tabulate the matrix if it fits the screen, and otherwise its largest mistakes."""
    title, values = f"Confusion of {level}s, {recipe_name(recipe)}", counts.to_numpy()
    numbers = [str(number + 1) for number in range(counts.shape[1])]
    names = [f"{number:>2} {common_name(name)}" for number, name in zip(numbers, counts.columns, strict=True)]
    column_widths = [2 + len(str(max(most, len(names)))) for most in values.max(axis=0)]
    if _width(names) + sum(column_widths) <= width:
        rows = [[name, *(str(count or "·") for count in row)] for name, row in zip(names, values, strict=False)]
        others = "".join(f" Column {name.strip()}." for name in names[len(rows) :])
        return TextTable(title, f"True classes down, worst first; predictions across.{others}", ["", *numbers], rows)
    largest = commonest_mistakes(recipe, level, counts)
    return largest and largest._replace(caption="The whole matrix needs a wider screen, or --plots.")
