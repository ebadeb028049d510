"""A verdict means what its reviewer meant, whatever the others do."""

import shutil

import made_birds
import numpy as np
import pandas as pd
import pytest
from made_review import analysed_survey, opened, scattered_songs, song, songs_survey

import dunnock
from dunnock.errors import UsageError
from dunnock.review.folder import open_folder
from dunnock.review.queues import Queues, View
from dunnock.review.review import Review
from dunnock.store.decisions import carry_decisions, read_decisions
from dunnock.survey.reviewed import disagreements
from dunnock.view.review.page import ReviewPage


@pytest.fixture
def survey(tmp_path):
    """Rows 0 to 2 are a robin's song, and 3 to 5 a wren's."""
    return songs_survey(tmp_path, [song("robin"), song("wren", 5)])


def signed(folder, name):
    return Review(open_folder(folder), name)


def states(folder):
    return dunnock.summarize(folder).species().set_index("label")["state"].to_dict()


def test_only_a_verdict_confirms(survey):
    review = opened(survey)
    review.move(0, [0.98, 1.2, 2500, 3500])
    review.draw(None, [2.2, 2.21, 3000, 3100], song=0)
    review.note(None, "two birds?", song=0)
    review.doubt(None, song=1)
    assert states(survey) == {"robin": "unverified", "wren": "unverified"}
    again = opened(survey)
    assert [again.outcome(again.songs[number]).state for number in (0, 1)] == ["open", "unsure"]
    again.accept(None, song=0)
    assert states(survey)["robin"] == "confirmed"
    accepted = read_decisions(survey).sort_values("start_s")
    assert accepted["start_s"].tolist() == [0.98, 1.4, 1.8, 2.2] and set(accepted["note"]) == {"two birds?"}


def test_rejecting_the_rest_leaves_an_accepted_syllable(survey):
    review = opened(survey)
    review.accept(1)
    review.reject(None, song=0)
    assert read_decisions(survey).sort_values("start_s")["label"].tolist() == ["noise", "robin", "noise"]


@pytest.mark.parametrize("servers", [1, 2])
def test_tabs_get_different_cards_until_one_leaves(tmp_path, servers):
    folder = songs_survey(tmp_path, scattered_songs(30), seconds=30)
    pages = [ReviewPage(opened(folder)) for _ in range(servers)]

    def cards(tab):
        return {card["song"] for card in pages[tab % servers].answer("queue", tab=str(tab), view={}, start=0)["cards"]}

    first, second = cards(0), cards(1)
    assert len(first) == len(second) == 12 and first.isdisjoint(second)
    pages[0].answer("leave", tab="0")
    assert cards(1) == first


def test_a_key_press_never_replaces_a_decision_that_its_tab_has_not_shown(survey):
    page, request = ReviewPage(opened(survey)), {"view": {"state": "all"}, "shown": [0, 1], "song": 0, "row": None}
    for tab in "ab":
        page.answer("queue", tab=tab, view={"state": "all"}, start=0)
    assert not page.answer("accept", tab="a", **request)["disputed"]
    clash = page.answer("reject", tab="b", **request)
    assert clash["disputed"] and "Your verdict settles it" in clash["cards"][0]["html"]
    assert states(survey)["robin"] == "unverified"
    assert not page.answer("accept", tab="b", **request)["disputed"]
    assert states(survey)["robin"] == "confirmed"


def test_two_reviewers_who_disagree_both_stay_and_a_third_settles(survey):
    signed(survey, "first").accept(None, song=0)
    signed(survey, "second").relabel(None, "tit", song=0)
    assert states(survey) == {"robin": "unverified", "wren": "unverified"}
    listed = disagreements(dunnock.Survey(survey))
    assert set(zip(listed["reviewer"], listed["said"], strict=True)) == {("first", "robin"), ("second", "tit")}
    third = signed(survey, "third")
    assert Queues(third).page(View("presence"), 0, 12).songs[0] == 0
    third.reject(None, song=0)
    assert states(survey) == {"wren": "unverified"} and set(read_decisions(survey)["reviewer"]) == {"third"}


