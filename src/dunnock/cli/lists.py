"""Let `--snr 10 0 -10` stand for `--snr 10 --snr 0 --snr -10`, which is all that Typer takes."""

import os
import re
from collections.abc import Callable

from dunnock.training.recipes import RECIPES


def _is_number(word: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word) is not None


def _is_setting(word: str) -> bool:
    return re.match(r"\w+\.[\w.-]+=", word) is not None


def _is_path(word: str) -> bool:
    return not word.startswith("-")


_LIST_OPTIONS: dict[str, dict[str, Callable[[str], bool]]] = {
    "train": {"--snr": _is_number, "--background": _is_path, "--set": _is_setting},
    "evaluate": {
        "--snr": _is_number,
        "--components": _is_number,
        "--recipe": RECIPES.__contains__,
        "--set": _is_setting,
    },
}


def repeat_options(arguments: list[str]) -> list[str]:
    """Where the data does not come first, a list ends at the name of a file or folder, such as `2024` or `species`.

    A list of paths cannot, and runs on to the next option.
    """
    if len(arguments) < 2:
        return arguments
    list_options = _LIST_OPTIONS.get(arguments[0], {})
    data_came_first = not arguments[1].startswith("-")
    repeated: list[str] = []
    for word in arguments:
        name, equals, value = word.partition("=")
        last_option = repeated[-2] if len(repeated) > 1 else ""
        fits_last_option = last_option in list_options and list_options[last_option](word)
        if equals and name in list_options:
            repeated += [name, value]
        elif fits_last_option and (
            data_came_first or list_options[last_option] is _is_path or not os.path.lexists(word)
        ):
            repeated += [last_option, word]
        else:
            repeated.append(word)
    return repeated
