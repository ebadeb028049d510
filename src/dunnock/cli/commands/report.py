import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.cli.commands.summarize import Blur, Nights, NoPositions

log = logging.getLogger(__name__)


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder made by `analyze`.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: DIR/report.html.")
    ] = None,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The report's heading. Default: it names the folder.")
    ] = None,
    nights: Nights = False,
    blur: Blur = None,
    no_positions: NoPositions = False,
    charts: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save each species' activity charts, with their numbers.")
    ] = None,
    language: options.Language = None,
    force: options.Force = False,
) -> None:
    """Write which species were at which site, with activity and playable songs, as one HTML file.

    A song whose excerpt may hold speech is skipped, and the next one is taken.

    \b
    Examples:
      dunnock report results
      dunnock report results --nights --blur 10 --charts charts
    """
    from dunnock.view.reports import survey

    path = survey.report(
        folder,
        output,
        title=title,
        nights=nights,
        blur_km=blur,
        positions=not no_positions,
        charts=charts,
        language=language,
        overwrite=force,
    )
    log.info("Saved %s", path)
    raise typer.Exit(1 if survey.unreadable_cards(path) else 0)
