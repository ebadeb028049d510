import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.cli.output import emit

log = logging.getLogger(__name__)


def demo(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Where to work; nothing is replaced. Default: dunnock-demo."
        ),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """See it all work, on invented birds.

    Runs a survey with its review and report, and finds one bird's syntax. Prints each command, and downloads nothing.

    \b
    Example:
      dunnock demo
    """
    from dunnock.cli.demo.run import fresh_folder, run_demo

    folder = fresh_folder(output)
    log.info("Working in %s. The first run takes a few minutes, while Dunnock compiles its loops.", folder)
    scores = run_demo(folder, seed=seed)
    log.info("\nDone. The survey's syllables on the days that nobody reviewed, against the truth:")
    emit(scores.round(3), None)
    log.info("\nOpen these:")
    for name in ("results/report.html", "syntax/syntax.html", "soundscape.png"):
        log.info("  %s", folder / name)
    log.info("Then check songs by ear yourself: dunnock review %s", folder / "results")
