from itertools import groupby

import numpy as np
import pytest
import soundfile

from dunnock.audio.identity import chunk_content, read_sound
from dunnock.audio.silence import find_silences

RATE = 4001


@pytest.fixture
def stereo():
    return np.random.default_rng(0).integers(-3000, 3000, (61 * RATE, 2), np.int16)


def sound_of(path, samples, rate=RATE, channel=None, **options):
    soundfile.write(path, samples, rate, **options)
    return read_sound(path, channel)[0]


def test_lossless_formats_of_one_recording_have_one_id(stereo, tmp_path):
    kinds = [("wav", "PCM_16"), ("wav", "PCM_24"), ("flac", "PCM_16"), ("aiff", "PCM_16")]
    ids = {sound_of(tmp_path / f"a.{suffix}", stereo, subtype=subtype) for suffix, subtype in kinds}
    assert ids == {sound_of(tmp_path / "a.wav", stereo / 32768, subtype="FLOAT")} != {""}


def test_any_other_sound_has_another(stereo, tmp_path):
    path = tmp_path / "a.wav"
    others = [stereo, stereo[:-1], stereo[:, ::-1], -stereo, stereo[:, 0], np.roll(stereo, 2, axis=0)]
    ids = [*(sound_of(path, samples) for samples in others), sound_of(path, stereo, RATE + 1)]
    ids += [sound_of(path, stereo, channel=channel) for channel in (1, 2)]
    assert len(set(ids)) == len(ids)


def test_a_click_in_silence_has_a_digest_for_each_place():
    places = np.eye(4100, dtype=np.float32)
    assert len({chunk_content(row[None], 0, RATE).digest for row in places}) == len(places)


@pytest.mark.parametrize("seed", range(5))
def test_silences_are_those_of_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(2, 8000)).astype(np.float32)
    for start, length in rng.integers(0, [8000, 900], (6, 2)):
        samples[: rng.integers(1, 3), start : start + length] = rng.choice([0, 0.25])
    flat = [all(len(set(row)) == 1 for row in samples[:, at : at + 80].tolist()) for at in range(0, 8000, 80)]
    runs = [list(frames) for is_flat, frames in groupby(range(100), flat.__getitem__) if is_flat]
    expected = [(2 + run[0] / 100, 2 + (run[-1] + 1) / 100) for run in runs]
    np.testing.assert_allclose(find_silences(samples, 16000, 8000), expected)
