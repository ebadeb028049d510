"""A user's list of species, matched to the labels of a model."""

import difflib
import logging
from collections.abc import Sequence

from dunnock.errors import UsageError
from dunnock.taxa.checklists import checklists
from dunnock.taxa.index import NameIndex
from dunnock.taxa.labels import name_key, split_label

log = logging.getLogger(__name__)

MOST_NAMES = 50_000
_MOST_NAMES_CHECKED_FOR_TYPOS = 20


def match_list(index: NameIndex, names: Sequence[str], source: str) -> list[int]:
    """Give the positions of the listed species. `source` is what messages call the list.

    A name that may be a misspelling of a known one is refused, since leaving it out would lose a species.
    """
    if len(names) > MOST_NAMES:
        raise UsageError(f"{source} has {len(names):,} names; the limit is {MOST_NAMES:,}")
    found = {name: index.find_all(name) for name in names}
    missing = [name for name, places in found.items() if not places]
    doubtful = [name for name in missing if not checklists().knows(name_key(name))]
    for name in doubtful[:_MOST_NAMES_CHECKED_FOR_TYPOS]:
        if meant := _perhaps_meant(index, name):
            raise UsageError(
                f"{source}: the model does not know {name!r}. If you mean {' or '.join(meant)}, write that"
            )
    if len(missing) == len(found):
        example = f", such as {missing[0]!r}" if missing else ""
        raise UsageError(f"{source} has no name that the model knows{example}; expected one name on each line")
    if missing:
        log.warning("%s: the model does not know, and so cannot find: %s", source, "; ".join(missing))
    return sorted({place for places in found.values() for place in places})


def _perhaps_meant(index: NameIndex, name: str) -> list[str]:
    """List a few labels with nearly this spelling, or whose common name ends in it, as with `Woodcock`."""
    ending = f" {name.strip().casefold()}"
    labels = [label for label in index.labels if split_label(label)[1].casefold().endswith(ending)]
    for near in difflib.get_close_matches(name_key(name), index.keys(), n=1, cutoff=0.88):
        labels.append(index.labels[index.keys()[near][0]])
    return [repr(label) for label in dict.fromkeys(labels)][:4]
