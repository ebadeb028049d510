from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dunnock
from dunnock.audio.clip import Clip
from dunnock.audio.writing import write_wav
from dunnock.classify.neighbour import MahalanobisNeighbour
from dunnock.describe.base import Described
from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.floor import FloorDetector
from dunnock.errors import UsageError
from dunnock.model.predictions import DescribedChunk
from dunnock.synth import weather
from dunnock.synth.aviary import cast, perform, soundscape, write_training_set
from dunnock.synth.outdoors import from_afar
from dunnock.synth.rng import Rng
from dunnock.synth.species import individual
from dunnock.synth.voice import RATE
from dunnock.training.extraction import invented
from dunnock.training.recipes import get_recipe

DESCRIPTION = EncoderDescription(with_outline=True)
BIRDS = cast(6, seed=0)
WHISTLER, CROAKER, BUZZER, HOOTER, PIPER, CHIPPER = BIRDS


def singing(name, seed, duration_s=4.0):
    rng = Rng(77, seed)
    return perform(individual(BIRDS[name], rng), rng, duration_s, start_s=0.3)[0]


def outdoors(*songs):
    return 0.02 * (sum(songs) + 0.1 * weather.hiss(Rng(5), len(songs[0])))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_training_set(path := tmp_path_factory.mktemp("birds"), species=4)
    return path


@pytest.fixture(scope="module")
def model(folder):
    return dunnock.train(folder)


def test_new_individuals_are_named_and_other_birds_and_weather_are_not(model):
    sounds = [singing(name, 1) for name in BIRDS]
    sounds += [weather.disturbance(Rng(8), 4 * RATE, maker) for maker in weather.MAKERS]
    labels = [model.identify(outdoors(sound), rate=RATE)["label"].item() for sound in sounds]
    assert labels == [WHISTLER, CROAKER, BUZZER, HOOTER] + ["unknown"] * (2 + len(weather.MAKERS))


def test_two_species_at_once_are_both_reported_in_their_own_bands(model):
    found = model.analyze(outdoors(singing(WHISTLER, 2), singing(HOOTER, 3)), rate=RATE)
    assert set(found["label"]) == {WHISTLER, HOOTER}
    assert ((found["low_hz"] < 1500) == (found["label"] == HOOTER)).all()


def test_songs_are_runs_of_one_species(model):
    samples, truth = soundscape(4, 14)
    expected = truth["label"][truth["label"] != truth["label"].shift()]
    assert model.analyze(samples, rate=RATE, songs=True)["label"].tolist() == expected.tolist()


def test_a_stream_gives_the_rows_of_a_file(model):
    samples = soundscape(4, 70)[0]
    stream = dunnock.Stream(model, RATE, threshold=0)
    streamed = pd.concat(stream.follow(np.array_split(samples, 37)), ignore_index=True)
    whole = model.analyze(samples, rate=RATE, threshold=0)
    assert len(whole) > 100 and stream.delay_s < 40
    pd.testing.assert_frame_equal(streamed.drop(columns="time"), whole.drop(columns=["file", "time"]), atol=1e-3)


def test_a_survey_and_another_model_over_its_descriptions_give_the_rows_of_a_file(model, tmp_path):
    write_wav(path := tmp_path / "long.wav", soundscape(4, 100)[0], RATE)
    alone = replace(model, songs=replace(model.songs, context_s=0))
    first = dunnock.analyze(alone, path, tmp_path / "first", threshold=0, workers=1)
    whole = model.analyze(path, threshold=0)
    direct = dunnock.analyze(model, path, tmp_path / "direct", threshold=0, workers=1)
    path.unlink()
    kept = dunnock.analyze(model, first, tmp_path / "kept", threshold=0, workers=1)
    for survey in (direct, kept):
        found, expected = (rows.sort_values(["label", "start_s", "low_hz"]) for rows in (survey.detections(), whole))
        assert found["label"].tolist() == expected["label"].tolist()
        np.testing.assert_allclose(found[["start_s", "probability"]], expected[["start_s", "probability"]], atol=1e-3)


@pytest.mark.parametrize(("second", "names"), [(0.55, {BUZZER, CROAKER}), (0.3, {BUZZER})])
def test_a_second_species_in_a_box_is_named_only_if_it_is_nearly_as_clear(model, second, names):
    values_as_scores = replace(model, scorer=SimpleNamespace(scores=lambda values: values))
    boxes = np.array([[start_s, start_s + 0.1, 2000, 4000] for start_s in (0, 0.2, 0.4)])
    described = Described(np.tile([0.6, second, 0, 0, 0], (3, 1)), np.arange(3))
    guesses = values_as_scores.guess_heard(DescribedChunk(boxes, described, np.ones(3, bool)))
    rows = model.prediction_table([guesses], model.class_thresholds(None), keep_unknown=True)
    assert set(rows["label"]) == names and len(rows) == 3 * len(names)


def test_one_class_trains_from_plain_files(model, folder, tmp_path, cli):
    files = sorted((folder / CROAKER).iterdir())[:3]
    assert cli("train", *files, "--label", "Corvus =corax", "-o", tmp_path / "one").status == 0
    alone = dunnock.load_model(tmp_path / "one")
    found = [set(alone.analyze(outdoors(singing(name, 4)), rate=RATE)["label"]) for name in BIRDS]
    assert found == [{"Corvus =corax"} if name == CROAKER else set() for name in BIRDS]


