import numpy as np
import pandas as pd
import pytest
from made_song import whistled

from dunnock.audio.writing import write_wav
from dunnock.discover import cluster_types
from dunnock.discover.cluster import cluster
from dunnock.discover.cluster_types import find_types
from dunnock.errors import LabelError
from dunnock.synth.voice import RATE


def blobs(sizes, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return 4 * rng.normal(size=(len(sizes), 30))[truth] + rng.normal(size=(len(truth), 30)), truth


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
    samples, truth = whistled("abc" * 15)
    found = cluster(samples, rate=RATE)
    assert len(found) == len(truth)
    assert found["label"].nunique() <= 6
    assert (truth.groupby(found["label"])["label"].nunique() == 1).all()


def test_a_manifest_keeps_exactly_its_rows(tmp_path, cli):
    samples, truth = whistled("abc" * 6)
    write_wav(tmp_path / "song.wav", samples, RATE)
    given = truth.assign(file="song.wav", note="kept").sample(frac=1, random_state=0)
    given = pd.concat([given, given[:1], given[:1].assign(file="lost.wav")], ignore_index=True)
    given.to_csv(tmp_path / "given.csv", index=False)
    done = cli("cluster", tmp_path / "given.csv", "-o", tmp_path / "types")
    found = pd.read_csv(tmp_path / "types/labels.csv")
    assert done.status == 1 and "lost.wav" in done.err
    kept = ["start_s", "end_s", "note"]
    pd.testing.assert_frame_equal(found[kept], given[kept])
    assert found["file"].tolist() == ["../song.wav"] * 19 + ["../lost.wav"]
    assert found["label"].iloc[-1] == "unknown" and found["previous_label"].equals(given["label"])
    assert (found[:-1].groupby("label")["previous_label"].nunique() == 1).all()
    assert (tmp_path / "types/contact-sheet.html").read_text().count("<section>") == found["label"].nunique() - 1
    assert cli("cluster", tmp_path / "given.csv", "-o", tmp_path / "types").status == 2


def test_silence_is_a_clear_error():
    with pytest.raises(LabelError, match="no syllables"):
        cluster(np.zeros(RATE), rate=RATE)
