"""Labels in BirdNET's form, `Scientific name_Common name`, and the names that are shown for them."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A sound that is no species repeats its name, as in `Engine_Engine`, or follows its group, as in `Geophony_Fire`.
# `Parus major_song` is a user's own label, so a common name must not begin with a small Latin letter.
_TWO_NAMES = re.compile(
    r"(?:(?P<no_species>(?P<twice>.+)_(?=(?P=twice)$)|(?:Anthropogenic|Geophony|Music)_)"
    r"|(?P<scientific>[A-Z][a-z]+(?: [a-z-]+){1,2})_(?=d'|[^a-z\d\s_]))(?P<common>.+)"
)

_translate: ContextVar[Callable[[str], str | None]] = ContextVar("translate", default=lambda label: None)


def common_name(label: str) -> str:
    """Give the name that pages and terminal tables show. A label of the user's own is shown as it is."""
    return _translate.get()(label) or split_label(label)[1]


def scientific_name(label: str) -> str:
    """Give the first of a label's two names, or "" if it has only one."""
    return split_label(label)[0]


def split_label(label: str) -> tuple[str, str]:
    """Give the scientific name, or "", and the common name as the label itself has it."""
    match = _TWO_NAMES.fullmatch(label)
    return (match["scientific"] or "", match["common"]) if match else ("", label)


@contextmanager
def translated_by(translate: Callable[[str], str | None]) -> Iterator[None]:
    """Make `common_name` show this function's name for a label, where it has one, within the block."""
    token = _translate.set(translate)
    try:
        yield
    finally:
        _translate.reset(token)


def name_key(name: str) -> str:
    """Reduce a name to what matters in comparing it: no letter case, accents, spaces or punctuation."""
    letters = unicodedata.normalize("NFKD", name.casefold().replace("grey", "gray"))
    return "".join(filter(str.isalnum, letters))
