from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.survey.layout import PER_RECORDING


def analyze(
    model: options.ModelFile,
    audio: options.Audio,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")],
    threshold: Annotated[
        float | None,
        typer.Option(metavar="P", help="The least probability that names a syllable. Default: the model's."),
    ] = None,
    thresholds: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of label,threshold, such as `review` writes.")
    ] = None,
    keep_unknown: Annotated[
        bool, typer.Option("--keep-unknown", help="Also list rejected sounds, as unknown.")
    ] = False,
    songs: Annotated[bool, typer.Option("--songs", help="Also write songs.csv, with syllables joined.")] = False,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="NAME", help=f"Also write: parquet, {', '.join(PER_RECORDING)}. Repeatable."),
    ] = None,
    channel: options.Channel = None,
    timezone: options.Timezone = None,
    deployments: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of folder,site,latitude,longitude,timezone.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="How many processes. Default: one for each core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Give up on a file when one minute of it takes this long.")
    ] = 120.0,
) -> None:
    """Name every syllable in a file, a folder or a whole season.

    Writes DIR/detections.csv and DIR/files.csv. The same command continues a run that was stopped, and takes in new
    files. With another threshold or format, it only rewrites the tables.

    \b
    Examples:
      dunnock analyze birds.dunnock recordings/ -o results
      dunnock analyze birds.dunnock recordings/ -o results --threshold 0.8 --songs --format raven
    """
    from dunnock.survey import run

    survey = run.analyze(
        model,
        audio,
        output,
        threshold=threshold,
        thresholds=thresholds,
        keep_unknown=keep_unknown,
        songs=songs,
        formats=[name.strip() for given in formats or () for name in given.split(",")],
        channel=channel,
        timezone=timezone,
        deployments=deployments,
        workers=workers,
        scheduler=scheduler,
        timeout_s=timeout,
    )
    raise typer.Exit(1 if survey.problems else 0)
