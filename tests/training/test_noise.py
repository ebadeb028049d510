import numpy as np
import pytest
from made_birds import put

from dunnock.audio.clip import Clip
from dunnock.errors import UsageError
from dunnock.training.extraction.noise import Noise, noise_conditions

RATE = 8000
BOXES = np.array([[60.2, 60.4, 0, 4000], [60.6, 60.8, 0, 4000]])
SPANS = [slice(1600, 3200), slice(4800, 6400)]


def tone(hz, rate=RATE):
    return np.sin(2 * np.pi * hz * np.arange(rate) / rate).astype("f4")


def two_notes():
    """Powers of 0.5 and 0.005, a minute into a recording that has a DC offset."""
    level = np.zeros(RATE, "f4")
    level[SPANS[0]], level[SPANS[1]] = 1, 0.1
    return Clip(level * tone(1000) + np.float32(0.2), RATE, offset=60 * RATE)


def added(noise, boxes=BOXES, *, per_syllable=True, seed=0):
    return noise.added_to(two_notes(), boxes, per_syllable=per_syllable, seed=seed).samples - two_notes().samples


@pytest.mark.parametrize("snr_db", [-10, 0, 20])
def test_each_syllable_gets_the_snr_asked_for(snr_db):
    noise = added(Noise("white", snr_db))
    measured = [10 * np.log10(power / noise[span].var()) for power, span in zip([0.5, 0.005], SPANS, strict=True)]
    assert measured == pytest.approx([snr_db, snr_db], abs=0.01)


def test_one_level_is_set_against_the_mean_of_the_syllables_or_the_whole_clip():
    noise = added(Noise("white", 10), per_syllable=False)
    assert [noise[span].var() for span in SPANS] == pytest.approx([0.02525, 0.02525], rel=0.1)
    assert added(Noise("white", 10), BOXES[:0]).var() == pytest.approx(0.0101, rel=0.01)


def test_training_and_tests_hear_different_halves_of_a_noise_file(tmp_path):
    path = put(tmp_path / "hum.wav", 0.5 * np.r_[tone(300, 22050), tone(2000, 22050)], 22050)
    for part, own_hz, other_hz in [("train", 300, 2000), ("test", 2000, 300)]:
        for seed in range(5):
            power = np.abs(np.fft.rfft(added(Noise(str(path), 0, part), per_syllable=False, seed=seed))) ** 2
            assert power.argmax() == own_hz
            assert power[other_hz] < 1e-5 * power[own_hz]


def test_white_noise_repeats_only_for_the_same_seed_and_part():
    noise = added(Noise("white", 0))
    np.testing.assert_array_equal(added(Noise("white", 0)), noise)
    for other in (added(Noise("white", 0), seed=1), added(Noise("white", 0, "test"))):
        assert abs(np.corrcoef(noise, other)[0, 1]) < 0.1


@pytest.mark.parametrize("length", [0, 1, RATE])
def test_silence_stays_silent(length):
    clip = Clip(np.zeros(length, "f4"), RATE)
    np.testing.assert_array_equal(Noise("white", 0).added_to(clip, BOXES, per_syllable=True, seed=0).samples, 0)


def test_either_option_implies_the_other():
    assert noise_conditions(None, None, "train") == ()
    assert noise_conditions(None, [0], "test") == (Noise("white", 0, "test"),)
    assert [noise.snr_db for noise in noise_conditions("white", None, "train")] == [-10, -5, 0, 5, 10]


@pytest.mark.parametrize("snr_db", [0, np.int64(0), np.zeros(1), (0,), range(1)])
def test_levels_may_be_given_as_one_number_or_any_sequence(snr_db):
    assert noise_conditions(None, snr_db, "train") == (Noise("white", 0),)


def test_unusable_noise_is_named(tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    put(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    for name, cause in [("pink", "expected 'white'"), ("text.wav", "cannot be read"), ("silent.wav", "too silent")]:
        with pytest.raises(UsageError, match=cause) as error:
            added(noise_conditions(tmp_path / name, [0], "train")[0])
        assert name in str(error.value)
    with pytest.raises(UsageError, match="SNR"):
        Noise("white", np.nan)
