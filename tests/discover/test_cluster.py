import numpy as np
import pandas as pd
import pytest
from made_birds import STARTS_S, SYLLABLE_S, put, song
from made_song import whistled

from dunnock.audio.writing import write_wav
from dunnock.discover import density_clustering
from dunnock.discover.cluster import cluster, split_type
from dunnock.discover.density_clustering import find_types
from dunnock.errors import LabelError, UsageError
from dunnock.review.folder import open_folder
from dunnock.review.review import Review
from dunnock.synth.voice import RATE
from dunnock.view.card import embedded_cards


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
    monkeypatch.setattr(density_clustering, "SAMPLE", 300)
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


def test_any_iterable_of_recordings_or_tables_will_do(tmp_path):
    samples, truth = whistled("abc" * 4)
    write_wav(tmp_path / "song.wav", samples, RATE)
    found = cluster(tmp_path.rglob("*.wav"))
    assert len(found) == len(truth) and found.equals(cluster(tmp_path))
    assert cluster([samples], rate=RATE)["label"].equals(cluster(samples, rate=RATE)["label"])
    halves = (found[["file", "start_s", "end_s"]][rows] for rows in (slice(5), slice(5, None)))
    assert cluster(halves)["label"].equals(found["label"])


def test_each_syllable_is_heard_on_its_own_channel(tmp_path):
    duet = str(put(tmp_path / "duet.wav", np.c_[song("low"), song("high")], 24_000))
    rows = pd.DataFrame({"file": duet, "start_s": STARTS_S.repeat(2), "channel": [1, 2] * 6})
    rows["end_s"] = rows["start_s"] + SYLLABLE_S
    assert cluster(rows, types=2).groupby("channel")["label"].agg(set).tolist() in (
        [{"type-01"}, {"type-02"}],
        [{"type-02"}, {"type-01"}],
    )
    found = cluster(rows.assign(channel=[1, np.nan] * 6), types=2, channel=2)
    assert found["channel"].tolist() == [2] * 12


def test_review_and_the_contact_sheet_play_the_channel_that_was_clustered(tmp_path, cli):
    put(tmp_path / "duet.wav", np.c_[song("low"), song("high")], 24_000)
    assert cli("cluster", tmp_path / "duet.wav", "--channel", 2, "-o", tmp_path / "types").status == 0
    review = Review(open_folder(tmp_path / "types"))
    first = review.folder.table[:1]
    assert review.channel(0) == 2
    assert embedded_cards(first)[0].picture == embedded_cards(first.drop(columns="channel"), channel=2)[0].picture
    assert embedded_cards(first)[0].picture != embedded_cards(first.drop(columns="channel"))[0].picture


def test_a_type_that_holds_two_is_split_between_them(tmp_path):
    samples, truth = whistled("aab" * 5)
    write_wav(tmp_path / "song.wav", samples, RATE)
    rows = truth.assign(file=str(tmp_path / "song.wav"), low_hz=np.nan, high_hz=np.nan)[::-1]
    rows.loc[99] = rows.loc[2].replace({rows["file"][2]: str(tmp_path / "lost.wav")})
    assert split_type(rows.astype({"file": "category"})).tolist() == [True, False, False] * 5 + [False]
    for same in (rows[:0], rows[:1], rows.iloc[[0, 0, 0]]):
        with pytest.raises(UsageError, match="cannot be split"):
            split_type(same)


def test_cage_noise_and_lone_calls_are_set_apart_unless_the_rows_are_given(tmp_path):
    rng, pause = np.random.default_rng(0), np.zeros(RATE // 2)
    knocks = [np.r_[pause, rng.normal(0, 0.2, 1500) * np.exp(-np.arange(1500) / 500), pause] for _ in range(8)]
    parts = [whistled("ab" * 20)[0], *knocks, *(whistled(letter, seed)[0] for seed, letter in enumerate("cccccccca"))]
    samples = np.concatenate(parts)
    write_wav(tmp_path / "cage.wav", samples + rng.normal(0, 0.004, len(samples)), RATE)
    found = cluster(tmp_path, types=2)
    assert set(found["label"][40:48]) <= {"noise", "unknown"}
    assert found["label"][48:].tolist() == ["noise"] * 8 + ["unknown"]
    assert set(found["label"][:40]) == {"type-01", "type-02"} and found["label"][:40:2].nunique() == 1
    for whole in (cluster(tmp_path, keep_all=True), cluster(found)):
        assert whole["label"].str.startswith("type-").all()


def test_a_bird_that_always_sings_slowly_loses_nothing():
    samples = np.concatenate([whistled(letter, seed)[0] for seed, letter in enumerate("ab" * 8)])
    assert cluster(samples, rate=RATE)["label"].str.startswith("type-").tolist() == [True] * 16


@pytest.mark.parametrize("seed", range(3))
def test_a_type_is_one_across_sessions_but_close_types_of_one_session_stay_two(seed):
    rng = np.random.default_rng(seed)
    truth, recordings = rng.integers(3, size=600), np.arange(600) // 30
    # Types 0 and 1 are closer than the sessions, and all are far apart beside their scatter.
    values = np.diag([0.2, 0.2, 1, 0.35])[truth] + 0.35 * np.eye(4)[3] * (recordings[:, None] >= 10)
    values += rng.normal(0, 0.01, values.shape)
    assert len(set(find_types(values)[0])) == 6
    types = find_types(values, recordings=recordings)[0]
    assert len(set(types)) == len(set(zip(types, truth, strict=True))) == 3
    assert len(set(find_types(values, recordings=np.arange(600))[0])) == 6  # A file for each syllable says nothing.
