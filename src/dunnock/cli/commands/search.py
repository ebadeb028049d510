import logging
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options

log = logging.getLogger(__name__)


def search(
    example: Annotated[
        Path, typer.Argument(metavar="EXAMPLE", help="A recording of the sound to look for, or a folder of examples.")
    ],
    audio: Annotated[
        list[Path], typer.Argument(metavar="AUDIO...|SURVEY", help="Audio files or folders, or a survey's folder.")
    ],
    more: Annotated[
        list[Path] | None, typer.Option("--example", "-e", metavar="EXAMPLE", help="Another example. Repeatable.")
    ] = None,
    start: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Where the sound begins in EXAMPLE, in seconds.")
    ] = 0.0,
    end: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Where it ends. Default: with the recording.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many hits to list.")] = 20,
    per_file: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At most this many from one recording.")
    ] = None,
    channel: options.Channel = None,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The examples' class. Default: with -o DIR, EXAMPLE's name.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE|DIR", help="A table, or, without a suffix, a folder to open in review."
        ),
    ] = None,
    force: options.Force = False,
) -> None:
    """Rank the sounds most like one or more examples. Needs no training.

    \b
    Examples:
      dunnock search mystery.wav recordings/ --start 12 --end 14.5
      dunnock search a.flac -e b.flac -e c.flac recordings/
      dunnock search examples/ recordings/
      dunnock search frog.wav results/ --label "Hyla arborea" --top 100 -o frogs/
    """
    from dunnock.cli.output import deliver
    from dunnock.discover.search import search as find

    if audio[0].is_file() and audio[-1].is_dir():
        log.warning("%s is searched, not searched for; to make it another example, write -e before it", audio[0])
    examples = [example, *(more or [])]
    hits = partial(find, examples, audio, start_s=start, end_s=end, top=top, per_file=per_file, channel=channel)
    if output is None or output.is_file() or (output.suffix and not output.is_dir()):
        deliver(partial(hits, label=label), output, force)
    table = hits(label=label, output=output, overwrite=force)
    log.info("Found %d hits; check them with: dunnock review %s", len(table), output)
    raise typer.Exit(1 if table.attrs["problems"] else 0)
