"""Sounds that a model may name, but that belong in no species list."""

from functools import lru_cache
from typing import Literal, TypeAlias

from dunnock.taxa.labels import name_key

Kind: TypeAlias = Literal["species", "person", "machine", "weather", "other"]

# BirdNET's classes by name, code and translation, and the words that people use for the same in their own labels.
_NAMES: dict[Kind, str] = {
    "person": """Human, Humans, Homo sapiens, Human vocal, Human non-vocal, Human whistle, Human voice, Human speech,
        humvoc, humnov, humwhi, Speech, People, Person, Talking, Footsteps, Mensch, Mensch Stimme, Mensch Geräusch,
        Mensch Pfeifen, ludzki głos, ludzki gwizd, człowiek dźwięk niewokalny""",
    "machine": """Anthropogenic, Engine, Motor, silnik, Power tools, powtoo, elektronarzędzia, Chainsaw, Siren, siren1,
        Sirena, syrena, Gun, Gunshot, gungun, broń, Fireworks, frwrks, Feuerwerk, sztuczne ognie, Car, Traffic, Vehicle,
        Train, Aircraft, Airplane, Aeroplane, Helicopter, Boat, Music""",
    "weather": "Geophony, Environmental, envrnm, środowiskowy, Wind, Rain, Thunder, Fire",
    "other": """Noise, hałas, nocall, Dog, dogdog, Canis familiaris, Anjing, Cane, Chien, Câine, Cão, Hond, Hund, Koira,
        Kutya, Köpek, Perro, Pes domácí, pies, Šuo, Σκύλος, Куче, Собака, كلب, 犬, 狗, 개""",
}
_KIND_OF_NAME = {name_key(name): kind for kind, names in _NAMES.items() for name in names.split(",")}


@lru_cache(maxsize=65_536)
def kind_of(label: str) -> Kind:
    """Tell what makes the sound, from a whole label such as `human_vocal`, or the first of its two names."""
    first_name = label.partition("_")[0]
    return _KIND_OF_NAME.get(name_key(label)) or _KIND_OF_NAME.get(name_key(first_name), "species")


def is_species(label: str) -> bool:
    return kind_of(label) == "species"
