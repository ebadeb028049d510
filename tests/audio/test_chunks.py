import tracemalloc

import numpy as np
import pytest
import soundfile
from audio_files import chirp, wav_bytes

from dunnock.audio.chunks import Chunker, chunks, read_clip
from dunnock.audio.recording import Recording
from dunnock.errors import AudioError, UsageError

RATE = 8000


def described(clips):
    return [(clip.offset, clip.core_s, clip.samples.tobytes()) for clip in clips]


@pytest.mark.parametrize("seed", range(30))
def test_chunks_are_plain_slices_whatever_the_blocks(seed):
    random = np.random.default_rng(seed)
    step, margin = random.choice([250, 1000]), random.choice([0, 125, 2500])
    samples = random.normal(size=random.choice([0, 1, 3 * step, 3 * step + 1, random.integers(9000)])).astype("f4")
    chunker = Chunker(RATE, margin_s=margin / RATE, step_s=step / RATE)
    blocks = np.split(samples, np.sort(random.integers(0, len(samples) + 1, 8)))
    clips = [clip for block in blocks for clip in chunker.push(block)] + chunker.finish()
    assert described(clips) == [
        (
            max(at - margin, 0),
            (at / RATE, (at + step) / RATE),
            samples[max(at - margin, 0) : at + step + margin].tobytes(),
        )
        for at in range(0, len(samples), step)
    ]
    assert (sum(clip.owns(np.arange(len(samples)) / RATE) for clip in clips) == np.ones(len(samples))).all()


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.aiff", "a.w64", "a.caf", "a.mp3"])
def test_seeking_gives_the_same_chunks_as_reading_through(tmp_path, name):
    soundfile.write(tmp_path / name, np.random.default_rng(0).normal(0, 0.1, (RATE * 121, 2)), RATE)
    with Recording(tmp_path / name) as recording:
        whole = described(chunks(recording, margin_s=2))
        assert (len(whole), recording.end_s, recording.seekable) == (3, 121, name != "a.mp3")
        for first, stop in [(1, 2), (0, 1), (2, None), (1, 1), (7, 9)]:
            assert described(chunks(recording, margin_s=2, first=first, stop=stop)) == whole[first:stop]
        assert (recording.end_s, recording.problem) == (121, None)


def test_a_stretch_knows_its_place():
    samples = np.arange(RATE, dtype="f4")
    clip = read_clip(samples, rate=RATE, start_s=0.5, end_s=7)
    assert (clip.offset, clip.samples.tolist()) == (4000, samples[4000:].tolist())
    assert not len(read_clip(samples, rate=RATE, start_s=2).samples)
    assert not len(read_clip(samples[:0], rate=RATE).samples)


@pytest.mark.parametrize("gains", [(1, 1), (0, 1), (1, -1), (0, 0, 1, -1)])
@pytest.mark.parametrize("shared_noise", [0, 1, -1])
def test_the_bird_survives_mixing(gains, shared_noise):
    random, bird = np.random.default_rng(0), chirp(RATE, 30, at_s=10)
    common = shared_noise * random.normal(0, 0.3, len(bird))
    channels = [gain * bird + random.normal(0, 0.05, len(bird)) for gain in gains]
    channels[-2] += abs(shared_noise) * common
    channels[-1] += shared_noise * common
    mixed = read_clip(np.array(channels), rate=RATE).samples[10 * RATE :][:800]
    whistle = bird[10 * RATE :][:800]
    assert abs(mixed @ whistle / (whistle @ whistle)) == pytest.approx(np.abs(gains).mean(), abs=0.1)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_steady_tone_survives_mixing(sign):
    tone = np.sin(np.arange(RATE, dtype="f4"))
    np.testing.assert_array_equal(read_clip(np.c_[tone, sign * tone], rate=RATE).samples, tone)


def test_steady_noise_is_added_as_it_is():
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 10 * RATE)).astype("f4")
    noise[1] -= 0.3 * noise[0]
    np.testing.assert_allclose(read_clip(noise, rate=RATE).samples, noise.mean(axis=0), atol=1e-6)


def test_a_stream_may_reuse_its_buffer_and_send_integers():
    chunker, block = Chunker(RATE, margin_s=0), np.full(2, 16384, "i2")
    chunker.push(block)
    floats = np.full(1, 0.25, "f4")
    chunker.push(floats)
    floats[:] = 0
    assert chunker.finish()[0].samples.tolist() == [0.5, 0.5, 0.25]


def test_a_stream_refuses_nan_and_a_change_of_channels():
    chunker = Chunker(RATE, margin_s=0)
    chunker.push(np.zeros(9))
    with pytest.raises(AudioError, match="NaN"):
        chunker.push(np.array([0, np.nan]))
    with pytest.raises(UsageError, match="same channels"):
        chunker.push(np.zeros((2, 9)))


def test_fifteen_hours_in_flat_memory_without_drift(tmp_path):
    length = 15 * 3600 * 4000
    with (tmp_path / "long.wav").open("wb") as file:
        file.write(wav_bytes([], 4000, stated=2 * length))
        file.seek(2 * (length - 1), 1)
        file.write(np.int16(16384).tobytes())
    tracemalloc.start()
    with Recording(tmp_path / "long.wav") as recording:
        for clip in chunks(recording, margin_s=1):
            last = clip
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (last.offset + last.samples.argmax(), last.end_s) == (length - 1, 15 * 3600)
    assert peak < 10e6
