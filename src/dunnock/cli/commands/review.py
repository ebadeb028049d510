import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.errors import UsageError
from dunnock.files import check_writable

log = logging.getLogger(__name__)


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder made by `analyze`, `search` or `cluster`.")],
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1. Default: any free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Sign your decisions with this name.")] = "",
    language: options.Language = None,
    precision: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Serve no page; list each species' precision, recall, and threshold for a precision such as 0.9.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="With --precision: write `label,threshold` for `analyze`."),
    ] = None,
    force: options.Force = False,
) -> None:
    """Check songs or search hits, or name clusters, in your browser, and learn from the decisions.

    \b
    Examples:
      dunnock review survey/ --reviewer NAME
      dunnock review survey/ --precision 0.9 -o thresholds.csv
    """
    from dunnock.backbones.languages import names_in_language

    if precision is None and output is not None:
        raise UsageError("--output goes with --precision")
    with names_in_language(language):
        if precision is None:
            _serve(folder, port, browser, reviewer)
        else:
            _list_precision(folder, precision, output, force)


def _list_precision(folder: Path, wanted: float, output: Path | None, force: bool) -> None:
    from dunnock.cli.output import emit
    from dunnock.review.precision import in_brief, thresholds
    from dunnock.review.recall import survey_estimates
    from dunnock.survey.folder import Survey
    from dunnock.taxa.labels import common_name

    if output is not None:
        check_writable(output, overwrite=force)
    table = survey_estimates(Survey(folder), wanted)
    if output is None and not sys.stdout.isatty():
        emit(table, None)
        return
    for note, labels in table[table["note"] != ""].groupby("note")["label"]:
        log.warning("The model's threshold stays (%s) for: %s", note, ", ".join(sorted(map(common_name, labels))))
    emit(in_brief(table) if output is None else thresholds(table), output)


def _serve(folder: Path, port: int, browser: bool, reviewer: str) -> None:
    from dunnock.review.folder import open_folder
    from dunnock.review.review import Review

    try:
        from dunnock.view.review.server import ReviewServer
    except ModuleNotFoundError as error:
        raise UsageError(
            f"the review page needs {error.name}: in the Dunnock folder, pip install '.[review]'"
        ) from error

    review = Review(open_folder(folder), reviewer)
    server = ReviewServer(review, port)
    log.info("Reviewing at %s\nEvery decision is saved at once. Stop with Ctrl-C.", server.url)
    server.run(browser=browser)
    if review.folder.survey:
        from dunnock.survey.switching import seek_confirmed

        seek_confirmed(review.folder.survey.folder)
        log.info("`dunnock summarize` applies the review in summary/records.csv; detections.csv stays as it was")
