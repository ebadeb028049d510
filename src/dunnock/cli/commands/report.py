import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options

log = logging.getLogger(__name__)


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder made by `analyze`.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: DIR/report.html.")] = None,
    force: options.Force = False,
) -> None:
    """Write a survey's species, activity and playable examples as one HTML file.

    \b
    Example:
      dunnock report results
    """
    from dunnock.view.reports.survey import report as write_report

    log.info("Saved %s", write_report(folder, output, overwrite=force))
