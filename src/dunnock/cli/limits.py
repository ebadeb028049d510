"""The options that limit a ready-made model's species."""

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
    typer.Option(metavar="FILE", help="Name only these species: one name on each line, scientific or common."),
]
