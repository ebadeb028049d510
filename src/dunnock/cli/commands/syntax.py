import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options

log = logging.getLogger(__name__)


def syntax(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...|SURVEY", help="Timed labels as `train` takes them, or a folder from `analyze`."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    gap: Annotated[float, typer.Option(metavar="SECONDS", help="A longer pause ends a bout.")] = 1.0,
    by: Annotated[
        list[str] | None, typer.Option(metavar="bird|day|COLUMN", help="Count each separately. Repeatable.")
    ] = None,
    min_syllables: Annotated[
        int, typer.Option(min=1, metavar="N", help="Leave out shorter bouts; 2 leaves out lone calls.")
    ] = 1,
    label_column: options.LabelColumn = None,
    force: options.Force = False,
) -> None:
    """Count bouts, transitions and repeats, and draw the song's syntax.

    Writes bouts.csv, transitions.csv, types.csv, repeats.csv, summary.csv, syntax.html and diagrams/*.svg, and prints
    the summary.

    \b
    Examples:
      dunnock syntax labels.csv -o syntax --gap 0.2
      dunnock syntax transcript -o syntax --by bird --by day
    """
    from dunnock.cli.output import emit
    from dunnock.view.syntax import run

    found = run.syntax(
        data, output, gap_s=gap, by=by or (), min_syllables=min_syllables, label_column=label_column, overwrite=force
    )
    log.info("Wrote the tables to %s; see them drawn in %s", output, output / run.PAGE)
    emit(found.summary, None)
