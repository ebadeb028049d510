from typing import Annotated

import typer

from dunnock.cli import options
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
    lat: options.Lat = None,
    lon: options.Lon = None,
    week: options.Week = None,
    species: options.Species = None,
    also: options.Also = None,
    quick: options.Quick = None,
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
