"""An index that finds a species among some labels, by any of its names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from dunnock.taxa.checklists import checklists
from dunnock.taxa.labels import name_key, split_label

_BINOMIAL = r"(?P<genus>[A-Z][a-z]+)(?: \([A-Z][a-z]+\))? (?P<epithet>[a-z-]+)"
_SUBSPECIES = r"(?: (?:ssp\. |subsp\. )?(?P<subspecies>(?!(?:von|van|de|du) )[a-z-]+))?"
_AUTHORITY = r"(?: \(?(?:[^\W\da-z_]|(?:von|van|de|du) ).*)?"
_SCIENTIFIC_NAME = re.compile(_BINOMIAL + _SUBSPECIES + _AUTHORITY)
_BETWEEN_NAMES = re.compile(r"[_,;()]| - ")
_CALL_TYPES = {"song", "call", "calls", "alarm", "drum", "drumming", "flight", "begging", "juvenile", "male", "female"}


class NameIndex:
    """An index from names to positions among `labels`. Letter case, accents and punctuation make no difference.

    `translations` gives each language's common names by scientific name. It is called only if a name needs it.
    """

    def __init__(
        self, labels: Iterable[str], translations: Callable[[], Mapping[str, Mapping[str, str]]] = dict
    ) -> None:
        self.labels = list(labels)
        self._translations = translations
        self._places_of_label = {label: [place] for place, label in enumerate(self.labels)}

    def find(self, name: str) -> list[int]:
        """Find the labels that are nearest to a name: usually one, and none if the species is not among them."""
        return sorted(next(filter(None, self.matches(name)), ()))

    def find_all(self, name: str) -> list[int]:
        """Find as `find` does, but give every part of a species that was split since the name was given."""
        nearest = set(self.find(name))
        is_exact = name in self._places_of_label or not nearest.isdisjoint(self._places.get(name_key(name), ()))
        if is_exact:
            return sorted(nearest)
        parts = (self._lookup(keys) for keys in checklists().synonyms(name_key(name)))
        return sorted(nearest.union(*parts))

    def keys(self) -> Mapping[str, Sequence[int]]:
        """Give the `name_key` of each label, and of its two names, with the label's position."""
        return self._places

    def matches(self, name: str) -> Iterator[set[int]]:
        """Yield ever looser matches. Each step is taken only if it is asked for, since the later ones load tables."""
        yield set(self._places_of_label.get(name, ()))
        yield self._lookup([name_key(name)])
        parts = _names_within(name)
        yield from (self._lookup([name_key(part)]) for part in parts)
        for part in (name, *parts):
            yield from map(self._lookup, checklists().synonyms(name_key(part)))
        # A name that a checklist has is a species of its own, and not an old name for another.
        if not any(checklists().knows(name_key(part)) for part in (name, *parts)):
            yield from (self._moved_to_another_genus(part) for part in parts)
            for part in (name, *parts):
                for scientific in self._translated.get(name_key(part), ()):
                    yield self._lookup([name_key(scientific)])
                    yield from map(self._lookup, checklists().synonyms(name_key(scientific)))

    def _lookup(self, keys: Iterable[str]) -> set[int]:
        return {place for key in keys for place in self._places.get(key, ())}

    def _moved_to_another_genus(self, binomial: str) -> set[int]:
        places = self._by_family_and_epithet.get(checklists().family_and_epithet(binomial), set())
        places = places - self._lookup([name_key(binomial)])
        return places if len(places) == 1 else set()

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, label in enumerate(self.labels):
            for key in {name_key(label), *map(name_key, split_label(label))} - {""}:
                places[key].append(place)
        return dict(places)

    @cached_property
    def _by_family_and_epithet(self) -> dict[tuple[str, str] | None, set[int]]:
        places: dict[tuple[str, str] | None, set[int]] = defaultdict(set)
        for place, label in enumerate(self.labels):
            if stem := checklists().family_and_epithet(split_label(label)[0] or label):
                places[stem].add(place)
        return dict(places)

    @cached_property
    def _translated(self) -> dict[str, set[str]]:
        scientific_names = defaultdict(set)
        for names in self._translations().values():
            for scientific, common in names.items():
                scientific_names[name_key(common)].add(scientific)
        return scientific_names


def _names_within(name: str) -> list[str]:
    """List the names within a longer one, as in `Pica pica_Elster`, `Magpie (Pica pica)` or `Pica pica (L.)`."""
    name = " ".join(name.replace("\t", ",").split())
    halves = [half.strip(' "') for half in _BETWEEN_NAMES.split(name)]
    # `Parus major_song` and `Wren, alarm` are call types, which are not the whole species.
    if not _CALL_TYPES.isdisjoint(re.findall("[a-z]+", name)[-1:]):
        return []
    names = []
    for match in filter(None, map(_SCIENTIFIC_NAME.fullmatch, [name, *halves])):
        # A subspecies may since have become a species, as Corvus corone cornix has.
        if match["subspecies"] and checklists().knows(name_key(match["genus"] + match["subspecies"])):
            names.append(f"{match['genus']} {match['subspecies']}")
        names.append(f"{match['genus']} {match['epithet']}")
    return list(dict.fromkeys([*names, *filter(None, halves)]))


def one_label_each(labels: Iterable[str]) -> dict[str, str]:
    """Map each label to one label for its species, preferring one with both names, and then one in English.

    Two names that one checklist has as two species stay apart, though one may once have included the other.
    """

    def preference(label: str) -> tuple[bool, ...]:
        first, _, second = label.partition("_")
        is_english = second == first or checklists().knows(name_key(second))
        return not second, not is_english, not checklists().knows(name_key(first))

    def first_name(label: str) -> str:
        return name_key(label.partition("_")[0])

    ordered = sorted(dict.fromkeys(labels), key=preference)
    index = NameIndex(ordered)
    chosen: dict[str, str] = {}
    for place, label in enumerate(ordered):
        earlier = (ordered[other] for places in index.matches(label) for other in sorted(places) if other < place)
        same = (other for other in earlier if not checklists().are_distinct(first_name(label), first_name(other)))
        chosen[label] = next((chosen[other] for other in same), label)
    return chosen
