import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.errors import UsageError

log = logging.getLogger(__name__)


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder made by `analyze`, `search` or `cluster`.")],
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1. Default: any free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    precision: Annotated[
        float | None,
        typer.Option(help="Serve no page; list each species' precision, and its threshold for this one, such as 0.9."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="With --precision: write `label,threshold` for `analyze`.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Check songs or search hits, or name clusters, in your browser, and learn from the decisions.

    \b
    Examples:
      dunnock review survey/
      dunnock review survey/ --precision 0.9 -o thresholds.csv
    """
    from dunnock.cli.output import deliver
    from dunnock.survey.folder import Survey
    from dunnock.view.review.folder import open_folder
    from dunnock.view.review.precision import survey_precision, thresholds
    from dunnock.view.review.review import Review

    if precision is not None:
        table = survey_precision(Survey(folder), precision)
        if output is not None:
            for label, note in table.loc[table["note"] != "", ["label", "note"]].to_numpy():
                log.warning("%s keeps the model's threshold: %s", label, note)
        deliver(lambda: table if output is None else thresholds(table), output, force)
    if output is not None:
        raise UsageError("--output goes with --precision")
    try:
        from dunnock.view.review.server import ReviewServer
    except ModuleNotFoundError as error:
        raise UsageError(
            f"the review page needs {error.name}: in the Dunnock folder, pip install '.[review]'"
        ) from error

    server = ReviewServer(Review(open_folder(folder)), port)
    log.info("Reviewing at %s\nEvery decision is saved at once. Stop with Ctrl-C.", server.url)
    server.run(browser=browser)
