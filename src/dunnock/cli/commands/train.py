import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.files import check_writable

log = logging.getLogger(__name__)


def train(
    data: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    recipe: Annotated[str | None, typer.Option(metavar="NAME", help=options.RECIPE_HELP)] = None,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="Every recording given is an example of this class.")
    ] = None,
    background: Annotated[
        list[Path] | None,
        typer.Option(metavar="AUDIO...", help="Unlabelled sound from your sites, which is mostly not your classes."),
    ] = None,
    fully_annotated: options.FullyAnnotated = False,
    force: options.Force = False,
    label_column: options.LabelColumn = None,
    channel: options.Channel = None,
    quick: options.Quick = None,
    seed: options.Seed = 0,
    set: options.Set = None,
    noise: Annotated[
        str | None, typer.Option(metavar="white|FILE|FOLDER", help="Also train on copies with this noise added.")
    ] = None,
    snr: options.Snr = None,
    feature_weights: options.FeatureWeights = False,
    components: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Components per class in the gmm recipes.")
    ] = None,
) -> None:
    """Train a recogniser on labelled recordings.

    \b
    Examples:
      dunnock train recordings/ -o birds.dunnock
      dunnock train owl/*.wav --label "Strix aluco" -o owl.dunnock --background season/
      dunnock train song.csv --recipe syllables --fully-annotated -o finch.dunnock
      dunnock train birds/ --recipe fagerlund-2007 --set description.representation=mfcc -o paper.dunnock
    """
    from dunnock.training import run as training

    check_writable(output, overwrite=force)
    settings = {"feature_weights": feature_weights, "n_components": components}
    model = training.train(
        data,
        recipe=recipe,
        set=options.named_settings(set),
        label=label,
        background=background or None,
        fully_annotated=fully_annotated,
        noise=noise,
        snr_db=snr,
        label_column=label_column,
        channel=channel,
        quick=quick,
        seed=seed,
        **{name: value for name, value in settings.items() if value},
    )
    model.save(output, overwrite=force)
    log.info("Saved a model of %d classes as %s", len(model.listed_classes), output)
    raise typer.Exit(1 if model.training["unreadable"] else 0)
