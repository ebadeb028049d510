import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.labels.formats import MANIFEST

log = logging.getLogger(__name__)


def fetch(
    species: Annotated[list[str], typer.Argument(metavar="SPECIES...", help="Scientific names, each in quotes.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The training folder to make or add to.")
    ],
    per_species: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Recordings of each species.")] = 20,
    country: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this country, in English. Repeatable.")
    ] = None,
    quality: Annotated[
        str, typer.Option(metavar="A-E|any", help="The worst rating accepted: A (best) to E, or any.")
    ] = "B",
    licence: Annotated[
        list[str] | None,
        typer.Option(
            "--licence",
            "--license",
            metavar="NAME",
            help="Only this licence, such as BY-SA, BY-NC-SA or CC0. Repeatable.",
        ),
    ] = None,
    sound: Annotated[
        str | None, typer.Option(metavar="KIND", help='Only this kind of sound, such as song or "flight call".')
    ] = None,
    max_length: Annotated[
        int, typer.Option(min=1, metavar="SECONDS", help="The longest recording accepted, in seconds.")
    ] = 120,
) -> None:
    """Build a training folder from xeno-canto. Run it again to resume, or to add species.

    Needs your key, from https://xeno-canto.org/account, in the environment variable XENO_CANTO_API_KEY.

    \b
    Example:
      dunnock fetch "Pica pica" "Corvus corax" --country Germany -o birds
    """
    from dunnock.xeno_canto.fetch import fetch_recordings
    from dunnock.xeno_canto.query import Filters

    filters = Filters(
        countries=country or (),
        quality=None if quality.lower() == "any" else quality.upper(),
        licences=[each.upper().removeprefix("CC-").removeprefix("CC ") for each in licence or ()],
        sound_type=sound,
        max_length_s=max_length,
    )
    problems = fetch_recordings(species, output, per_species=per_species, filters=filters)
    for problem in problems:
        log.error("%s", problem)
    if problems:
        raise typer.Exit(1)
    log.info("Labels, recordists and licences are in %s", output / MANIFEST)
