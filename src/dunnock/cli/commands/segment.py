from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.errors import UsageError


def segment(
    audio: options.Audio,
    method: options.Method = "floor",
    frame: Annotated[int | None, typer.Option(help="Tonal method: 32, 64 or 128 samples at 44.1 kHz.")] = None,
    false_acceptance: Annotated[
        float | None, typer.Option(help="Tonal method: the share of white-noise frames to accept. Default: 0.014.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Tonal method: the sine-distance to accept, such as the paper's 0.24.")
    ] = None,
    channel: options.Channel = None,
    output: options.TableOutput = None,
    force: options.Force = False,
) -> None:
    """Box every syllable in time and frequency. Needs no model.

    \b
    Example:
      dunnock segment dawn.wav -o syllables.csv
    """
    from dunnock.cli.results import deliver
    from dunnock.song import segment as segmenting

    given = {"frame": frame, "false_acceptance": false_acceptance, "threshold": threshold}
    settings = {name: value for name, value in given.items() if value is not None}
    if settings and method != "tonal":
        raise UsageError("--frame, --false-acceptance and --threshold go with --method tonal")
    if threshold is not None and false_acceptance is not None:
        raise UsageError("--false-acceptance sets the threshold, so give either it or --threshold")
    detector = segmenting.get_detector(method, **settings)
    deliver(lambda: segmenting.segment(audio, method=detector, channel=channel), output, force)
