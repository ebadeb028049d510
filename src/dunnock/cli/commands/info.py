import json
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.cli.output import emit
from dunnock.errors import UsageError


def info(
    model: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="A model file, or a ready-made model.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="List the settings of this recipe, in place of a model.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every setting as JSON.")] = False,
    lat: Annotated[
        float | None,
        typer.Option(metavar="DEGREES", help="With --lon: list the species that are likely there."),
    ] = None,
    lon: options.Lon = None,
    week: Annotated[
        int | None, typer.Option(metavar="1-48", help="The week, with four in each month. Default: the whole year.")
    ] = None,
    language: options.Language = None,
) -> None:
    """Show a model's recipe, thresholds, settings and classes, or the species that are likely at a place.

    \b
    Examples:
      dunnock info birds.dunnock
      dunnock info birdnet --lat 52.2 --lon 0.1 --week 18
      dunnock info --recipe fagerlund-2007
    """
    from dunnock.model.loading import load_model
    from dunnock.model.overview import class_table, overview, setting_lines, settings

    if recipe is not None and model is None:
        from dunnock.training.recipes import get_recipe
        from dunnock.training.recipes.changing import recipe_settings

        found = recipe_settings(get_recipe(recipe))
        print(json.dumps(found, indent=2) if as_json else "\n".join(setting_lines(found)))
    elif model is None or recipe is not None:
        raise UsageError("give either a model or --recipe")
    elif (lat, lon, week) != (None, None, None):
        if lat is None or lon is None:
            raise UsageError("give both --lat and --lon")
        emit(load_model(model).likely_species(lat, lon, week, language=language), None, every_row=True)
    elif as_json:
        print(json.dumps(settings(load_model(model)), indent=2))
    else:
        loaded = load_model(model)
        print(overview(loaded), end="\n\n", flush=True)
        if loaded.listed_classes:  # The thousands of a ready-made model are not listed.
            emit(class_table(loaded), None)
