from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.store.layout import PER_RECORDING


def analyze(
    model: options.ModelFile,
    audio: Annotated[
        list[Path], typer.Argument(metavar="AUDIO...", help="Audio files, folders of them, or an earlier survey.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")],
    threshold: options.Threshold = None,
    thresholds: options.Thresholds = None,
    keep_unknown: Annotated[
        bool | None,
        typer.Option("--keep-unknown/--no-keep-unknown", help="Also list the sounds that got no name, as unknown."),
    ] = None,
    songs: Annotated[bool, typer.Option("--songs", help="Also write songs.csv, with syllables joined.")] = False,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="NAME", help=f"Also write: parquet, {', '.join(PER_RECORDING)}. Repeatable."),
    ] = None,
    channel: options.Channel = None,
    timezone: options.Timezone = None,
    deployments: options.Deployments = None,
    lat: options.Lat = None,
    lon: options.Lon = None,
    week: options.Week = None,
    species: options.Species = None,
    also: options.Also = None,
    quick: options.Quick = None,
    descriptions: Annotated[
        bool | None,
        typer.Option(
            "--descriptions/--no-descriptions", help="Keep the embeddings, for search and other models. Default: yes."
        ),
    ] = None,
    language: options.Language = None,
    forget: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Take this recording or folder out of the survey. Repeatable."),
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Forget the options of earlier runs into DIR.")] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many processes. Default: one for each core.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Give up on a file when one minute of it takes this long.")
    ] = 120.0,
) -> None:
    """Name every syllable in a file, a folder or a whole season.

    Writes DIR/detections.csv, which no review changes, and DIR/files.csv. For the reviewed songs, `summarize` writes
    DIR/summary/records.csv.

    The same command continues a run that was stopped, and takes in new files. With another threshold or format, it
    only rewrites the tables. Options hold until they are changed.

    Given a survey, it scores the embeddings kept there, without the audio, and carries the review over.

    \b
    Examples:
      dunnock analyze birds.dunnock recordings/ -o results
      dunnock analyze birds.dunnock recordings/ -o results --threshold 0.8 --songs --format raven
      dunnock analyze birdnet recordings/ -o results --lat 52.2 --lon 0.1
      dunnock analyze better.dunnock results -o next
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
        lat=lat,
        lon=lon,
        week=week,
        species=species,
        also=also,
        quick=quick,
        descriptions=descriptions,
        language=language,
        forget=forget or (),
        reset=reset,
        workers=workers,
        scheduler=scheduler,
        timeout_s=timeout,
    )
    raise typer.Exit(1 if survey.problems else 0)
