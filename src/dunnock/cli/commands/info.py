import json
from typing import Annotated

import typer

from dunnock.cli import options


def info(
    model: options.ModelFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print every setting as JSON.")] = False,
) -> None:
    """Show a model's recipe, thresholds and classes.

    \b
    Example:
      dunnock info birds.dunnock
    """
    from dunnock.cli.output import emit
    from dunnock.model.model import load_model
    from dunnock.model.overview import class_table, overview, settings

    loaded = load_model(model)
    if as_json:
        print(json.dumps(settings(loaded), indent=2))
    else:
        print(overview(loaded), end="\n\n", flush=True)
        emit(class_table(loaded), None)
