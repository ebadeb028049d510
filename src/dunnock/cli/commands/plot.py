import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.errors import UsageError
from dunnock.files import check_writable

log = logging.getLogger(__name__)


def plot(
    audio: Annotated[Path, typer.Argument(metavar="AUDIO", help="One recording.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg, .pdf or .jpg. Default: NAME.png, here."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Box and name the sounds with this model.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE|SURVEY", help="Draw the boxes of this label file or survey.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="floor|energy|tonal|none", help="Without a model or labels: how boxes are found.")
    ] = "floor",
    threshold: Annotated[float | None, typer.Option(min=0, max=1, metavar="P", help="Default: the model's.")] = None,
    tonal: Annotated[bool, typer.Option("--tonal", help="Add the sine-distance map and the tonal mask.")] = False,
    start: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="Where to begin, in seconds.")] = 0.0,
    end: Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Where to stop, in seconds.")] = None,
    top_hz: Annotated[
        float | None, typer.Option(metavar="HZ", help="The highest frequency shown. Default: 12000.")
    ] = None,
    channel: options.Channel = None,
    language: options.Language = None,
    force: options.Force = False,
) -> None:
    """Draw a spectrogram with boxes and labels.

    \b
    Example:
      dunnock plot dawn.wav --model birds.dunnock --start 60 --end 75 -o dawn.png
    """
    from dunnock.view.plots.recording import plot as draw
    from dunnock.view.style import check_picture_name, save_figure

    if not audio.is_file():
        raise UsageError(f"{audio}: {'a folder; give one recording' if audio.is_dir() else 'no such file'}")
    output = output or Path(f"{audio.stem}.png")
    check_picture_name(output)
    check_writable(output, overwrite=force)
    drawn = draw(
        audio,
        model=model,
        labels=labels,
        method=method,
        threshold=threshold,
        tonal=tonal,
        start_s=start,
        end_s=end,
        top_hz=top_hz,
        channel=channel,
        language=language,
    )
    save_figure(drawn, output)
    log.info("Saved %s", output)
