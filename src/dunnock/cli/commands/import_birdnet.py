import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options

log = logging.getLogger(__name__)


def import_birdnet(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="A table of results, or a folder of them.")],
    audio: options.Audio,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the survey.")],
    threshold: Annotated[float | None, typer.Option(metavar="P", help="Leave out rows below this confidence.")] = None,
    thresholds: options.Thresholds = None,
    timezone: options.Timezone = None,
    deployments: options.Deployments = None,
    all_analysed: Annotated[
        bool | None,
        typer.Option(
            "--all-analysed/--not-all-analysed",
            help="Count recordings that no table names as analysed. Default: as the tables show.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Make a survey of results from BirdNET-Analyzer, BirdNET-Go, BirdNET-Pi or Chirpity.

    \b
    Example:
      dunnock import-birdnet birdnet-output/ recordings/ -o results
    """
    from dunnock.survey.importing import birdnet as birdnet_results

    survey = birdnet_results.import_birdnet(
        results,
        audio,
        output,
        threshold=threshold,
        thresholds=thresholds,
        timezone=timezone,
        deployments=deployments,
        all_analysed=all_analysed,
    )
    log.info("Wrote a survey of %d recording(s) to %s", len(survey.files), output)
    raise typer.Exit(1 if survey.problems else 0)
