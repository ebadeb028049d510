import numpy as np
import pytest

from dunnock.audio.chunks import Chunker
from dunnock.audio.clip import Clip
from dunnock.detect.base import own_boxes
from dunnock.detect.energy import EnergyDetector, settle_threshold
from dunnock.errors import UsageError

NOTES = [(0.3, 0.4, 3000), (0.8, 1.1, 6000), (1.5, 1.55, 1500)]


def song(notes=NOTES, rate=32000, duration_s=2.0, noise=0.01):
    time_s = np.arange(int(duration_s * rate)) / rate
    samples = noise * np.random.default_rng(0).standard_normal(len(time_s))
    for start_s, end_s, hz in notes:
        inside = slice(round(start_s * rate), round(end_s * rate))
        samples[inside] += 0.3 * np.sin(2 * np.pi * hz * time_s[inside])
    return samples.astype(np.float32)


def detect(samples, rate=32000):
    return EnergyDetector().detect(Clip(samples, rate))


@pytest.mark.parametrize("noise", [0, 0.01, 0.1])
@pytest.mark.parametrize("rate", [16000, 44100, 48000, 384000])
def test_tones_are_boxed_in_time_and_frequency(rate, noise):
    boxes, truth = detect(song(rate=rate, noise=noise), rate), np.array(NOTES)
    np.testing.assert_allclose(boxes[:, :2], truth[:, :2], atol=0.007)
    assert (boxes[:, 2] < truth[:, 2]).all() and (truth[:, 2] < boxes[:, 3]).all()
    assert (boxes[:, 3] - boxes[:, 2] < 1000).all()


def test_threshold_is_the_fixed_point_of_the_papers_iteration():
    level_db = np.r_[np.linspace(-50, -30, 101), np.linspace(-10, 0, 300)]
    assert settle_threshold(level_db, 0.1, 0) == pytest.approx(-48 / 2)
    assert settle_threshold(level_db + 17, 0.1, 0) == pytest.approx(17 - 48 / 2)
    assert settle_threshold(level_db, 0.1, 25) == pytest.approx(-40 + 25)


@pytest.mark.parametrize(("gap_s", "count"), [(0.014, 1), (0.03, 2)])
def test_only_close_candidates_are_joined(gap_s, count):
    assert len(detect(song([(0.5, 0.6, 3000), (0.6 + gap_s, 0.8, 3000)]))) == count


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (32768, 0), (0.5, 0.4)])
def test_gain_and_offset_change_nothing(gain, offset):
    np.testing.assert_array_equal(detect(song() * np.float32(gain) + np.float32(offset)), detect(song()))


def test_padding_and_a_fade_in_are_not_taken_for_the_noise():
    padded = np.r_[song(), np.zeros(64000, np.float32)]
    padded[:1600] *= np.geomspace(1e-6, 1, 1600)
    np.testing.assert_allclose(detect(padded)[:, :2], np.array(NOTES)[:, :2], atol=0.007)


@pytest.mark.parametrize("samples", [np.zeros(0), np.ones(1), np.arange(9), np.full(64000, 0.2), song([])])
def test_nothing_is_found_in_nothing(samples):
    assert detect(samples.astype(np.float32)).shape == (0, 4)


def test_a_long_tone_in_digital_silence_is_covered_by_bounded_boxes():
    boxes = detect(song([(1, 3.5, 2000)], duration_s=5, noise=0))
    assert (boxes[:, 1] - boxes[:, 0]).max() <= EnergyDetector().max_s
    assert (boxes[:, 1] - boxes[:, 0]).sum() == pytest.approx(2.5, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_chunks_of_one_step_give_the_boxes_of_the_whole(seed):
    random, detector = np.random.default_rng(seed), EnergyDetector()
    edges = np.cumsum(random.lognormal(-1.3, 1.2, 120)).reshape(-1, 2)
    samples = song([(*span, random.uniform(1000, 3500)) for span in edges], 8000, 40)
    samples *= np.exp(np.sin(np.arange(len(samples)) / 20000))
    chunker = Chunker(8000, margin_s=detector.margin_s, step_s=detector.step_s)
    parts = [own_boxes(detector, clip) for clip in [*chunker.push(samples), *chunker.finish()]]
    whole = detect(samples, 8000)
    assert len(whole) > 20
    np.testing.assert_array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize("wrong", [{"max_s": 0}, {"frame_s": np.nan}, {"low_hz": 2e4}, {"noise_quantile": 2}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        EnergyDetector(**wrong)
