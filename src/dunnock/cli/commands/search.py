import logging
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options

log = logging.getLogger(__name__)


def search(
    example: Annotated[
        Path,
        typer.Argument(metavar="EXAMPLE", help="A recording of the sound, a folder of them, or a label file."),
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
    low: Annotated[
        float | None,
        typer.Option(min=0, metavar="HZ", help="The bottom of its band. Default: found from the example."),
    ] = None,
    high: Annotated[float | None, typer.Option(min=0, metavar="HZ", help="The top of its band.")] = None,
    row: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use only this row of a label file, counted from 1.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many hits to list.")] = 20,
    per_file: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At most this many from one recording.")
    ] = None,
    channel: options.Channel = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The examples' class. With -o DIR, the default is their name."),
    ] = None,
    label_column: options.LabelColumn = None,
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
      dunnock search mystery.wav recordings/ --start 12 --end 14.5 --low 400 --high 900
      dunnock search mystery.Table.1.selections.txt recordings/ --row 3
      dunnock search a.flac -e b.flac -e c.flac recordings/
      dunnock search examples/ recordings/
      dunnock search frog.wav results/ --label "Hyla arborea" --top 100 -o frogs/
    """
    from dunnock.cli.output import deliver
    from dunnock.discover.search import search as find

    if audio[0].is_file() and audio[-1].is_dir():
        log.warning("%s is searched, not searched for; to make it another example, write -e before it", audio[0])
    examples = [example, *(more or [])]
    boxed = partial(find, examples, audio, start_s=start, end_s=end, low_hz=low, high_hz=high, row=row)
    hits = partial(boxed, top=top, per_file=per_file, channel=channel, label=label, label_column=label_column)
    if output is None or output.is_file() or (output.suffix and not output.is_dir()):
        deliver(hits, output, force)
    table = hits(output=output, overwrite=force)
    log.info("Found %d hits; check them with: dunnock review %s", len(table), output)
    raise typer.Exit(1 if table.attrs["problems"] else 0)
