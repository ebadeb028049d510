"""The `dunnock` program: every module in `commands` is the command of its name."""

import atexit
import gc
import logging
import pkgutil
import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from typing import Annotated

import typer

from dunnock import __version__
from dunnock.cli import commands
from dunnock.cli.inputs import input_paths, is_input
from dunnock.cli.lists import repeat_options
from dunnock.cli.messages import Messages
from dunnock.cli.output import piped_output
from dunnock.errors import DunnockError, UsageError
from dunnock.files import protect_inputs
from dunnock.progress import show_progress


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that no output replaces an input, and a closed pipe or a lack of memory gives no traceback."""

    @wraps(command)
    def run(**arguments: object) -> None:
        try:
            with protect_inputs(partial(is_input, arguments)), piped_output():
                command(**arguments)
        except MemoryError:
            sizes = {path: path.stat().st_size for _, path in input_paths(arguments) if path.is_file()}
            largest = max(sizes, key=sizes.__getitem__, default=None)
            hint = f" (the largest file given is {largest}, of {sizes[largest] / 1e6:,.0f} MB)" if largest else ""
            raise DunnockError(f"out of memory{hint}; give less at a time, or use a machine with more") from None

    return run


def make_app(command: str = "") -> typer.Typer:
    """Build the program with only `command`, which is quicker, or with every command if none has that name."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"max_content_width": 120},
    )
    app.callback()(_options)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [name for name in names if name.replace("_", "-") == command] or names:
        app.command()(_guarded(getattr(import_module(f"{commands.__name__}.{name}"), name)))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dunnock {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find, box and name every bird syllable, with a recogniser you train and own.

    Start with: dunnock demo
    """


def main(arguments: list[str] | None = None) -> None:
    """Run the program. Exit with 0 when done, 1 when some input failed and 2 on wrong usage."""
    # On its way out Python would search every object of Numba and pandas for garbage, which takes 0.2 s.
    atexit.register(gc.freeze)
    gc.set_threshold(100_000)  # Importing the numeric libraries makes many objects and no garbage.
    show_progress()
    log = logging.getLogger("dunnock")
    log.handlers = [Messages()]
    log.setLevel(logging.INFO)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        make_app(*arguments[:1])(repeat_options(arguments), prog_name="dunnock")
    except (DunnockError, OSError) as error:
        log.error("%s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
