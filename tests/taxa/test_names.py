import pytest

from dunnock.errors import UsageError
from dunnock.taxa.index import NameIndex, one_label_each
from dunnock.taxa.kinds import kind_of
from dunnock.taxa.labels import split_label
from dunnock.taxa.lists import match_list

GOSHAWK, JACKDAW = "Accipiter gentilis_Northern Goshawk", "Corvus monedula_Eurasian Jackdaw"
WHITETHROAT, OWL = "Curruca communis_Greater Whitethroat", "Aegolius funereus_Boreal Owl"
CROW, HOODED = "Corvus corone_Carrion Crow", "Corvus cornix_Hooded Crow"
AFRICAN, WARBLER = "Accipiter tachiro_African Goshawk", "Setophaga petechia_Yellow Warbler"
LABELS = [GOSHAWK, JACKDAW, WHITETHROAT, OWL, CROW, HOODED, AFRICAN, WARBLER]
INDEX = NameIndex(LABELS, lambda: {"de": {"Aegolius funereus": "Raufußkauz", "Coloeus monedula": "Dohle"}})


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("Astur gentilis", GOSHAWK),
        ("American Goshawk", GOSHAWK),
        ("Eurasian Goshawk", GOSHAWK),
        ("norgos", GOSHAWK),
        ("Astur gentilis (Linnaeus, 1758)", GOSHAWK),
        ("Accipiter gentilis arrigonii Kleinschmidt, 1903", GOSHAWK),
        ("Coloeus monedula", JACKDAW),
        ("Coloeus monedula ssp. spermologus", JACKDAW),
        ("Western Jackdaw", JACKDAW),
        ("Dohle", JACKDAW),
        ("Sylvia communis", WHITETHROAT),
        ("common whitethroat", WHITETHROAT),
        ("Raufußkauz", OWL),
        ("RAUFUSSKAUZ", OWL),
        ("Aegolius funereus_włochatka", OWL),
        ("Nyctale tengmalmi_Boreal Owl", OWL),
        ("Tengmalm's Owl (Aegolius funereus)", OWL),
        ("Corvus corone cornix", HOODED),
        ("Corvus corone corone", CROW),
        ("Dendroica petechia", WARBLER),
    ],
)
def test_any_name_finds_the_species(name, label):
    assert [LABELS[place] for place in INDEX.find(name)] == [label]


@pytest.mark.parametrize("name", ["Corvus corone_alarm", "Corvus corone call", "Corvus corax", "Vulpes communis", ""])
def test_a_call_type_or_another_species_is_not_matched(name):
    assert INDEX.find(name) == []


def test_an_old_name_keeps_every_part_of_a_split_species():
    index = NameIndex(["Astur gentilis_Eurasian Goshawk", "Astur atricapillus_American Goshawk", JACKDAW])
    assert match_list(index, ["Accipiter gentilis"], "list") == [0, 1]
    assert match_list(index, ["Astur gentilis"], "list") == [0]


def test_a_real_species_that_the_model_lacks_is_named_and_a_slip_is_refused(caplog):
    assert match_list(NameIndex([AFRICAN, OWL]), ["American Goshawk", "Boreal Owl"], "list") == [1]
    assert "cannot find: American Goshawk" in caplog.text
    for slip, meant in (("Boreal Owll", OWL), ("Jackdaw", JACKDAW)):
        with pytest.raises(UsageError, match=meant):
            match_list(INDEX, ["Carrion Crow", slip], "list")


def test_one_label_stands_for_a_species_in_any_order():
    same = ["Astur gentilis_Habicht", "Accipiter gentilis_jastrząb", "Habicht", "Northern Goshawk", GOSHAWK]
    for labels in (same, same[::-1]):
        chosen = one_label_each([*labels, CROW, HOODED, "Engine_Motor", "Engine_Engine"])
        assert {chosen[label] for label in same} == {GOSHAWK}
        assert (chosen[CROW], chosen[HOODED], chosen["Engine_Motor"]) == (CROW, HOODED, "Engine_Engine")
    assert set(one_label_each(["Sylvia communis_Dorngrasmücke", "Curruca communis_Grasmus"]).values()) == {
        "Curruca communis_Grasmus"
    }
    split = ["Astur gentilis_Eurasian Goshawk", "Astur atricapillus_American Goshawk"]
    assert list(one_label_each(split).values()) == split


@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        ("person", ["Human vocal_Human vocal", "Human vocal", "human_vocal", "Mensch Stimme", "Homo sapiens_human"]),
        ("person", ["Human vocal_ludzki głos", "humvoc", "HUMAN NON-VOCAL"]),
        ("machine", ["Engine", "Engine_Motor", "Anthropogenic_Leaf blower"]),
        ("weather", ["rain", "Geophony_Fire"]),
        ("species", [OWL, "Rain Quail", "Myrmelastes humaythae_Humaita Antbird", "a"]),
    ],
)
def test_what_is_no_species_is_known_in_any_form(kind, labels):
    assert [kind_of(label) for label in labels] == [kind] * len(labels)


def test_a_label_is_split_in_any_script_unless_it_is_the_users_own():
    assert split_label("Turdus merula_クロウタドリ") == ("Turdus merula", "クロウタドリ")
    assert split_label("Engine_Engine") == ("", "Engine")
    assert split_label("Parus major_song") == ("", "Parus major_song")
