"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from dunnock.backbones import READY_MADE
from dunnock.errors import UsageError
from dunnock.training.recipes import RECIPES

Audio = Annotated[list[Path], typer.Argument(metavar="AUDIO...", help="Audio files, or folders of them.")]
Data = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA...",
        help="A folder per class, a manifest, audio with annotations beside it, or a reviewed survey.",
    ),
]
ModelFile = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help=f"A model file made by `dunnock train`, or a ready-made model: {' or '.join(READY_MADE)}."
    ),
]
TableOutput = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the table here, not to the screen.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
Channel = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Use only this channel, counted from 1. Default: all, or one that a label states."
    ),
]
LabelColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column or tier that holds the labels, if it is unclear.")
]
FullyAnnotated = Annotated[
    bool, typer.Option("--fully-annotated", help="Every target sound in the annotated files has a label.")
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same data and seed give the same result.")
]
Method = Annotated[str, typer.Option(metavar="floor|energy|tonal", help="How syllables are found.")]
Snr = Annotated[
    list[float] | None,
    typer.Option(metavar="DB...", help="Signal-to-noise ratios for --noise. Default: -10 -5 0 5 10."),
]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="STAGE.NAME=VALUE...",
        help="Change any setting of the recipe, as in detector.threshold=0.24. `dunnock info --recipe R` lists them.",
    ),
]
FeatureWeights = Annotated[
    bool, typer.Option("--feature-weights", help="In the svm recipes, weight the features for each pair of classes.")
]
Language = Annotated[
    str | None, typer.Option(metavar="CODE", help="Show common names in this language, such as de or pt_BR.")
]
Timezone = Annotated[
    str | None, typer.Option(metavar="ZONE", help="The zone of times that name none, such as Europe/London or +02:00.")
]

Threshold = Annotated[
    float | None, typer.Option(metavar="P", help="The least probability that names a syllable. Default: the model's.")
]
Thresholds = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of label,threshold, such as `review` writes.")
]
Deployments = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of folder,site,latitude,longitude,timezone.")
]

# For ready-made models.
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

RECIPE_HELP = f"{', '.join(RECIPES)}. Default: species, or syllables for one bird's syllable types."


def named_settings(given: list[str] | None) -> dict[str, str]:
    """Parse the values of `--set` into a dictionary. A later value replaces an earlier one."""
    if wrong := [word for word in given or () if "=" not in word]:
        raise UsageError(f"expected STAGE.NAME=VALUE after --set, as in detector.threshold=0.24; got {wrong[0]!r}")
    return {
        name.strip().replace("-", "_"): value.strip() for name, value in (word.split("=", 1) for word in given or ())
    }
