import numpy as np
import pytest
import soxr
from made_birds import RATE, put, song

from dunnock.evaluation.splits import recording_numbers

FORMS = {
    "same.flac": lambda x: (x, RATE),
    "lossy.mp3": lambda x: (x, RATE),
    "lossy.ogg": lambda x: (x, RATE),
    "quiet.wav": lambda x: (x / 10, RATE),
    "stereo.aiff": lambda x: (np.c_[x, x], RATE),
    "delayed.wav": lambda x: (np.r_[np.zeros(1105), x], RATE),
    "faster.wav": lambda x: (soxr.resample(x, RATE, 44_100), 44_100),
    "slower.wav": lambda x: (soxr.resample(x, RATE, 8000), 8000),
}


def numbers(paths):
    return recording_numbers([str(path) for path in paths]).tolist()


@pytest.mark.parametrize("name", FORMS)
def test_the_same_sound_in_another_form_is_the_same_recording(tmp_path, name):
    first, second = (song("low", seed=seed) for seed in (1, 2))
    found = numbers(
        [put(tmp_path / "1.wav", first), put(tmp_path / "2.wav", second), put(tmp_path / name, *FORMS[name](first))]
    )
    assert found[0] == found[2] != found[1]


def test_the_same_song_in_other_noise_or_another_song_in_the_same_noise_is_not(tmp_path):
    rng = np.random.default_rng(0)
    sounds = [song(bird, seed=seed) for seed in range(10) for bird in ("low", "high")]
    sounds += [song("low", seed=99) + rng.normal(0, 0.02, 2 * RATE) for _ in range(10)]
    assert len(set(numbers(put(tmp_path / f"{n}.wav", sound) for n, sound in enumerate(sounds)))) == 30


def test_single_syllables_match_only_their_exact_copies(tmp_path):
    rng, syllable = np.random.default_rng(0), song("low")[round(0.2 * RATE) : round(0.3 * RATE)]
    takes = [np.int16(20_000 * (syllable + rng.normal(0, 0.002, len(syllable)))) for _ in range(5)]
    found = numbers(
        put(tmp_path / f"{n}{suffix}", take) for suffix in (".wav", ".flac") for n, take in enumerate(takes)
    )
    assert len(set(found)) == 5 and found[:5] == found[5:]


def test_silence_and_unreadable_files_match_nothing_but_late_sound_does(tmp_path):
    late = np.r_[np.zeros(61 * 8000), song("low", rate=8000)]
    paths = [put(tmp_path / name, late, 8000) for name in ("late.wav", "late.flac")]
    paths += [put(tmp_path / name, np.zeros(RATE)) for name in ("a.wav", "b.wav")]
    found = numbers([*paths, tmp_path / "lost.wav"])
    assert found[0] == found[1] and len(set(found)) == 4
