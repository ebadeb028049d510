import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def learn(
    folder: Annotated[
        Path, typer.Argument(metavar="SURVEY|HITS", help="A reviewed survey, or the reviewed hits of a search in one.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="MODEL", help="The new model. Default: model-2.dunnock in the survey."),
    ] = None,
) -> None:
    """Teach a survey's model what was decided in review. Needs no training data.

    \b
    Example:
      dunnock learn results/ -o better.dunnock
      dunnock analyze better.dunnock results/ -o results-2/
    """
    from dunnock.survey.learning.run import learn_from

    path, survey, is_complete = learn_from(folder, output, lambda step, done: log.info("%s", step))
    log.info("Saved %s; use it with: dunnock analyze %s %s -o NEXT", path, path, survey.folder)
    raise typer.Exit(0 if is_complete else 1)
