"""Each way in which the published recipes differ from the improved ones, against what the papers say."""

import numpy as np
import pandas as pd
import pytest
from made_birds import RATE, put, song, write_birds

import dunnock
from dunnock.audio.chunks import Chunker
from dunnock.audio.clip import Clip
from dunnock.classify import dag_svm
from dunnock.detect.base import own_boxes
from dunnock.detect.energy import settle_threshold
from dunnock.evaluation.run import evaluate_fully
from dunnock.store.examples import gather_examples
from dunnock.training.recipes import get_recipe
from dunnock.training.run import prepare

PUBLISHED = ["fagerlund-2007", "jancovic-2011"]


def tones(notes, duration_s, rate=44_100):
    """Notes of (start, end, hertz, amplitude) in noise of 0.001."""
    time_s = np.arange(round(duration_s * rate)) / rate
    samples = 0.001 * np.random.default_rng(0).standard_normal(len(time_s))
    for start_s, end_s, hz, amplitude in notes:
        samples += amplitude * np.sin(2 * np.pi * hz * time_s) * ((start_s <= time_s) & (time_s < end_s))
    return Clip(samples.astype(np.float32), rate)


@pytest.fixture(scope="module")
def syllables(tmp_path_factory):
    return write_birds(tmp_path_factory.mktemp("birds"))


def test_fagerlund_has_one_threshold_the_whole_band_and_no_longest_syllable():
    clip = tones([(0.5, 3, 3000, 0.5), (4, 4.2, 300, 0.5), (5, 5.2, 20_000, 0.5), (11, 11.2, 3000, 0.01)], 12)
    published, improved = (get_recipe(name).detector.detect(clip) for name in ("fagerlund-2007", "svm-mixture"))
    np.testing.assert_allclose(published[:, :2], [[0.5, 3], [4, 4.2], [5, 5.2]], atol=0.01)
    assert improved[-1, 0] == pytest.approx(11, abs=0.01)
    description = get_recipe("fagerlund-2007").description
    assert [description.for_rate(rate).band_hz for rate in (32_000, 96_000)] == [(0, 16_000), (0, 22_050)]


def test_the_iteration_starts_from_the_minimum():
    level_db = np.r_[-100, np.full(50, -40), np.zeros(10)]
    assert [settle_threshold(level_db, 0.1, 0, from_minimum) for from_minimum in (True, False)] == [-50, -20]


@pytest.mark.parametrize("settings", [{}, {"detector.max_s": 1}, {"detector.context_s": 3}])
def test_chunks_of_a_long_recording_give_the_same_syllables(settings):
    detector = get_recipe("fagerlund-2007", **settings).detector
    clip = tones([(10, 10.2, 900, 0.5), (57, 63, 900, 0.3), (100, 100.2, 900, 0.1)], 125, 4000)
    chunker = Chunker(clip.rate, margin_s=detector.margin_s, step_s=detector.step_s)
    found = np.vstack([own_boxes(detector, chunk) for chunk in chunker.push(clip.samples) + chunker.finish()])
    np.testing.assert_allclose(found[:, :2], detector.detect(clip)[:, :2])
    assert 60 in found[:, 0]


def test_c_and_sigma_are_chosen_by_leaving_out_each_individual_with_all_rows(monkeypatch):
    seen, search = [], dag_svm.held_out_decisions
    monkeypatch.setattr(dag_svm, "held_out_decisions", lambda *a, **k: seen.append(a) or search(*a, **k))
    birds = np.arange(900) // 75
    svm = get_recipe("fagerlund-2007", costs=[1], widths=[1, 2]).classifier
    svm.fit(np.column_stack([birds, np.random.default_rng(0).random(900)]), birds < 6, birds)
    ((values, _, folds, *_),) = seen
    assert len(values) == 900 and len({*folds}) == len({*zip(folds, values[:, 0], strict=True)}) == 12


