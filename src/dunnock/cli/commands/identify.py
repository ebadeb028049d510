from typing import Annotated

import typer

from dunnock.cli import options


def identify(
    model: options.ModelFile,
    audio: options.Audio,
    top: Annotated[int, typer.Option(min=1, help="How many classes to list for each recording.")] = 1,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Say `unknown` below this probability. Default: the model's.")
    ] = None,
    channel: options.Channel = None,
    output: options.TableOutput = None,
    force: options.Force = False,
) -> None:
    """Name the bird in each recording.

    \b
    Example:
      dunnock identify birds.dunnock garden.wav --top 3
    """
    from dunnock.cli.results import deliver
    from dunnock.model.model import load_model

    deliver(lambda: load_model(model).identify(audio, top=top, threshold=threshold, channel=channel), output, force)
