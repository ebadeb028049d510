from typing import Annotated

import typer

from dunnock.cli import options, ready_made
from dunnock.cli.output import deliver


def identify(
    model: options.ModelFile,
    audio: options.Audio,
    top: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="How many classes to list. Default: the best; with a ready-made model, all it names.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="Say `unknown` below this probability. Default: the model's."),
    ] = None,
    lat: ready_made.Lat = None,
    lon: ready_made.Lon = None,
    week: ready_made.Week = None,
    species: ready_made.Species = None,
    also: ready_made.Also = None,
    quick: ready_made.Quick = None,
    language: options.Language = None,
    channel: options.Channel = None,
    output: options.TableOutput = None,
    force: options.Force = False,
) -> None:
    """Name the birds in each recording.

    \b
    Examples:
      dunnock identify birdnet garden.m4a --lat 52.2 --lon 0.1
      dunnock identify birds.dunnock garden.wav --top 3
    """
    from dunnock.model.loading import load_model

    deliver(
        lambda: load_model(model).identify(
            audio,
            top=top,
            threshold=threshold,
            channel=channel,
            lat=lat,
            lon=lon,
            week=week,
            species=species,
            also=also,
            quick=quick,
            language=language,
        ),
        output,
        force,
    )
