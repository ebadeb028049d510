from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dunnock.cli import options
from dunnock.errors import UsageError
from dunnock.files import check_writable

if TYPE_CHECKING:
    import pandas as pd


def measure(
    data: Annotated[
        list[Path],
        typer.Argument(metavar="AUDIO...|DATA", help="Audio files or folders, or labelled data as `train` takes it."),
    ],
    method: options.Method = "floor",
    detect: Annotated[bool, typer.Option("--detect", help="Ignore any labels, and find the syllables afresh.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Also give Fagerlund's parameters and the MFCCs.")] = False,
    contours: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write each syllable's frequency contour here.")
    ] = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="Give each type's means, with intervals, and not every syllable.")
    ] = False,
    by: Annotated[
        list[str] | None, typer.Option(metavar="bird|day|COLUMN", help="Summarize each separately. Repeatable.")
    ] = None,
    label_column: options.LabelColumn = None,
    channel: options.Channel = None,
    output: options.TableOutput = None,
    force: options.Force = False,
) -> None:
    """Measure every syllable: duration, gap, frequencies and entropy. Needs no model.

    Your own boundaries and labels are used where there are any; elsewhere syllables are detected.

    \b
    Examples:
      dunnock measure dawn.wav -o measures.csv
      dunnock measure bird7/labels.csv -o measures.csv
      dunnock measure bird7/labels.csv --full --contours contours.csv
      dunnock measure birds/ --summary --by bird -o types.csv
    """
    from dunnock.cli.output import deliver, emit
    from dunnock.song import measure as measuring

    if contours is not None:
        if output is not None and contours.resolve() == output.resolve():
            raise UsageError("--contours and --output name the same file")
        check_writable(contours, overwrite=force)

    def make_table() -> "pd.DataFrame":
        table = measuring.measure(
            data,
            method=method,
            detect=detect,
            full=full,
            contours=bool(contours),
            summary=summary,
            by=by or (),
            label_column=label_column,
            channel=channel,
        )
        if contours is not None:
            emit(measuring.contour_table(table), contours)
            del table["contour"]
        return table

    deliver(make_table, output, force)
