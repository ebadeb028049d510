"""Labels and site names as the names of files."""

import re
from collections import Counter
from collections.abc import Iterable

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$')
_WINDOWS_DEVICES = re.compile(r"^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)
_LONGEST_BYTES = 150


def file_names(texts: Iterable[str]) -> list[str]:
    """Make a file name of each text: valid on any system, inside its folder, and unique even if case is ignored."""
    names, taken = [], Counter[str]()
    for text in texts:
        short = text.encode(errors="replace")[:_LONGEST_BYTES].decode(errors="ignore")
        name = first = _WINDOWS_DEVICES.sub("_", _FORBIDDEN.sub("_", short)) or "_"
        while taken[name.casefold()]:
            taken[first.casefold()] += 1
            name = f"{first}~{taken[first.casefold()]}"
        taken[name.casefold()] += 1
        names.append(name)
    return names
