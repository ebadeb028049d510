import numpy as np
import pandas as pd
import pytest

from dunnock.audio.writing import write_wav
from dunnock.discover import cluster_types
from dunnock.discover.cluster import cluster
from dunnock.discover.cluster_types import find_types
from dunnock.errors import LabelError

RATE = 32000


def blobs(sizes, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return 4 * rng.normal(size=(len(sizes), 30))[truth] + rng.normal(size=(len(truth), 30)), truth


def song(count=45):
    """Rising, falling and level whistles in turn, one every 0.3 s."""
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 0.002, round((0.3 * count + 0.3) * RATE))
    for number in range(count):
        hz = np.linspace(*[(2000, 4000), (4000, 2000), (6000, 6000)][number % 3], 3200) * rng.normal(1, 0.01)
        first = round(0.3 * (number + 1) * RATE)
        samples[first : first + 3200] += 0.2 * np.sin(2 * np.pi * hz.cumsum() / RATE) * np.hanning(3200) ** 0.3
    start_s = 0.3 * np.arange(1, count + 1)
    return samples, pd.DataFrame({"start_s": start_s, "end_s": start_s + 0.1, "kind": np.arange(count) % 3})


@pytest.mark.parametrize("sizes", [[500], [400, 200, 100, 50, 25], [2000, 20, 15], [30] * 20])
def test_it_finds_how_many_types_there_are(sizes):
    values, truth = blobs(sizes)
    types, typicality = find_types(values)
    assert len(sizes) <= len(set(types)) <= 1.1 * len(sizes)
    assert len(set(zip(types, truth, strict=True))) == len(set(types))
    assert (np.diff(np.bincount(types)) <= 0).all()
    assert typicality.max() == 1 and 0 < typicality.min() < 0.1


def test_rows_beyond_the_sample_join_their_types(monkeypatch):
    monkeypatch.setattr(cluster_types, "SAMPLE", 300)
    values, truth = blobs([3000, 2000, 1000])
    assert (find_types(values)[0] == truth).all()


@pytest.mark.parametrize("count", [1, 2, 3, 9, 200])
def test_identical_rows_are_one_type(count):
    assert find_types(np.ones((count, 5)))[0].tolist() == [0] * count


def test_the_number_may_be_given():
    assert len(set(find_types(blobs([100])[0], count=4)[0])) == 4


def test_raw_song_is_sorted_into_its_types():
    samples, truth = song()
    found = cluster(samples, rate=RATE)
    assert len(found) == len(truth)
    assert found["label"].nunique() <= 6
    assert (truth.groupby(found["label"])["kind"].nunique() == 1).all()


def test_a_manifest_keeps_exactly_its_rows(tmp_path, cli):
    samples, truth = song(18)
    write_wav(tmp_path / "song.wav", samples, RATE)
    given = truth.assign(file="song.wav", label="x").sample(frac=1, random_state=0)
    given = pd.concat([given, given[:1], given[:1].assign(file="lost.wav")], ignore_index=True)
    given.to_csv(tmp_path / "given.csv", index=False)
    done = cli("cluster", tmp_path / "given.csv", "-o", tmp_path / "types")
    found = pd.read_csv(tmp_path / "types/labels.csv")
    assert done.status == 1 and "lost.wav" in done.err
    pd.testing.assert_frame_equal(found[list(truth)], given[list(truth)])
    assert found["file"].tolist() == ["../song.wav"] * 19 + ["../lost.wav"]
    assert found["label"].iloc[-1] == "unknown" and set(found["previous_label"]) == {"x"}
    assert (found[:-1].groupby("label")["kind"].nunique() == 1).all()
    assert (tmp_path / "types/contact-sheet.html").read_text().count("<section>") == found["label"].nunique() - 1
    assert cli("cluster", tmp_path / "given.csv", "-o", tmp_path / "types").status == 2


def test_silence_is_a_clear_error():
    with pytest.raises(LabelError, match="no syllables"):
        cluster(np.zeros(RATE), rate=RATE)
