"""Progress bars on standard error. The library draws none until the command line turns them on."""

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

Item = TypeVar("Item")

_enabled = False


def show_progress() -> None:
    global _enabled
    _enabled = True


def shows_progress() -> bool:
    """Tell whether progress bars are turned on and standard error is a terminal."""
    return _enabled and sys.stderr.isatty()


@cache
def console() -> "Console":
    """Give the console for standard error. While it draws a bar, other messages appear above the bar."""
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(items: Iterable[Item], description: str, *, total: int | None = None) -> Iterator[Item]:
    """Yield the items, and draw a progress bar if `shows_progress`."""
    if not shows_progress():
        yield from items
        return
    from rich.progress import track as rich_track

    yield from rich_track(items, description, total=total, console=console(), transient=True)
