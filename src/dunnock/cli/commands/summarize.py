import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options

log = logging.getLogger(__name__)


def summarize(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `dunnock analyze` wrote.")],
    gap: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="A longer pause starts a new song. Default: 1.")
    ] = None,
    occasion: Annotated[
        int | None,
        typer.Option(min=1, metavar="DAYS", help="Also write matrices for occupancy models, with columns this long."),
    ] = None,
    confirmed: Annotated[
        bool, typer.Option("--confirmed", help="In the list and the matrices, count only what a reviewer confirmed.")
    ] = False,
    raven: Annotated[bool, typer.Option("--raven", help="Also write every song in one Raven table.")] = False,
    language: options.Language = None,
) -> None:
    """List each site's species, and count songs by site, day and hour, with the effort.

    The tables go into DIR/summary. Run it again after a review.

    \b
    Examples:
      dunnock summarize results
      dunnock summarize results --occasion 7 --confirmed
    """
    from dunnock.cli.output import emit
    from dunnock.cli.terminal import site_lists
    from dunnock.survey.summary import summarize

    summary = summarize(folder, gap_s=gap, occasion=occasion, confirmed=confirmed, raven=raven, language=language)
    summary.save()
    log.info("Wrote the summaries to %s", folder / "summary")
    if sys.stdout.isatty():
        print(site_lists(summary.species_list(), summary.survey.files.groupby("site")["effort_s"].sum()))
    else:
        emit(summary.species_list(), None)
