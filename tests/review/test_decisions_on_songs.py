"""What a decision on a song or a syllable stores."""

import numpy as np
import pandas as pd
import pytest
from made_review import opened, song, songs_survey

from dunnock.errors import DunnockError, UsageError
from dunnock.review.songs import LONGEST_S
from dunnock.store.decisions import read_decisions
from dunnock.store.examples import gather_examples


@pytest.fixture
def survey(tmp_path):
    """Rows 0 to 2 are a robin's song, and 3 to 5 a wren's."""
    return songs_survey(tmp_path, [song("robin"), song("wren", 5)])


def stored(folder):
    return read_decisions(folder).sort_values(["file", "start_s"])["label"].tolist()


def test_each_kind_of_decision_becomes_the_right_example(survey):
    review = opened(survey)
    review.accept(0)
    review.reject(1)
    review.relabel(2, "  wren\xa0")
    review.relabel(3, "unknown")
    review.move(4, [5.35, 5.7, 2000, 4000])
    review.accept(4)
    review.draw(5, [6.2, 6.3, 1000, 2000], "wren")
    examples = gather_examples(survey)
    assert examples["label"].tolist() == ["robin", "noise", "wren", "noise", "wren", "wren"]
    assert examples["not_label"].tolist() == ["", "", "", "wren", "", ""]
    assert examples["start_s"].tolist() == [1, 1.4, 1.8, 5, 5.35, 6.2]
    again = opened(survey)
    assert again.decisions.keys() == review.decisions.keys()
    assert again.syllables(again.songs[1]) == review.syllables(review.songs[1]) == [3, 4, 5, 6]


def test_a_decision_covers_the_song_but_for_the_syllables_that_were_corrected(survey):
    review = opened(survey)
    review.reject(0)
    review.relabel(1, "wren")
    review.accept(None, song=0)
    assert stored(survey) == ["noise", "wren", "robin"]
    review.clear(None, song=0)
    review.move(0, [0.9, 1.2, 2000, 4000])
    review.reject(None, song=0)
    assert stored(survey) == ["noise"] * 3
    review.relabel(None, "tit", song=0)
    review.reject(2)
    opened(survey).accept(None, song=0)
    assert stored(survey) == ["robin", "robin", "noise"]
    assert read_decisions(survey)["start_s"].min() == 0.9


def test_a_bout_is_accepted_under_each_syllables_own_type(tmp_path):
    survey = songs_survey(tmp_path, [song(list("abcb"), syllables=4)], recipe="syllables")
    review = opened(survey)
    review.relabel(3, "a")
    review.draw(None, [2.5, 2.6, 2000, 3000], "d", song=0)
    review.accept(None, song=0)
    assert stored(survey) == list("abcad")
    again = opened(survey)
    assert len(again.songs.table) == 1 and again.decided[0].state == "accepted"


def test_endless_song_is_cut_into_cards_that_show_all_of_it(tmp_path):
    songs = opened(songs_survey(tmp_path, [song(syllables=120)])).songs
    parts = [songs[number] for number in range(len(songs.table))]
    assert [list(part.sounds) for part in parts] == np.arange(120).reshape(3, 40).tolist()
    assert all(part.box[1] - part.box[0] <= LONGEST_S for part in parts)


@pytest.mark.parametrize("label", ["wren", "noise", "unknown"])
def test_a_drawn_syllable_gets_the_reviewers_label_and_follows_its_song(survey, label):
    review = opened(survey)
    review.relabel(None, label, song=0)
    review.draw(None, [2.2, 2.4, 2000, 3000], song=0)
    assert stored(survey) == [label] * 4
    opened(survey).accept(None, song=0)
    assert stored(survey) == ["robin"] * 4


def test_a_box_stops_where_the_recording_does(survey):
    review = opened(survey)
    review.move(5, [5.8, 8.7, 2000, 20_000])
    review.draw(5, [7.9, 9, 1000, 2000])
    assert read_decisions(survey, pending=True)[["end_s", "high_hz"]].to_numpy().tolist() == [[8, 16_000], [8, 2000]]
    with pytest.raises(UsageError, match="no sound there"):
        review.draw(5, [8.1, 9, 1000, 2000])


