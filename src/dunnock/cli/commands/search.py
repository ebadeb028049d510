from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.errors import UsageError


def search(
    example: Annotated[Path, typer.Argument(metavar="EXAMPLE", help="A recording of the sound to look for.")],
    audio: options.Audio,
    start: Annotated[float, typer.Option(min=0, help="Where the sound begins in EXAMPLE, in seconds.")] = 0.0,
    end: Annotated[float | None, typer.Option(min=0, help="Where it ends. Default: with the recording.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many hits to list.")] = 20,
    per_file: Annotated[int | None, typer.Option(min=1, help="At most this many from one recording.")] = None,
    channel: options.Channel = None,
    output: options.TableOutput = None,
    force: options.Force = False,
) -> None:
    """Rank the sounds most like one example. Needs no training.

    \b
    Example:
      dunnock search mystery.wav recordings/ --start 12 --end 14.5
    """
    from dunnock.cli.results import deliver
    from dunnock.discover.search import search as find

    if not example.is_file():
        raise UsageError(f"{example}: {'a folder; give one recording first' if example.is_dir() else 'no such file'}")
    deliver(
        lambda: find(example, audio, start_s=start, end_s=end, top=top, per_file=per_file, channel=channel),
        output,
        force,
    )
