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
from dunnock.cli.output import piped_output
from dunnock.errors import DunnockError, UsageError
from dunnock.files import protect_inputs
from dunnock.progress import console


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """What all commands share: no output replaces an input, and a closed pipe or a lack of memory is no crash."""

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


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)
for module in pkgutil.iter_modules(commands.__path__):
    app.command()(_guarded(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name)))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dunnock {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find, box and name every bird syllable, with a recogniser you train and own.

    Start with: dunnock demo
    """


class _Messages(logging.Handler):
    """Prints through the console, so that messages do not tear a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        console.print(prefix + record.getMessage())


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 1 when some input failed and 2 on wrong usage."""
    # On its way out Python would search every object of Numba and pandas for garbage, which takes 0.2 s.
    atexit.register(gc.freeze)
    console.quiet = False
    gc.set_threshold(100_000)  # Importing the numeric libraries makes many objects and no garbage.
    log = logging.getLogger("dunnock")
    log.handlers = [_Messages()]
    log.setLevel(logging.INFO)
    try:
        app(repeat_options(sys.argv[1:] if arguments is None else arguments), prog_name="dunnock")
    except (DunnockError, OSError) as error:
        log.error("%s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
