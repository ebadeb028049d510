import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options

log = logging.getLogger(__name__)


class Pick(StrEnum):
    best = "best"
    confirmed = "confirmed"
    random = "random"


def clips(
    folder: Annotated[Path, typer.Argument(metavar="SURVEY", help="A folder made by `analyze`.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new or empty folder.")],
    pick: Annotated[Pick, typer.Option(help="Which songs. best: confirmed, then by score.")] = Pick.best,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="Songs of each species at each site, at most.")] = 5,
    context: Annotated[float, typer.Option(metavar="SECONDS", help="Sound to keep on each side of a song.")] = 1.0,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this species; repeat it for several.")
    ] = None,
    site: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this site; repeat it for several.")
    ] = None,
    seed: options.Seed = 0,
    language: options.Language = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the clips written there earlier.")] = False,
) -> None:
    """Write songs of each species at each site as WAV files, at the original quality.

    Each species gets a folder, and DIR/labels.csv traces every clip to its recording. A song whose clip may hold
    speech is skipped, and the next one is taken.

    \b
    Examples:
      dunnock clips results -o evidence
      dunnock clips results -o sample --pick random --count 20 --label "Tawny Owl"
    """
    from dunnock.survey.clips import clips as write_clips

    written = write_clips(
        folder,
        output,
        pick=pick.value,
        count=count,
        context_s=context,
        label=label or (),
        site=site or (),
        seed=seed,
        language=language,
        overwrite=force,
    )
    if len(written):
        log.info("Wrote %d clip(s) of %d species to %s", len(written), written["label"].nunique(), output)
    raise typer.Exit(1 if written.attrs["problems"] else 0)
