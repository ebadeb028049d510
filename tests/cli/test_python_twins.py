import inspect
import re

import pytest
import typer

import dunnock
from dunnock.cli.app import make_app
from dunnock.detect.energy import EnergyDetector
from dunnock.detect.fitted.detector import FittedDetector
from dunnock.detect.tonal import TonalDetector
from dunnock.training.recipes import get_recipe

TOOLS = [
    "clips",
    "cluster",
    "evaluate",
    "import_birdnet",
    "learn",
    "measure",
    "plot",
    "report",
    "search",
    "segment",
    "summarize",
    "syntax",
]
TWINS = {name: getattr(dunnock, name) for name in [*TOOLS, "analyze", "train"]}
TWINS["identify"] = dunnock.Model.identify
# The manual's rule: the command's name, with its unit after it, but for these.
RENAMED = {"format": "formats", "force": "overwrite", "components": "n_components", "no_positions": "positions"}
ABOUT_OUTPUT = {"output", "force", "json", "table", "plots", "report"}


@pytest.mark.parametrize("command", TWINS)
def test_every_option_of_a_command_is_in_python_under_the_manuals_name(command):
    taken = set(inspect.signature(TWINS[command]).parameters)
    if "settings" in taken:
        taken.update(*(get_recipe(recipe).classifier.get_params() for recipe in ("svm-mfcc", "gmm-mfcc")))
    flags = [
        flag
        for parameter in typer.main.get_command(make_app()).commands[command.replace("_", "-")].params
        for flag in parameter.opts
    ]
    for name in {flag[2:].replace("-", "_") for flag in flags if flag.startswith("--")} - ABOUT_OUTPUT:
        assert taken & {name, f"{name}_s", f"{name}_db", f"{name}_hz", f"{name}_km", RENAMED.get(name)}, name


@pytest.mark.parametrize(
    "public",
    [
        *(getattr(dunnock, name) for name in TOOLS),
        *(type(get_recipe(recipe).classifier) for recipe in ("svm-mfcc", "nn-mfcc", "gmm-mfcc")),
        *(EnergyDetector, FittedDetector, TonalDetector),
    ],
)
def test_every_parameter_is_documented_with_an_example(public):
    documented = re.findall(r"\w+", " ".join(re.findall(r"^    ([\w*, ]+):", inspect.getdoc(public), re.M)))
    assert documented == list(inspect.signature(public).parameters) and ">>>" in public.__doc__