@pytest.mark.parametrize("label", ["", " ", "noise", "Unknown"])
def test_a_label_must_name_a_class(folder, label):
    with pytest.raises(UsageError, match="name of a class"):
        dunnock.train(folder, label=label)


def test_a_bird_far_off_is_named(model):
    for name in model.classes:
        far = from_afar(singing(name, 7), Rng(3))
        assert set(model.analyze(outdoors(0.1 * far / far.std()), rate=RATE)["label"]) == {name}


def test_a_class_of_two_recordings_is_named_beside_one_of_many(folder, tmp_path):
    for take in range(24):
        write_wav(tmp_path / f"{take}.wav", outdoors(singing(WHISTLER, 100 + take, 2.5)), RATE)
    rows = [(str(file), WHISTLER) for file in sorted(tmp_path.iterdir())]
    rows += [(str(file), CROAKER) for file in sorted((folder / CROAKER).iterdir())[:2]]
    uneven = dunnock.train(pd.DataFrame(rows, columns=["file", "label"]))
    assert set(uneven.analyze(outdoors(singing(CROAKER, 4)), rate=RATE)["label"]) == {CROAKER}


def test_the_background_teaches_its_strangers_but_not_the_class_that_sings_in_it(folder, tmp_path, cli):
    lookalike = individual(BIRDS[WHISTLER], Rng(1), variety=0.2)

    def neighbour(seed):
        return outdoors(perform(individual(lookalike, Rng(seed)), Rng(seed), 6.0)[0])

    for take in range(4):
        write_wav(tmp_path / f"{take}.wav", np.r_[neighbour(take), outdoors(singing(WHISTLER, 20 + take))], RATE)
    site = sorted(tmp_path.iterdir())
    assert cli("train", folder / WHISTLER, "--label", "w", "--background", *site, "-o", tmp_path / "m").status == 0
    plain, taught = dunnock.train(folder / WHISTLER, label="w"), dunnock.load_model(tmp_path / "m")
    before, after = (each.analyze(neighbour(9), rate=RATE, threshold=0)["probability"] for each in (plain, taught))
    assert after.mean() < before.mean() / 2
    assert len(taught.analyze(outdoors(singing(WHISTLER, 30)), rate=RATE)) > 3


def test_the_candidates_of_an_unknown_recording_are_listed_and_marked(model):
    stranger, known = (model.identify(outdoors(singing(name, 1)), rate=RATE, top=3) for name in (PIPER, CROAKER))
    assert stranger["label"][0] == "unknown" and set(stranger["label"][1:]) < set(model.classes)
    assert stranger["below_threshold"].tolist() == [True] * 4
    assert stranger["probability"].is_monotonic_decreasing
    assert (known["label"][0], known["below_threshold"].tolist()) == (CROAKER, [False, True, True])
    assert model.identify(np.zeros(RATE), rate=RATE, top=3)["label"].tolist() == ["unknown"]


@pytest.mark.parametrize("recipe", ["species", "gmm-mfcc"])
def test_any_classifier_works_in_any_recipe(folder, recipe):
    model = dunnock.train(folder, recipe=replace(get_recipe(recipe), classifier=MahalanobisNeighbour()))
    labels = [model.identify(folder / name / "take-1.wav", threshold=0)["label"].item() for name in model.classes]
    assert labels == list(model.classes)


def test_a_file_that_is_mostly_silence_and_another_class_teaches_only_its_own_bird(folder, tmp_path):
    mostly_other = np.r_[singing(WHISTLER, 5, 12), np.zeros(20 * RATE, "f4"), singing(CROAKER, 5, 3)]
    write_wav(tmp_path / "mixed.wav", outdoors(mostly_other), RATE)
    mixed = pd.DataFrame({"file": [str(tmp_path / "mixed.wav")], "label": CROAKER})
    misled = dunnock.train([folder, mixed])
    for name in (WHISTLER, CROAKER):
        assert set(misled.analyze(outdoors(singing(name, 9)), rate=RATE)["label"]) == {name}


def test_a_reviewed_recording_is_not_taken_as_fully_annotated(folder, tmp_path):
    write_wav(tmp_path / "heard.wav", outdoors(singing(WHISTLER, 6, 8)), RATE)
    checked = dunnock.segment(tmp_path / "heard.wav").head(1).assign(label=WHISTLER, spot_check=True)
    assert "noise" not in dunnock.train([folder, checked], fully_annotated=True).training["counts"]


def test_the_shipped_negatives_belong_to_the_shipped_encoder():
    fresh = invented.describe_invented(FloorDetector(), DESCRIPTION, 12).values
    likeness = (fresh @ invented.invented_negatives(DESCRIPTION).values[:40].T).max(axis=1)
    assert np.median(likeness) > 0.995


def test_a_box_is_described_alike_whatever_other_boxes_are_asked_for():
    clip = Clip(soundscape(4, 14)[0], RATE)
    boxes = FloorDetector().detect(clip)
    together, apart = (DESCRIPTION.describe(clip, asked).values for asked in (boxes, boxes[::-15]))
    np.testing.assert_allclose(apart, together[::-15], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
