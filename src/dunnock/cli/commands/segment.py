from typing import Annotated, Any

import typer

from dunnock.cli import options
from dunnock.cli.output import deliver


def segment(
    audio: options.Audio,
    method: options.Method = "floor",
    frame: Annotated[
        int | None, typer.Option(metavar="SAMPLES", help="Tonal method: 32, 64 or 128 samples at 44.1 kHz.")
    ] = None,
    false_acceptance: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Tonal method: the share of white-noise frames to accept. Default: 0.014."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="DISTANCE", help="Tonal method: the sine-distance to accept, such as the paper's 0.24."),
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
    from dunnock.song.segment import segment as find_boxes

    tonal: dict[str, Any] = {"frame": frame, "false_acceptance": false_acceptance, "threshold": threshold}
    deliver(lambda: find_boxes(audio, method=method, channel=channel, **tonal), output, force)
