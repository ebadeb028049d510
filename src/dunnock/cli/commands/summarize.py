import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def summarize(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `dunnock analyze` wrote.")],
    gap: Annotated[float, typer.Option(metavar="SECONDS", help="A longer pause starts a new song.")] = 1.0,
) -> None:
    """Count songs by species, site, day and hour, with the effort.

    Writes sites.csv, daily.csv, hourly.csv and history.csv, the detection history for occupancy models, into
    DIR/summary, and prints the totals by site. Run it again after a review.

    \b
    Example:
      dunnock summarize results
    """
    from dunnock.cli.output import emit
    from dunnock.survey import summary

    counts = summary.summarize(folder, gap_s=gap)
    counts.save()
    log.info("Wrote the summaries to %s", folder / "summary")
    emit(counts.sites(), None)
