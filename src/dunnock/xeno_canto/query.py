"""The choice of xeno-canto recordings: the query, and the spread over recordists."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from dunnock.errors import UsageError

QUALITIES = ("A", "B", "C", "D", "E")
LICENCES = ("BY", "BY-SA", "BY-ND", "BY-NC", "BY-NC-SA", "BY-NC-ND", "CC0")


def checked_name(text: str) -> str:
    """Spell a name as `Pica pica`, whatever its case or spacing. It enters paths and queries, so allow only letters."""
    name = " ".join(text.replace("_", " ").split()).capitalize()
    if not re.fullmatch(r"[A-Z][a-z]+( [a-z][a-z-]*[a-z]){1,2}", name):
        raise UsageError(f'{text!r} is not a scientific name; give genus and species in quotes, such as "Pica pica"')
    return name


@dataclass(frozen=True)
class Filters:
    """Which recordings to take. `quality` is the worst accepted; None, like an empty sequence, accepts anything."""

    countries: Sequence[str] = ()
    quality: str | None = "B"
    licences: Sequence[str] = ()
    sound_type: str | None = None
    max_length_s: int = 120

    def __post_init__(self) -> None:
        if self.quality is not None and self.quality not in QUALITIES:
            raise UsageError(f"unknown quality {self.quality!r}; choose from {', '.join(QUALITIES)}")
        if unknown := sorted(set(self.licences) - set(LICENCES)):
            raise UsageError(f"unknown licence {unknown[0]!r}; choose from {', '.join(LICENCES)}")
        for text in (*self.countries, *filter(None, [self.sound_type])):
            if not re.fullmatch(r"\w[\w .,'’&()-]*", text):
                raise UsageError(f"{text!r} is not the name of a country or of a kind of sound")

    def queries(self, species: str) -> Iterator[str]:
        """Yield a query for each country and licence, since the query language has no `or`."""
        tags = dict(zip(("gen", "sp", "ssp"), species.split(), strict=False))
        tags |= {"type": self.sound_type or "", "len": f"<{self.max_length_s}"}
        if self.quality in QUALITIES[:-1]:
            tags["q"] = f">{QUALITIES[QUALITIES.index(self.quality) + 1]}"
        for country, licence in product(self.countries or [""], self.licences or [""]):
            # Without =, Niger would find Nigeria too.
            narrowed = tags | {"cnt": country and f"={country}", "lic": "PD" if licence == "CC0" else licence}
            yield " ".join(f'{tag}:"{value}"' for tag, value in narrowed.items() if value)

    def accept(self, record: dict[str, Any], species: str) -> bool:
        """Tell whether a record passes the filters."""
        # The server matches names by their start, and gives no file for an endangered species.
        named = [field(record, key).lower() for key in ("gen", "sp", "ssp")]
        return (
            all(wanted == found for wanted, found in zip(species.lower().split(), named, strict=False))
            and bool(field(record, "file") and re.fullmatch(r"[0-9]{1,12}", field(record, "id")))
            and (self.quality is None or field(record, "q") in QUALITIES[: QUALITIES.index(self.quality) + 1])
            and (not self.licences or licence_of(record).removeprefix("CC ").partition(" ")[0] in self.licences)
        )


def field(record: dict[str, Any], key: str) -> str:
    value = record.get(key) or ""
    text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "".join(filter(str.isprintable, " ".join(text.split())))


def licence_of(record: dict[str, Any]) -> str:
    """Name a record's licence, such as `CC BY-NC-SA 4.0`, from the address of its deed."""
    address = field(record, "lic")
    if deed := re.search(r"/(?:licenses/([a-z-]+)|publicdomain/zero)/(\d\.\d)", address):
        return f"CC {deed[1].upper()} {deed[2]}" if deed[1] else f"CC0 {deed[2]}"
    return address


def spread(records: Iterable[dict[str, Any]], recordists_so_far: Iterable[str]) -> list[dict[str, Any]]:
    """Put every recordist's best recording before anyone's second. Varied microphones and places train best."""
    takes = Counter(recordists_so_far)
    turns = []
    for record in sorted(records, key=_best_first):
        turns.append((takes[field(record, "rec")], record))
        takes[field(record, "rec")] += 1
    return [record for _, record in sorted(turns, key=lambda turn: turn[0])]


def _best_first(record: dict[str, Any]) -> int:
    quality = field(record, "q")
    return QUALITIES.index(quality) if quality in QUALITIES else len(QUALITIES)
