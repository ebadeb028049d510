import numpy as np
import pytest
from plain_tonal import plain_distance, plain_mask

from dunnock.audio.chunks import Chunker
from dunnock.audio.clip import Clip
from dunnock.detect.tonal import TonalDetector
from dunnock.errors import UsageError

RATE = 44_100


def noise(seconds, rate=RATE, seed=1):
    return np.random.default_rng(seed).standard_normal(round(seconds * rate), np.float32)


def whistle(seconds, start_s, end_s, hz, *, swing_hz=0.0, rate=RATE):
    """Unit power while it lasts; the pitch swings twice a second."""
    t = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * hz * t - swing_hz / 2 * np.cos(4 * np.pi * t)
    return (np.sqrt(2) * np.sin(phase) * ((t >= start_s) & (t < end_s))).astype(np.float32)


@pytest.mark.parametrize("frame", [32, 64, 128])
def test_maps_match_the_plain_version(frame):
    samples = noise(1) + whistle(1, 0.2, 0.8, 5000, swing_hz=1200)
    detector, clip = TonalDetector(frame, threshold=0.26), Clip(samples, RATE)
    # Only the lowest bins feel the removal of the DC offset.
    assert np.mean(np.abs(detector.distance_map(clip) - plain_distance(samples, frame))[8:] > 0.01) < 1e-3
    expected = plain_mask(samples, frame, 0.26)
    assert np.sum(detector.mask(clip) != expected) < 0.005 * expected.sum()
    assert expected.shape == (len(detector.frequencies_hz(clip)), len(detector.times_s(clip)))


@pytest.mark.parametrize(("rate", "frame"), [(8000, 64), (22_050, 32), (44_100, 64), (48_000, 128), (96_000, 64)])
def test_white_noise_is_accepted_at_the_papers_rate_and_makes_next_to_no_boxes(rate, frame):
    detector, clip = TonalDetector(frame), Clip(noise(40, rate), rate)
    assert 0.01 < detector.tonal_frames(clip).mean() < 0.02
    assert len(detector.detect(clip)) <= 3


def test_any_false_acceptance_can_be_asked_for():
    assert 0.08 < TonalDetector(false_acceptance=0.1).tonal_frames(Clip(noise(20), RATE)).mean() < 0.12


@pytest.mark.parametrize("rate", [16_000, 44_100, 192_000])
def test_a_sweep_at_0_db_is_one_box_with_its_contour(rate):
    loudness = np.sqrt(max(1, rate / RATE))  # the same noise per hertz
    samples = loudness * noise(2, rate) + whistle(2, 0.5, 1.5, 4000, swing_hz=1200, rate=rate) * (1 + (rate < RATE))
    (box,), (contour,) = TonalDetector().contours(Clip(samples, rate))
    np.testing.assert_allclose(box[:2], [0.5, 1.5], atol=0.015)
    np.testing.assert_allclose(box[2:], [2800, 5200], atol=700)
    assert np.median(np.abs(contour[:, 1] - 4000 - 1200 * np.sin(4 * np.pi * contour[:, 0]))) < 60


def test_two_birds_at_once_give_two_boxes():
    samples = 0.05 * noise(1) + whistle(1, 0.1, 0.7, 3000, swing_hz=300) + 0.3 * whistle(1, 0.3, 0.9, 7000)
    boxes = TonalDetector().detect(Clip(samples, RATE))
    np.testing.assert_allclose(boxes[:, :2], [[0.1, 0.7], [0.3, 0.9]], atol=0.015)
    np.testing.assert_allclose(boxes[:, 2:].mean(axis=1), [3000, 7000], atol=100)


@pytest.mark.parametrize("gains", [(1, 0.5, 0.3, 0.2, 0.1), (0.2, 1, 0.3, 0.2, 0.5), (0, 1, 0.7, 0.3)])
def test_harmonics_share_one_box_around_the_strongest(gains):
    partials = [gain * whistle(1, 0.2, 0.7, 2200 * n, swing_hz=150 * n) for n, gain in enumerate(gains, 1)]
    (box,) = TonalDetector().detect(Clip(0.02 * noise(1) + sum(partials), RATE))
    assert box[2] < 2200 * (np.argmax(gains) + 1) < box[3] < box[2] + 1500


def test_gain_and_offset_make_no_difference():
    samples = 0.3 * noise(1) + whistle(1, 0.2, 0.5, 1500)
    expected = TonalDetector().detect(Clip(samples, RATE))
    assert len(expected) == 1
    for changed in (samples * 1e-6, samples * 3e4, samples + 50):
        np.testing.assert_allclose(TonalDetector().detect(Clip(changed, RATE)), expected, rtol=1e-3)


def test_any_stretch_has_the_mask_of_the_whole():
    samples, detector = noise(3) + whistle(3, 0.5, 2.8, 4000, swing_hz=900), TonalDetector()
    whole = Clip(samples, RATE)
    for start in np.random.default_rng(0).integers(RATE, size=4):
        part = Clip(samples[start : start + 2 * RATE], RATE, int(start))
        first = np.searchsorted(detector.times_s(whole), detector.times_s(part)[600])
        np.testing.assert_array_equal(detector.mask(part)[:, 600:2000], detector.mask(whole)[:, first : first + 1400])


def test_chunks_give_the_boxes_of_the_whole_even_for_an_endless_tone():
    rate, detector = 16_000, TonalDetector()
    samples = 0.1 * noise(24, rate) + whistle(24, 0.7, 23, 2000, rate=rate) + whistle(24, 4.9, 5.2, 5100, rate=rate)
    chunker = Chunker(rate, margin_s=detector.margin_s, step_s=detector.step_s)
    parts = [(clip, detector.detect(clip)) for clip in chunker.push(samples) + chunker.finish()]
    whole = detector.detect(Clip(samples, rate))
    np.testing.assert_array_equal(np.vstack([boxes[clip.owns(boxes[:, 0])] for clip, boxes in parts]), whole)
    assert np.sum(whole[:, 1] - whole[:, 0]) == pytest.approx(22.6, abs=0.05)


@pytest.mark.parametrize("length", [0, 1, 63, 64, 200, 30_000])
@pytest.mark.parametrize("level", [0.0, 0.3])
def test_silence_of_any_length_has_nothing_tonal(length, level):
    detector, clip = TonalDetector(), Clip(np.full(length, level, np.float32), RATE, 7)
    assert detector.detect(clip).shape == (0, 4)
    assert not detector.mask(clip).any()
    assert len(detector.tonal_frames(clip)) == len(detector.times_s(clip))


def test_a_high_tone_is_found_though_codec_noise_is_not(real_data):
    from dunnock.audio.chunks import read_clip

    wind = read_clip(real_data / "noise" / "wind.ogg", end_s=30)
    assert (TonalDetector().detect(wind)[:, 2] < 12_000).all()
    tone = wind.samples.std() * whistle(30, 1, 1.2, 15_000, rate=wind.rate)
    assert (TonalDetector().detect(Clip(wind.samples + tone, wind.rate))[:, 2] > 12_000).sum() == 1


@pytest.mark.parametrize(
    "settings", [{"frame": 50}, {"threshold": 0}, {"threshold": np.nan}, {"false_acceptance": 1.4}, {"leniency": 0.5}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(UsageError, match="expected"):
        TonalDetector(**settings)