def test_copies_merge_to_one_result_in_any_order(survey, tmp_path):
    undone = signed(survey, "first")
    action = undone.reject(None, song=1)
    other = shutil.copytree(survey, tmp_path / "other")
    undone.undo(action)
    undone.accept(None, song=0)
    signed(other, "second").reject(None, song=0)
    results = []
    for name, order in (("ab", [survey, other]), ("ba", [other, survey])):
        target = shutil.copytree(survey, tmp_path / name, ignore=shutil.ignore_patterns("decisions.sqlite"))
        for source in order * 2:
            carry_decisions(source, target)
        dunnock.summarize(target).save()
        results.append([(target / "summary" / table).read_text() for table in ("species.csv", "disagreements.csv")])
        assert states(target) == {"robin": "unverified", "wren": "unverified"}
    assert results[0] == results[1]


def test_a_verdict_on_a_file_that_other_sound_has_replaced_is_refused(tmp_path, tmp_path_factory):
    folder = analysed_survey(tmp_path, tmp_path_factory.getbasetemp())
    review = opened(folder)
    made_birds.put(folder.parent / "audio/0.wav", made_birds.song("low"))
    with pytest.raises(UsageError, match="no longer the sound"):
        review.accept(None, song=0)
    assert read_decisions(folder).empty


def test_decided_songs_stay_decided_after_a_restart_a_new_model_and_going_back(tmp_path, tmp_path_factory, cli):
    folder = analysed_survey(tmp_path, tmp_path_factory.getbasetemp())
    dunnock.analyze(folder / "survey-model.dunnock", folder, folder, threshold=0.5)
    before, review = (folder / "detections.csv").read_bytes(), opened(folder)
    cards = Queues(review).page(View("teaching"), 0, 14).songs
    for number in cards:
        is_high = review.songs[number].box[2] > 4800
        review.relabel(None, "high" if is_high else "noise", song=number, chosen_by="teaching")
    verdicts = read_decisions(folder)[["file", "start_s", "label"]]

    for command in ([], ["--apply"], ["--revert"]):
        assert not command or cli("learn", folder, *command).status == 0
        assert ((folder / "detections.csv").read_bytes() == before) == (command != ["--apply"])
        outcomes = [outcome for outcome in opened(folder).decided.values() if not outcome.repeat]
        assert len(outcomes) == len(cards) and "open" not in {outcome.state for outcome in outcomes}
        pd.testing.assert_frame_equal(read_decisions(folder)[["file", "start_s", "label"]], verdicts)
    assert "began with" in cli("learn", folder, "--revert").err


def test_the_first_command_goes_on_with_the_learned_model(tmp_path, tmp_path_factory):
    folder = analysed_survey(tmp_path, tmp_path_factory.getbasetemp())
    first = shutil.copy(folder / "survey-model.dunnock", tmp_path / "first.dunnock")
    opened(folder).reject(None, song=0)
    learned = dunnock.learn(folder, apply=True)
    made_birds.put(folder.parent / "audio/new.wav", made_birds.song("high", seed=99))
    survey = dunnock.analyze(first, folder.parent / "audio", folder, workers=1)
    fresh = dunnock.analyze(learned, folder.parent / "audio", folder.parent / "fresh", threshold=0.05, workers=1)
    assert survey.about["model"] == "model-2.dunnock" and survey.detections().equals(fresh.detections())


def test_an_accepted_hit_is_confirmed_in_the_survey_until_it_is_withdrawn(tmp_path, tmp_path_factory, cli):
    folder = analysed_survey(tmp_path, tmp_path_factory.getbasetemp())
    example = made_birds.put(tmp_path / "example.wav", made_birds.song("high", seed=77))
    assert cli("search", example, folder, "--label", "high", "-o", tmp_path / "hits").status == 0
    review = opened(tmp_path / "hits")
    review.accept(0)
    review.reject(1)
    assert states(folder)["high"] == "confirmed" and len(read_decisions(folder)) == 1
    rejected = review.reject(0)
    assert states(folder)["high"] == "unverified" and read_decisions(folder).empty
    review.undo(rejected)
    assert states(folder)["high"] == "confirmed"


def test_measure_takes_a_surveys_syllables_as_the_review_leaves_them(survey):
    assert dunnock.measure(survey)["label"].tolist() == ["robin"] * 3 + ["wren"] * 3
    opened(survey).reject(None, song=0)
    assert np.array_equal(dunnock.measure(survey)["start_s"], [5, 5.4, 5.8])
