import numpy as np
import pytest

from dunnock.audio.excerpts import read_excerpts
from dunnock.audio.recording import Recording
from dunnock.audio.writing import encode

RATE = 32000


@pytest.mark.parametrize("format", ["wav", "flac", "mp3"])
def test_excerpts_are_slices_of_the_whole_and_compressed_sound_is_read_once(format, tmp_path, monkeypatch):
    rng, path = np.random.default_rng(0), tmp_path / f"a.{format}"
    path.write_bytes(encode(rng.normal(0, 0.1, 20 * RATE), RATE, format))
    with Recording(path) as recording:
        whole = np.concatenate(list(recording.blocks()), axis=1)
    # Some overlap, one lies inside another, and the last two run past the end.
    spans_s = [(0, 0.1), (1, 7), (1.5, 2), (6.5, 8), (14, 14), (15, 15.5), (19, 25), (30, 31)]
    with Recording(path) as recording:
        passes, blocks = [], recording.blocks
        monkeypatch.setattr(recording, "blocks", lambda first: passes.append(first) or blocks(first))
        for (start_s, end_s), (first, samples) in zip(spans_s, read_excerpts(recording, spans_s), strict=True):
            np.testing.assert_array_equal(samples, whole[:, first : round(end_s * RATE)])
            assert first == start_s * RATE
    assert (len(passes) == 1) == (format == "mp3")
