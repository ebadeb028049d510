"""Progress bars on standard error. The library draws none until the command line turns them on."""

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

Item = TypeVar("Item")

_wanted = False


def show_progress() -> None:
    global _wanted
    _wanted = True


def is_watched() -> bool:
    return _wanted and sys.stderr.isatty()


@cache
def console() -> "Console":
    """While a bar is drawn on it, whatever is written to standard error appears above the bar."""
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(items: Iterable[Item], description: str, *, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a bar when someone is watching."""
    if not is_watched():
        yield from items
        return
    from rich.progress import track as rich_track

    yield from rich_track(items, description, total=total, console=console(), transient=True)
