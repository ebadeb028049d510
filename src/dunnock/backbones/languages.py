"""Common names in other languages, which come with the backbones' files."""

from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from dunnock.backbones import READY_MADE, download, get_backbone
from dunnock.errors import UsageError
from dunnock.taxa.index import NameIndex
from dunnock.taxa.labels import split_label, translated_by

_ENGLISH = ("en", "en_us")  # as the labels themselves are
_OTHER_CODES = {"en_gb": "en_uk", "nb": "no", "id": "in"}


def translations() -> dict[str, dict[str, str]]:
    """Give each language's common names by scientific name, from the files that are on this machine."""
    languages: dict[str, dict[str, str]] = defaultdict(dict)
    for name in READY_MADE:
        for code, names in get_backbone(name).common_names().items():
            languages[_plain_code(code)].update(names)
    return dict(languages)


def names_in_language(language: str | None) -> AbstractContextManager[None]:
    """Show common names in this language within the block. A species that has none there keeps its English name."""
    if language is None or _plain_code(language) in _ENGLISH:
        return nullcontext()
    names = _names_in(language)
    index = NameIndex(names)

    @cache
    def translate(label: str) -> str | None:
        found = index.find(split_label(label)[0] or label.partition("_")[0])
        # A call type such as `Parus major_song` must not lose its second half.
        is_whole_species = len(found) == 1 and split_label(label)[1].count("_") == 0
        return names[index.labels[found[0]]] if is_whole_species else None

    return translated_by(translate)


def _names_in(language: str) -> dict[str, str]:
    """Give one language's common names by scientific name. `pt` stands for `pt_BR` where there is no plain `pt`."""
    languages, wanted = translations(), _plain_code(language)
    if not (languages or download.user_weights_path()):
        from dunnock.backbones.birdnet_v3 import LABELS, BirdnetV3

        download.locate(LABELS, BirdnetV3.licence)
        languages = translations()
    for code in sorted(languages, key=lambda code: (code != wanted, code)):
        if wanted in (code, code.partition("_")[0]):
            return languages[code]
    if languages:
        raise UsageError(f"expected a language among en, {', '.join(sorted(languages))}; got {language!r}")
    raise UsageError(
        f"there are no translated names in {download.weights_folder()}; put BirdNET's label files for your language "
        f"there, or unset {download.WEIGHTS_VARIABLE} to have them downloaded"
    )


def _plain_code(code: str) -> str:
    code = code.strip().lower().replace("-", "_")
    return _OTHER_CODES.get(code, code)
