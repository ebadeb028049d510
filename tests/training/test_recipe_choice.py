import logging

import numpy as np
import pandas as pd
import pytest
from made_song import sung

from dunnock.training.recipes.choice import default_recipe


def chorus(seed):
    """Three species that sing all the time, and take no notice of each other."""
    starts_s = np.random.default_rng(seed).uniform(0, 30, 150)
    return pd.DataFrame({"file": "dawn.wav", "start_s": starts_s, "end_s": starts_s + 0.1, "label": list("abc") * 50})


@pytest.mark.parametrize(
    "labels",
    [
        sung("iiabcd " * 6),
        sung(("a" * 30 + "b" * 20 + "c" * 25 + " ") * 10),
        sung("iiabcd x " * 6).sample(frac=1, random_state=0),
        pd.concat([sung("abc" * 8), sung("x" * 99, file="cage.wav").assign(label="noise")]),
    ],
    ids=["motifs", "trills", "with calls, in any order", "with negatives"],
)
def test_the_parts_of_one_song_get_the_syllables_recipe_and_it_is_said(labels, caplog):
    with caplog.at_level(logging.INFO, "dunnock"):
        assert default_recipe(labels) == "syllables"
    assert "--recipe species" in caplog.text


@pytest.mark.parametrize(
    "labels",
    [
        sung("aaaaa bbbbb ccc " * 10),
        sung("abc" * 20, step_s=2.1, length_s=2.0),
        sung("abc" * 20).assign(start_s=np.nan, end_s=np.nan),
        sung("abab"),
        sung("abc" * 20).assign(label="noise"),
        *map(chorus, range(3)),
    ],
    ids=["species in turn", "whole songs", "whole files", "too few to tell", "no targets", *["chorus"] * 3],
)
def test_all_other_labels_get_the_species_recipe(labels):
    assert default_recipe(labels) == "species"
