import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options

log = logging.getLogger(__name__)

Nights = Annotated[
    bool, typer.Option("--nights", help="Let days run from noon to noon, and count only from sunset to sunrise.")
]
Blur = Annotated[
    float | None, typer.Option(metavar="KM", help="Give each position as the middle of a square this wide.")
]
NoPositions = Annotated[bool, typer.Option("--no-positions", help="Leave the sites' positions out.")]


def summarize(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `dunnock analyze` wrote.")],
    gap: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="A longer pause starts a new song. Default: 1.")
    ] = None,
    occasion: Annotated[
        int | None,
        typer.Option(min=1, metavar="DAYS", help="Also write occupancy matrices, with this many days in a column."),
    ] = None,
    confirmed: Annotated[
        bool, typer.Option("--confirmed", help="In the list and the matrices, count only what a reviewer confirmed.")
    ] = False,
    nights: Nights = False,
    raven: Annotated[bool, typer.Option("--raven", help="Also write every song in one Raven table.")] = False,
    darwin_core: Annotated[
        bool, typer.Option("--darwin-core", help="Also write the confirmed songs as a Darwin Core Archive, for GBIF.")
    ] = False,
    blur: Blur = None,
    no_positions: NoPositions = False,
    language: options.Language = None,
) -> None:
    """List each site's species, and count songs by site, day and hour, with the effort.

    The tables go into DIR/summary, where records.csv has every song. Run it again after a review.

    \b
    Examples:
      dunnock summarize results
      dunnock summarize results --occasion 7 --confirmed
      dunnock summarize results --darwin-core --blur 10
    """
    from dunnock.cli.output import emit
    from dunnock.cli.terminal import site_lists
    from dunnock.survey.summary import summarize

    summary = summarize(
        folder,
        gap_s=gap,
        occasion=occasion,
        confirmed=confirmed,
        nights=nights,
        raven=raven,
        darwin_core=darwin_core,
        blur_km=blur,
        positions=not no_positions,
        language=language,
    )
    summary.save()
    log.info("Wrote the summaries to %s; records.csv has every song, after review", folder / "summary")
    if sys.stdout.isatty():
        print(site_lists(summary.species_list(), summary.files.groupby("site")["effort_s"].sum()))
    else:
        emit(summary.species_list(), None)
