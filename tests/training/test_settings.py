import json

import numpy as np
import pytest
from made_birds import write_birds

import dunnock
from dunnock.errors import UsageError
from dunnock.training.extraction.noise import Noise
from dunnock.training.recipes import RECIPES, get_recipe
from dunnock.training.recipes.changing import recipe_settings, try_out


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("birds")
    write_birds(folder)
    return folder


@pytest.mark.parametrize("name", RECIPES)
def test_every_listed_setting_can_be_given_back(name):
    recipe = get_recipe(name)
    listed = recipe_settings(recipe)
    again = get_recipe(name, **listed)
    assert {key.partition(".")[0] for key in listed} >= {"detector", "description", "rows", "calibration", "recipe"}
    assert again.changed == listed
    assert (again.description, again.rows, again.songs) == (recipe.description, recipe.rows, recipe.songs)
    assert again.classifier.get_params() == recipe.classifier.get_params() and again.noisy_copies == recipe.noisy_copies


def test_text_and_python_values_reach_every_kind_of_stage():
    recipe = get_recipe(
        "species",
        **{
            "detector.foreground.layout.knee_hz": "500",
            "description.with_outline": "No",
            "rows.per_class": np.int64(7),
            "classifier.ridge": np.float32(2),
            "calibration.threshold": 0,
            "songs.gap_s": ".3",
            "recipe.noisy_copies": "white:5, white:-5",
            "recipe.recut_over_s": None,
            "recipe.pooling": "vote",
        },
    )
    assert recipe.detector.foreground.layout.knee_hz == 500 and recipe.description.with_outline is False
    assert (recipe.rows.per_class, recipe.classifier.ridge, recipe.calibration.threshold) == (7, 2, 0)
    assert (recipe.songs.gap_s, recipe.recut_over_s, recipe.pooling) == (0.3, None, "vote")
    assert recipe.noisy_copies == (Noise("white", 5), Noise("white", -5))
    assert get_recipe("svm-mfcc", costs=np.logspace(0, 1, 2)).classifier.costs == (1, 10)


def test_settings_that_only_fit_together_change_together():
    recipe = get_recipe("svm-mfcc", **{"detector.low_hz": 16000, "detector.high_hz": 20000})
    assert (recipe.detector.low_hz, recipe.detector.high_hz) == (16000, 20000)


def test_a_stage_from_another_recipe_takes_its_own_settings_and_keeps_its_licence():
    recipe = get_recipe("gmm-tonal", **{"description.frame_s": 0.01, "recipe.description": "gmm-mfcc"})
    assert type(recipe.description).__name__ == "FrameMfccDescription" and recipe.description.frame_s == 0.01
    assert "non-commercial" in get_recipe("species", **{"recipe.description": "birdnet"}).notice


@pytest.mark.parametrize(
    ("recipe", "setting", "message"),
    [
        ("gmm-tonal", "detector.threshold", "expected STAGE.NAME=VALUE"),
        ("gmm-tonal", "detector.treshold=0.2", "Did you mean detector.threshold?"),
        ("gmm-tonal", "threshold=0.2", "detector.threshold or calibration.threshold"),
        ("gmm-tonal", "detector.xyz=1", "There are detector.frame, "),
        ("gmm-tonal", "songs.gap_s=1", "no setting songs.gap_s"),
        ("gmm-tonal", "detector.threshold=0,24", "expected a number or none for detector.threshold"),
        ("gmm-tonal", "detector.threshold=nan", "expected a number or none"),
        ("gmm-tonal", "detector.frame=50", "32, 64 or 128"),
        ("gmm-tonal", "classifier.n_components=2.5", "a whole number"),
        ("gmm-tonal", "classifier.n_components=0", "n_components from 1"),
        ("gmm-tonal", "classifier.random_state=1", "--seed"),
        ("gmm-tonal", "calibration.threshold=50", "from 0 to 1"),
        ("gmm-tonal", "rows.per_class=0", "per_class from 1"),
        ("gmm-tonal", "recipe.pooling=max", "one of mean, rms"),
        ("gmm-tonal", "recipe.classifier=forest", "a recipe to take recipe.classifier from"),
        ("gmm-tonal", "recipe.noisy_copies=5", "white:-10"),
        ("species", "detector.network=x", "no setting detector.network"),
        ("species", "detector.foreground.layout.bands=50", "cannot work with detector.foreground.layout.bands=50"),
        ("species", "songs.reach_s=100", "songs.reach_s to be at most 54.8"),
        ("species", "songs.context_s=45", "divide 60"),
        ("species", "classifier.width=0", "classifier.width=0"),
    ],
)
@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_wrong_name_or_value_is_explained(cli, birds, tmp_path, command, recipe, setting, message):
    outcome = cli(command, birds, "--recipe", recipe, "--set", setting, "-o", tmp_path / "out")
    assert outcome.status == 2 and message in " ".join(outcome.err.split())


def test_a_classifier_is_tried_out_on_rows_as_wide_as_the_description():
    try_out(get_recipe("species", columns=(100, 50), shares=(0.5, 0.5)))
    with pytest.raises(UsageError, match="a share for each of the runs"):
        try_out(get_recipe("species", **{"recipe.classifier": "birdnet"}))


def test_a_model_lists_its_settings_and_they_make_it_again(cli, birds, tmp_path):
    first, second = tmp_path / "first.dunnock", tmp_path / "second.dunnock"
    changes = ["detector.threshold=0.24", "rows.per_class=9", "classifier.n_components=2"]
    assert cli("train", birds, "--recipe", "gmm-tonal", "--set", *changes, "-o", first).status == 0
    model = dunnock.load_model(first)
    assert model.detector.threshold == model.description.detector.threshold == 0.24
    assert model.training["counts"]["low"]["syllables"] == 9
    assert get_recipe(model.recipe, **model.training["settings"]).rows.per_class == 9

    listed = cli("info", first).out.split("Settings:")[1].split("\n\n")[0].split()
    assert set(changes) < set(listed)
    assert [line.split("=")[0] for line in listed] == list(
        json.loads(cli("info", "--recipe", "gmm-tonal", "--json").out)
    )
    assert cli("train", birds, "--recipe", "gmm-tonal", "--set", *listed, "-o", second).status == 0
    np.testing.assert_array_equal(dunnock.load_model(second).scorer.means, model.scorer.means)


def test_evaluate_gives_each_recipe_the_settings_that_it_has(birds):
    scores = dunnock.evaluate(birds, recipe=["nn-mfcc", "gmm-mfcc"], set={"detector.merge_s": 0.02}, n_components=2)
    notes = scores.attrs["notes"]
    assert {"Changed in nn-mfcc: detector.merge_s=0.02.", "Changed in gmm-mfcc: classifier.n_components=2."} < {*notes}


def test_a_setting_given_twice_is_refused(birds):
    for name in ("n_components", "classifier.n_components"):
        with pytest.raises(UsageError, match="twice"):
            dunnock.train(birds, recipe="gmm-mfcc", set={name: 2}, n_components=4)


def test_one_birds_syllable_types_choose_their_recipe_unless_another_is_asked_for(birds, monkeypatch):
    monkeypatch.setattr("dunnock.training.run.default_recipe", lambda examples: "nn-mfcc")
    assert [dunnock.train(birds, recipe=asked).recipe for asked in (None, "gmm-mfcc")] == ["nn-mfcc", "gmm-mfcc"]
