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
    apply: Annotated[bool, typer.Option("--apply", help="Rescore the same survey with the new model.")] = False,
    revert: Annotated[bool, typer.Option("--revert", help="Go back to the model before the last --apply.")] = False,
) -> None:
    """Retrain a survey's model on the decisions of its review. Needs no training data.

    \b
    Examples:
      dunnock learn results/ --apply
      dunnock learn results/ -o better.dunnock
    """
    from dunnock.review.learning.run import learn_and_apply

    path, _, is_complete = learn_and_apply(folder, output, apply, revert, lambda step, done: log.info("%s", step))
    if revert:
        log.info("The survey is back to %s", path)
    elif apply:
        log.info("Saved %s, which is now at work in the survey; --revert goes back", path)
    else:
        log.info("Saved %s; with --apply, the survey would use it", path)
    raise typer.Exit(0 if is_complete else 1)
