"""Let `--snr 10 0 -10` stand for `--snr 10 --snr 0 --snr -10`, which is all that Typer takes."""

import os
import re

from dunnock.backbones import READY_MADE
from dunnock.training.recipes import RECIPES

_NUMBER, _SETTING, _PATH = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", r"\w+\.[\w.-]+=.*", r"(?!-).*"
# For each command, its options that take a list, and what an item looks like.
_LIST_OPTIONS = {
    "train": {"--snr": _NUMBER, "--background": _PATH, "--set": _SETTING},
    "evaluate": {
        "--snr": _NUMBER,
        "--components": _NUMBER,
        "--recipe": "|".join(RECIPES),
        "--set": _SETTING,
        "--model": "|".join([*READY_MADE, r"(?!-).*\.dunnock"]),
    },
}


def repeat_options(arguments: list[str]) -> list[str]:
    """Repeat each list option before every one of its items.

    Unless the data comes first, a list ends at the name of a file or folder, such as `2024` or `species`. A list of
    paths runs on to the next option.
    """
    if len(arguments) < 2:
        return arguments
    list_options = _LIST_OPTIONS.get(arguments[0], {})
    data_came_first = not arguments[1].startswith("-")
    repeated: list[str] = []
    for word in arguments:
        name, equals, value = word.partition("=")
        last_option = repeated[-2] if len(repeated) > 1 else ""
        item = list_options.get(last_option)
        fits_last_option = item and re.fullmatch(item, word, re.DOTALL)
        if equals and name in list_options:
            repeated += [name, value]
        elif fits_last_option and (data_came_first or item == _PATH or not os.path.lexists(word)):
            repeated += [last_option, word]
        else:
            repeated.append(word)
    return repeated
