"""The fitted detector, the syllable features and their recipe, on an invented bird whose boundaries are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soxr
from scipy.io import wavfile

from dunnock.audio.chunks import Chunker
from dunnock.audio.clip import Clip
from dunnock.describe.syllable import SyllableDescription
from dunnock.detect.fitted.detector import FittedDetector
from dunnock.errors import UsageError
from dunnock.model.loading import load_model
from dunnock.training.run import train

RATE = 32_000
SWEEPS = {"a": (2000, 20_000), "b": (5000, 0), "c": (900, -1500), "x": (3300, -15_000), "y": (1400, 4000)}


def syllable(kind, rng):
    """`b` has a pause inside that is longer than the gap after `a`, so no threshold gets both right."""
    t = np.arange(round(rng.uniform(0.07, 0.08) * RATE)) / RATE
    hz, slope = SWEEPS[kind]
    phase = 2 * np.pi * rng.uniform(0.98, 1.02) * (hz + slope * t / 2) * t
    sound = sum(np.sin(n * phase) / n for n in range(1, 6 if kind == "c" else 3))
    sound *= np.minimum(1, np.minimum(t, t[::-1]) / 0.002) * ((kind != "b") | (np.abs(t - 0.035) > 0.008))
    return sound * rng.uniform(0.05, 0.1)


def song(seed, syllables=30, floor=3e-4, kinds="abc"):
    rng = np.random.default_rng(seed)
    parts, rows = [np.zeros(RATE // 3)], []
    for kind in rng.choice(list(kinds), syllables):
        start = sum(map(len, parts))
        parts += [syllable(kind, rng), np.zeros(round((0.002 if kind == "a" else rng.uniform(0.04, 0.1)) * RATE))]
        rows.append((start / RATE, (start + len(parts[-2])) / RATE, np.nan, np.nan, kind))
    samples = np.concatenate([*parts, np.zeros(RATE // 3)])
    truth = pd.DataFrame(rows, columns=["start_s", "end_s", "low_hz", "high_hz", "label"])
    return (samples + floor * rng.standard_normal(len(samples))).astype(np.float32), truth


def boxes_of(truth):
    return truth.iloc[:, :4].to_numpy(np.float64)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, tables = tmp_path_factory.mktemp("bird"), []
    for seed in range(4):
        samples, truth = song(seed)
        wavfile.write(folder / f"{seed}.wav", RATE, samples)
        tables.append(truth.assign(file=str(folder / f"{seed}.wav")))
    train(pd.concat(tables), recipe="syllables", fully_annotated=True).save(folder / "model")
    return load_model(folder / "model")


@pytest.mark.parametrize(
    "change",
    [
        lambda x: (x, RATE),
        lambda x: (x * 1e-3 + 0.001, RATE),
        lambda x: (soxr.resample(x, RATE, 96_000), 96_000),
        lambda x: (np.pad(x, (0, 2 * RATE)), RATE),
    ],
    ids=["as recorded", "gain and offset", "faster rate", "padded with zeros"],
)
def test_a_new_song_is_cut_and_typed_as_its_user_would(model, change):
    samples, truth = song(10)
    samples, rate = change(samples)
    found = model.analyze(samples, rate=rate, keep_unknown=True)
    assert list(found["label"]) == list(truth["label"])
    np.testing.assert_allclose(found[["start_s", "end_s"]], truth[["start_s", "end_s"]], atol=0.005)
    assert found.query("label == 'b'").eval("3500 < low_hz < 5000 < high_hz").all()


def test_another_bird_is_unknown_even_in_the_type_that_the_two_share(model):
    samples, truth = song(12, kinds="bxy")
    found = model.analyze(samples, rate=RATE, keep_unknown=True)
    assert len(found) >= 0.9 * len(truth) and set(found["label"]) == {"unknown"}
    assert "b" in set(replace(model, songs=None).analyze(samples, rate=RATE)["label"])


def test_chunks_give_the_boxes_of_the_whole(model):
    samples, detector = song(11, syllables=130)[0], model.detector
    chunker = Chunker(RATE, margin_s=detector.margin_s, step_s=detector.step_s)
    parts = [(clip, detector.detect(clip)) for clip in chunker.push(samples) + chunker.finish()]
    joined = np.vstack([boxes[clip.owns(boxes[:, 0])] for clip, boxes in parts])
    np.testing.assert_array_equal(joined, detector.detect(Clip(samples, RATE)))


@pytest.mark.parametrize("length", [0, 1, 300, 3 * RATE])
@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_silence_and_steady_noise_hold_no_syllable(model, length, noise):
    clip = Clip(0.2 + noise * np.random.default_rng(0).standard_normal(length, np.float32), RATE, 12_345)
    for detector in (model.detector, FittedDetector()):
        assert detector.detect(clip).shape == (0, 4)
    for boxes in (np.empty((0, 4)), np.array([[0.39, 0.39, np.nan, np.nan], [0.4, 9.0, 100, 200]])):
        values = model.description.describe(clip, boxes).values
        assert values.shape == (len(boxes), 770)
        assert np.isfinite(values).all()


def test_labels_that_say_nothing_of_boundaries_leave_the_thresholds():
    samples, truth = song(0)
    clip, detector = Clip(samples, RATE), FittedDetector()
    for annotated in ([], [(clip, boxes_of(truth)[:5])], [(clip, np.array([[0.3, 4.0, np.nan, np.nan]]))]):
        assert detector.fitted(annotated, fully_annotated=True) is detector


@pytest.mark.parametrize("floor", [0.0, 1e-3])
def test_the_thresholds_find_plain_syllables(floor):
    rng = np.random.default_rng(0)
    samples = floor * rng.standard_normal(2 * RATE)
    for start, kind in ((8000, "a"), (40_000, "c")):
        samples[start : start + 2200] += syllable(kind, rng)[:2200]
    boxes = FittedDetector().detect(Clip(samples.astype(np.float32), RATE))
    np.testing.assert_allclose(boxes[:, :2], np.array([[8000, 10_200], [40_000, 42_200]]) / RATE, atol=0.006)


def test_unlabelled_syllables_are_not_learned_as_silence():
    songs = [song(seed) for seed in range(4)]
    partial = [(Clip(samples, RATE), boxes_of(truth[::3])) for samples, truth in songs]
    samples, truth = song(10)
    detector = FittedDetector().fitted(partial, fully_annotated=False)
    assert detector.labelled_share == pytest.approx(1 / 3, abs=0.08)
    boxes = detector.detect(Clip(samples, RATE))
    np.testing.assert_allclose(boxes[:, :2], boxes_of(truth)[:, :2], atol=0.008)


def test_a_syllable_in_noise_stays_nearest_to_its_own_kind():
    (clean, known), (noisy, heard) = song(0), song(1, floor=0.1)
    near, far = (
        SyllableDescription().describe(Clip(samples, RATE), boxes_of(truth)).values
        for samples, truth in ((clean, known), (noisy, heard))
    )
    nearest = np.linalg.norm(far[:, None] - near, axis=2).argmin(axis=1)
    assert list(known["label"][nearest]) == list(heard["label"])


def test_damaged_stages_are_refused(model):
    layers = model.detector.layers
    for settings in ({"layers": layers[1:]}, {"layers": layers[:-1]}, {"shortest_s": np.nan}, {"layout": 24}):
        with pytest.raises(UsageError):
            FittedDetector(**settings)
    with pytest.raises(UsageError):
        SyllableDescription(slices=0)
