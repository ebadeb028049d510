import logging

import pytest
from made_birds import put, song

import dunnock
from dunnock.training.recipes.choice import suggest_ready_made


@pytest.mark.parametrize(
    ("recipe", "labels", "said"),
    [
        ("species", ["Strix aluco", "Strix aluco", "noise"], "knows Strix aluco;"),
        ("species", ["Great Tit", "pica_pica", "Turdus merula_Amsel", "Synthetic Hooter"], "knows 3 of these classes"),
        ("species", ["low", "high", "Parus major_song", "Rana temporaria"], None),
        ("gmm-tonal", ["Strix aluco"], None),
    ],
)
def test_birds_of_the_checklists_get_one_line_on_the_birdnet_recipe(caplog, recipe, labels, said):
    with caplog.at_level(logging.INFO, "dunnock"):
        suggest_ready_made(recipe, labels)
    assert [said in line and "--recipe birdnet" in line for line in caplog.messages] == ([True] if said else [])


def test_train_gives_that_line_once(caplog, tmp_path):
    with caplog.at_level(logging.INFO, "dunnock"):
        dunnock.train(put(tmp_path / "owl.wav", song("low")), label="Strix aluco", centres=50, max_dimensions=20)
    assert sum("--recipe birdnet" in line for line in caplog.messages) == 1