@pytest.mark.parametrize("recipe", PUBLISHED)
def test_exactly_the_users_syllables_are_trained_on_and_asked_about(syllables, recipe):
    labels = syllables.drop(index=[1, 2])
    labels.loc[0, "end_s"] = 0.9  # One label over three whistles.
    table = prepare(get_recipe(recipe), gather_examples(labels)).syllables.table
    columns = ["file", "start_s", "end_s"]
    assert sorted(table[columns].to_numpy().tolist()) == sorted(labels[columns].to_numpy().tolist())
    scores = evaluate_fully(labels, recipe=recipe, folds=2, background=False).scores
    asked = scores[(scores["scope"] == "pooled") & (scores["level"] == "syllable")]
    assert asked[["count", "named"]].to_numpy().tolist() == [[len(labels), 1]]


def test_a_long_syllable_across_the_edge_of_a_chunk_stays_whole(tmp_path):
    path = put(tmp_path / "long.wav", tones([(59, 65, 900, 0.5)], 70, 4000).samples, 4000)
    label = pd.DataFrame({"file": [str(path)], "start_s": 59.0, "end_s": 65.0, "label": "drone"})
    assert prepare(get_recipe("fagerlund-2007"), gather_examples(label)).syllables.table["end_s"].tolist() == [65]


def test_no_class_is_capped(syllables):
    many = syllables.iloc[[0] * 450].assign(start_s=0.2 + np.arange(450) * 1e-4)
    model = dunnock.train([many, syllables[18:]], recipe="fagerlund-2007", costs=1, widths=1)
    assert model.training["counts"]["low"]["syllables"] == 450


@pytest.mark.parametrize("recipe", PUBLISHED)
def test_a_stranger_gets_the_classifiers_own_answer(syllables, recipe):
    model = dunnock.train(syllables, recipe=recipe)
    for hz in (1500, 4000, 11_000):
        stranger = tones([(0.2, 0.4, hz, 0.3)], 1, RATE)
        winner = model.classes[model.score_chunk(stranger).scores[0].argmax()]
        assert model.analyze(stranger.samples, rate=RATE)["label"].tolist() == [winner]
        assert model.identify(stranger.samples, rate=RATE)["label"].tolist() == [winner]


def test_jancovic_describes_the_strongest_tonal_bin_of_the_whole_range():
    clip, box = tones([(0, 1, 3000, 0.1), (0, 1, 15_000, 0.2), (0, 1, 700, 0.3)], 1), np.array([[0.2, 0.8, 2500, 3500]])
    recipes = [get_recipe(name) for name in ("jancovic-2011", "gmm-tonal")]
    published, improved = (each.description.for_detector(each.detector).describe(clip, box).values for each in recipes)
    np.testing.assert_allclose(published[:, 0], 44 * 44.1 / 128, rtol=1e-6)
    np.testing.assert_allclose(improved[:, 0], 3, atol=0.05)


def test_jancovic_takes_only_what_passes_its_threshold():
    detector, noise = get_recipe("jancovic-2011").detector, tones([], 20)
    assert detector.threshold_at(44_100) == 0.24 and detector.components(noise).sure.all()
    assert 0.003 < detector.tonal_frames(noise).mean() < 0.008


def test_jancovic_has_32_components_and_no_other():
    values = np.random.default_rng(0).standard_normal((200, 4))
    weights = get_recipe("jancovic-2011").classifier.fit(values, np.arange(200) % 2).scorer_.weights
    assert weights.shape == (2, 32) and weights.min() > 0


def test_multi_condition_models_see_only_the_noisy_copies(syllables):
    options = {"noise": "white", "snr_db": [0, 10], "set": {"recipe.classifier": "nn-mfcc"}}
    model = dunnock.train(syllables, recipe="fagerlund-2007", **options)
    assert model.scorer.bounds[-1] == 2 * len(syllables) and model.training["counts"]["low"]["syllables"] == 18
    assert model.identify(song("low"), rate=RATE)["label"].item() in model.classes
