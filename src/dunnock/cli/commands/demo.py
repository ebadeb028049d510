import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options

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
    """See it all work on synthetic birds: train, analyse, compare with the truth, report. Downloads nothing.

    \b
    Example:
      dunnock demo
    """
    from dunnock.cli.demo import fresh_folder, run_demo
    from dunnock.cli.output import emit

    folder = fresh_folder(output)
    log.info("Working in %s", folder)
    scores = run_demo(folder, seed=seed)
    log.info("\nSyllables in the synthetic soundscape, against the truth:")
    emit(scores.round(3), None)
    log.info("\nPicture: %s\nReport:  %s", folder / "soundscape.png", folder / "results" / "report.html")
    log.info("Next, check the detections by ear: dunnock review %s", folder / "results")
