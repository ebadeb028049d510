import logging
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from dunnock.cli import options
from dunnock.errors import UsageError
from dunnock.files import check_writable

log = logging.getLogger(__name__)

TableName = StrEnum(
    "TableName",
    "scores summary events confusion curves recordings mistakes background tree frame_roc tonal_rejection tonal_share",
)


def evaluate(
    data: options.Data,
    model: Annotated[
        list[Path] | None,
        typer.Option(
            "--model", metavar="MODEL...", help="Score these model files or ready-made models, and train nothing."
        ),
    ] = None,
    recipe: Annotated[list[str] | None, typer.Option(metavar="R...", help=options.RECIPE_HELP)] = None,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="DATA", help="Train on DATA and score this. Default: cross-validate.")
    ] = None,
    fully_annotated: options.FullyAnnotated = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with the figures and the worst mistakes.")
    ] = None,
    output: options.TableOutput = None,
    force: options.Force = False,
    lat: options.Lat = None,
    lon: options.Lon = None,
    week: options.Week = None,
    species: options.Species = None,
    also: options.Also = None,
    quick: options.Quick = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="P", help="The threshold for --model. Default: its own.")
    ] = None,
    level: Annotated[
        str | None,
        typer.Option(
            metavar="window|recording", help="What a model is scored on. Default: 3 s windows, if labels have times."
        ),
    ] = None,
    precision: Annotated[
        float, typer.Option(metavar="P", help="With --model or timed labels, find thresholds for this precision.")
    ] = 0.9,
    table: Annotated[
        TableName | None, typer.Option(metavar="NAME", help=f"Give only this table: {', '.join(TableName)}.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print every table as JSON.")] = False,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the figures here.")] = None,
    label_column: options.LabelColumn = None,
    channel: options.Channel = None,
    folds: Annotated[
        int | None, typer.Option(metavar="N", help="How many folds, if the data has no fold column. Default: 5.")
    ] = None,
    leave_one_group_out: Annotated[
        bool, typer.Option("--leave-one-group-out", help="Make a fold of each group, in place of any fold column.")
    ] = False,
    background: Annotated[bool, typer.Option(help="Check whether the noise floor alone predicts the class.")] = True,
    seed: options.Seed = 0,
    set: options.Set = None,
    noise: Annotated[
        str | None, typer.Option(metavar="white|FILE|FOLDER", help="Also train and test with this noise added.")
    ] = None,
    snr: options.Snr = None,
    components: Annotated[
        list[int] | None, typer.Option(metavar="N...", help="Components per class to compare in the gmm recipes.")
    ] = None,
    feature_weights: options.FeatureWeights = False,
    tonal: Annotated[bool, typer.Option("--tonal", help="Add the tonal detector's three experiments.")] = False,
) -> None:
    """Score finished models, or recipes, on recordings that they were not trained on.

    \b
    Examples:
      dunnock evaluate test.csv --model birdnet birds.dunnock --lat 52.2 --lon 0.1 --report scores.html
      dunnock evaluate recordings/ --recipe species svm-mixture --report scores.html
      dunnock evaluate train.csv --test test.csv --recipe syllables --fully-annotated
      dunnock evaluate labels.csv --recipe gmm-tonal gmm-mfcc --noise white --snr 10 0 -10 --plots figures/
    """
    if model and table not in (None, "events", "curves", "mistakes"):
        raise UsageError(f"--model gives the tables events, curves and mistakes, and not {table}")
    if json and table:
        raise UsageError("--json gives every table; leave out --table")
    _check_outputs(output, report, plots, force)
    from rich.console import Console

    from dunnock.cli.output import emit, piped_output
    from dunnock.evaluation.run import evaluate_fully
    from dunnock.files import atomic_write
    from dunnock.view.evaluation.terminal import show_evaluation

    settings: dict[str, Any] = {"feature_weights": True} if feature_weights else {}
    result = evaluate_fully(
        data,
        model=model or None,
        test=test or None,
        recipe=recipe or None,
        set=options.named_settings(set),
        fully_annotated=fully_annotated,
        noise=noise,
        snr_db=snr,
        components=components or (),
        precision=precision,
        folds=folds,
        leave_one_group_out=leave_one_group_out,
        background=background,
        tonal=tonal or table in (TableName.frame_roc, TableName.tonal_rejection, TableName.tonal_share),
        level=level,
        threshold=threshold,
        lat=lat,
        lon=lon,
        week=week,
        species=species,
        also=also,
        quick=quick,
        label_column=label_column,
        channel=channel,
        seed=seed,
        **settings,
    )
    if sys.stdout.isatty() and not (json or table or output):
        show_evaluation(result, Console())
    else:
        for note in result.notes:
            log.info("%s", note)
        if not json:
            emit(result.tables[table] if table else result.main_table, output)
        elif output:
            with atomic_write(output) as scratch:
                scratch.write_text(result.to_json(), encoding="utf-8")
        else:
            with piped_output():
                print(result.to_json())
    if report:
        from dunnock.view.evaluation.report import write_evaluation_report

        write_evaluation_report(result, report)
        log.info("Wrote %s", report)
    if plots:
        from dunnock.view.evaluation.figures import save_plots

        log.info("Saved %d figures in %s", len(save_plots(result, plots)), plots)
    raise typer.Exit(1 if result.problems else 0)


def _check_outputs(output: Path | None, report: Path | None, plots: Path | None, force: bool) -> None:
    """Check that the outputs can be written, before the long work begins."""
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"expected a report's name that ends in .html, got {report}")
    given = [path.resolve() for path in (output, report, plots) if path]
    if len({*given}) < len(given):
        raise UsageError("--output, --report and --plots need different names")
    files = [path for path in (output, report) if path]
    if plots:
        from dunnock.view.evaluation.figures import earlier_plots

        files += earlier_plots(plots) or [plots / "precision-recall.png"]
    for path in files:
        check_writable(path, overwrite=force)