def test_an_unknown_sound_cannot_be_accepted(tmp_path):
    survey = songs_survey(tmp_path, [song("unknown")])
    with pytest.raises(UsageError, match="no name to accept"):
        opened(survey).accept(None, song=0)
    opened(survey).move(0, [0.9, 1.2, 2000, 4000])
    assert stored(survey) == []


def test_undo_and_clear_reach_the_disk(survey):
    review = opened(survey)
    accepted, rejected = review.accept(0), review.reject(0)
    with pytest.raises(UsageError, match="decided again"):
        review.undo(accepted)
    review.undo(rejected)
    assert stored(survey) == ["robin"]
    cleared = review.clear(0)
    assert stored(survey) == [] and not review.decided and review.clear(0) is None
    review.undo(cleared)
    review.accept(3)
    review.undo(accepted)
    assert stored(survey) == ["wren"]
    review.undo(accepted)  # again, as after an answer that was lost
    assert stored(survey) == ["wren"]
    with pytest.raises(UsageError, match="nothing to undo"):
        review.undo(99)


def test_a_decision_that_cannot_be_stored_does_not_count(survey):
    review = opened(survey)
    (survey / "decisions.sqlite").mkdir()
    with pytest.raises(DunnockError):
        review.accept(0)
    assert not review.decisions and not review.decided


def test_decisions_outlive_a_run_of_another_model(survey):
    review = opened(survey)
    review.accept(None, song=0)
    review.reject(None, song=1)
    table = pd.read_csv(survey / "detections.csv")[:3]
    table.assign(start_s=table["start_s"] - 0.03, label="wren").to_csv(survey / "detections.csv", index=False)
    (survey / "journal.sqlite").unlink()  # so that the tables are taken in again
    review = opened(survey)
    outcomes = [(outcome.state, outcome.label, len(outcome.song.sounds)) for outcome in review.decided.values()]
    assert outcomes == [("relabelled", "robin", 3), ("rejected", "noise", 3)]
    for number in list(review.decided):
        review.accept(None, song=number)
    assert stored(survey) == ["wren"] * 6


def test_two_species_in_one_window_are_decided_apart(tmp_path):
    survey = songs_survey(tmp_path, [song("robin", syllables=1), song("wren", syllables=1)])
    table = pd.read_csv(survey / "detections.csv").assign(low_hz=np.nan, high_hz=np.nan, end_s=4)
    table.to_csv(survey / "detections.csv", index=False)
    opened(survey).accept(0)
    opened(survey).reject(1)
    assert {row: decision.label for row, decision in opened(survey).decisions.items()} == {0: "robin", 1: "noise"}


@pytest.mark.parametrize("seed", range(4))
def test_a_restart_finds_every_song_as_it_was_left(survey, seed):
    rng, review, actions = np.random.default_rng(seed), opened(survey), []
    for _ in range(25):
        card = review.songs[int(rng.integers(2))]
        row = rng.choice([None, None, *review.syllables(card)])
        start_s = card.box[1] + rng.uniform(0.1, 0.6)
        change, *arguments = [
            [review.accept],
            [review.reject],
            [review.clear],
            [review.relabel, "tit"],
            [review.draw, [start_s, start_s + 0.1, 6000, 7000]],
        ][rng.integers(5)]
        actions += filter(None, [change(row, *arguments, song=card.number)])
        if actions and rng.random() < 0.2:
            review.undo(actions.pop())

    def songs_of(review):
        songs = (outcome.song for outcome in review.decided.values())
        return {
            song.number: [(review.box(row), review.state(song, row)) for row in review.syllables(song)]
            for song in songs
        }

    assert songs_of(opened(survey)) == songs_of(review)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda review: review.relabel(0, " "),
        lambda review: review.relabel(0, "a\0b"),
        lambda review: review.move(0, [2, 1, 0, 100]),
        lambda review: review.draw(0, [1, np.nan, 0, 100]),
        lambda review: review.accept(6),
        lambda review: review.accept(-1),
        lambda review: review.accept(None),
        lambda review: review.accept(0, song=1),
        lambda review: review.name_cluster("robin", "wren"),
    ],
)
def test_mistakes_are_refused_and_store_nothing(survey, mistake):
    with pytest.raises(UsageError):
        mistake(opened(survey))
    assert stored(survey) == []
