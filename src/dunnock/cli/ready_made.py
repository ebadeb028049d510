"""The options of a ready-made model."""

from pathlib import Path
from typing import Annotated

import typer

Lat = Annotated[
    float | None,
    typer.Option(metavar="DEGREES", help="With --lon: name only the species likely there. Default: the recording's."),
]
Lon = Annotated[float | None, typer.Option(metavar="DEGREES", help="The longitude; west is negative.")]
Week = Annotated[
    int | None, typer.Option(metavar="1-48", help="The week, with four in each month. Default: the recording's.")
]
Species = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Name only these species: a scientific name, common name or code on each line."),
]
Also = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Species to keep beside the likely ones, one on each line.")
]
Quick = Annotated[
    bool | None,
    typer.Option("--quick/--no-quick", help="One look at each window, not two: faster, but finds less."),
]
