import numpy as np
import pandas as pd
import pytest
from made_survey import make_survey

from dunnock.errors import LabelError, UsageError
from dunnock.labels.decisions import read_decisions
from dunnock.labels.examples import gather_examples
from dunnock.view.review.folder import open_folder
from dunnock.view.review.precision import precision_table
from dunnock.view.review.queues import ADDED, Review


def opened(folder):
    return Review(open_folder(folder))


def rows_of(review, group=0, order="spread", **options):
    return [row for _, row in review.queue(group, order, **options)]


@pytest.fixture
def survey(tmp_path):
    return make_survey(tmp_path, seconds=4, count=8)


@pytest.fixture
def clusters(survey):
    (survey / "detections.csv").rename(survey / "labels.csv")
    return survey


@pytest.mark.parametrize("count", [1, 2, 6, 10, 97, 360])
def test_every_queue_holds_each_detection_once(tmp_path, count):
    review = opened(make_survey(tmp_path, count, labels=["wren"], seconds=1))
    scores = review.folder.table["score"].to_numpy()
    assert sorted(rows_of(review)) == list(range(count))
    assert scores[rows_of(review, order="lowest")].tolist() == sorted(scores)
    assert scores[rows_of(review, order="highest")].tolist() == sorted(scores, reverse=True)


def test_the_first_page_of_the_spread_covers_the_scores(tmp_path):
    review = opened(make_survey(tmp_path, 1000, labels=["wren"], seconds=1))
    assert set(review.ranks[rows_of(review)[:12]] // 200) == set(range(5))


def test_each_kind_of_decision_becomes_the_right_example(survey):
    review = opened(survey)
    review.accept(0)
    review.reject(1)
    review.relabel(2, "  wren ")
    review.relabel(3, "unknown")
    review.move(4, [0.35, 0.7, 2000, 4000])
    review.draw(5, [1.7, 1.8, 1000, 2000])
    examples = gather_examples(survey)
    assert examples["label"].tolist() == ["robin", "noise", "wren", "unknown", "robin", "wren"]
    assert examples["start_s"].tolist() == [0.4, 1.4, 2.4, 3.4, 0.35, 1.7]
    assert opened(survey).decisions.keys() == review.decisions.keys()
    assert rows_of(review) == [6]


def test_undo_and_clear_reach_the_disk(survey):
    review = opened(survey)
    review.accept(0)
    review.reject(0)
    review.undo()
    assert read_decisions(survey)["label"].tolist() == ["robin"]
    review.clear(0)
    assert read_decisions(survey).empty and not review.reviewed[0]
    review.undo()
    review.undo()
    assert read_decisions(survey).empty
    with pytest.raises(UsageError, match="nothing to undo"):
        review.undo()


def test_a_decision_that_cannot_be_stored_does_not_count(survey):
    review = opened(survey)
    (survey / "decisions.sqlite").mkdir()
    with pytest.raises(LabelError):
        review.accept(0)
    assert not review.decisions


def test_decisions_outlive_a_run_of_another_model(survey):
    review = opened(survey)
    review.accept(2)
    review.reject(5)
    table = pd.read_csv(survey / "detections.csv").drop(index=[0, 5])
    table = table.assign(start_s=table["start_s"] - 0.03, probability=0.7, label="wren")
    table.to_csv(survey / "detections.csv", index=False)
    review = opened(survey)
    assert review.decisions[1].label == "robin"
    assert [review.decisions[row].label for row in rows_of(review, ADDED)] == ["noise"]
    assert precision_table(review, 0.9)["reviewed"].tolist() == [0]
    review.accept(1)
    assert sorted(read_decisions(survey)["label"]) == ["noise", "wren"]


def test_a_cluster_is_named_at_once_but_for_its_exceptions(clusters):
    review = opened(clusters)
    review.reject(0)
    review.accept(2)
    review.name_group(0, "first")
    review.name_group(0, "a")
    assert review.group_name(0) == "a"
    assert gather_examples(clusters)["label"].tolist() == ["noise", "wren", "a", "wren", "a", "wren", "a", "wren"]
    review.name_group(1, "noise")
    assert gather_examples(clusters)["label"].value_counts().to_dict() == {"noise": 5, "a": 3}
    review.undo()
    assert "wren" in gather_examples(clusters)["label"].tolist()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda review: review.relabel(0, " "),
        lambda review: review.relabel(0, "a\0b"),
        lambda review: review.move(0, [2, 1, 0, 100]),
        lambda review: review.draw(0, [1, np.nan, 0, 100]),
        lambda review: review.accept(8),
        lambda review: review.accept(-1),
        lambda review: review.name_group(0, "wren"),
    ],
)
def test_mistakes_are_refused_and_store_nothing(survey, mistake):
    with pytest.raises(UsageError):
        mistake(opened(survey))
    assert read_decisions(survey).empty


def test_the_command_lists_precision_and_writes_thresholds(tmp_path, cli):
    survey = make_survey(tmp_path, 80, recordings=40, seconds=2)
    review = opened(survey)
    scores = review.folder.table["score"]
    for row in rows_of(review):
        (review.accept if scores[row] > 0.7 else review.reject)(row)
    robins = scores[::2]
    assert f"robin,40,40,{(robins > 0.7).sum()}," in cli("review", survey, "--precision", 1).out
    done = cli("review", survey, "--precision", 1, "-o", tmp_path / "thresholds.csv")
    assert done.status == 0 and "wren keeps the model's threshold" in done.err
    assert pd.read_csv(tmp_path / "thresholds.csv").to_numpy().tolist() == [["robin", robins[robins > 0.7].min()]]
    assert cli("review", survey, "--precision", 90).status == 2
    assert cli("review", tmp_path / "audio").status == 2
