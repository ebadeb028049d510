"""From review to a model or to thresholds, and back to review, on a survey that a real model made."""

import time

import pandas as pd
import pytest
from made_review import analysed_survey, opened

import dunnock
from dunnock.review.learning.active_learning import active_learning_queue
from dunnock.review.precision import survey_precision
from dunnock.store.decisions import read_decisions
from dunnock.view.review.page import ReviewPage


@pytest.fixture
def survey(tmp_path, tmp_path_factory):
    return analysed_survey(tmp_path, tmp_path_factory.getbasetemp())


def shown(page, **view):
    cards = page.queue(view, 0)["cards"]
    page.close()  # Or another page would get other cards.
    return [card["song"] for card in cards]


def decide(page, count, **view):
    """The first cards of a queue. A song is the bird's if the model is fairly sure of it."""
    for _ in range(count):
        for song in shown(page, **view)[:1]:
            is_bird = page.queues.score(page.review.songs[song]) > 0.3
            page.actions["accept" if is_bird else "reject"](view=view, shown=[], song=song, row=None)


def finished(page):
    while (status := page.actions["learning"]())["progress"]:
        time.sleep(0.02)
    assert not status["failure"]
    return status


def test_the_thresholds_keep_what_the_table_promises_and_a_second_round_changes_nothing(survey, cli):
    page = ReviewPage(opened(survey))
    decide(page, 28, queue="spread", label="high")
    (promised,) = survey_precision(dunnock.Survey(survey), 0.95).query("label == 'high'").itertuples()
    assert promised.kept < 1
    written = []
    for _ in range(2):
        assert cli("review", survey, "--precision", 0.95, "-o", survey / "t.csv", "--force").status == 0
        model = dunnock.Survey(survey).model_path
        assert (
            cli("analyze", model, survey.parent / "audio", "-o", survey, "--thresholds", survey / "t.csv").status == 0
        )
        written.append([(survey / name).read_text() for name in ("t.csv", "detections.csv")])
    assert written[0] == written[1]
    (found,) = survey_precision(dunnock.Survey(survey), 0.95).query("label == 'high'").itertuples()
    assert found.detections == round(promised.kept * promised.detections)
    assert (found.precision, found.kept) == pytest.approx((promised.precision_above, 1))


def test_learning_reorders_the_queues_also_after_a_restart_and_its_examples_never_count(survey):
    page, tables = ReviewPage(opened(survey)), (survey / "detections.csv").read_bytes()
    decide(page, 8, queue="teaching")
    decisions = read_decisions(survey)
    assert set(decisions["chosen_by"]) == {"teaching"}
    offered = active_learning_queue(page.review.folder.survey, page.review.folder.table)
    assert (offered["probability"] < 0.05).any()
    before = [shown(page, queue=queue) for queue in ("teaching", "lowest")]
    page.actions["learn"]()
    finished(page)
    assert shown(page, queue="teaching") != before[0] and shown(page, queue="lowest") != before[1]
    assert (survey / "detections.csv").read_bytes() == tables
    pd.testing.assert_frame_equal(read_decisions(survey), decisions)

    again = ReviewPage(opened(survey))
    assert finished(again)["model"] == "model-2.dunnock"
    for view in ({"queue": "lowest"}, {"queue": "teaching", "state": "decided"}):
        places = [[each.review.songs[song].box[:2] for song in shown(each, **view)] for each in (page, again)]
        assert places[0] == places[1]

    page.actions["apply"]()
    assert finished(page)["switched"]
    following = opened(survey)
    taught = {row for row in following.decisions if not following.is_added(row)}
    for row in range(len(following.folder.table)):
        following.accept(row, chosen_by="spread")
    table = survey_precision(dunnock.Survey(survey))
    assert taught and table["reviewed"].sum() == table["detections"].sum() - len(taught)


def test_a_searchs_hits_become_a_class(survey):
    hits = survey.parent / "hits"
    dunnock.search(survey.parent / "audio/3.wav", survey, start_s=14, end_s=15, top=4, label="stranger", output=hits)
    page = ReviewPage(opened(hits))
    cards = page.queue({"queue": "highest"}, 0)["cards"]
    assert len(cards) == 4 and all("stranger" in card["html"] for card in cards)
    for card in cards:
        page.actions["accept"](view={"queue": "highest"}, shown=[], song=card["song"], row=None)
    page.actions["learn"]()
    assert "stranger" in dunnock.load_model(survey / finished(page)["model"]).classes
    assert "precision" not in page.actions


def test_the_page_of_a_search_shows_its_example_even_from_an_older_folder(survey):
    hits = survey.parent / "shown"
    dunnock.search(survey.parent / "audio/3.wav", survey, start_s=14, end_s=15, top=2, output=hits)
    shown = ReviewPage(opened(hits)).home().partition('id="examples"')[2].partition("<nav")[0]
    assert "3.wav at\xa014." in shown and "data:image/jpeg" in shown and "data:audio/mpeg" in shown
    (hits / "labels.csv").write_text("file,label\nlost.wav,frog\n")
    assert "cannot be read" in ReviewPage(opened(hits)).home()
    (hits / "labels.csv").unlink()
    assert 'id="examples"' not in ReviewPage(opened(hits)).home()
