"""Recall, estimated from a reviewer's sample of the sound without a detection."""

import made_birds
import numpy as np
import pandas as pd
import pytest
from made_review import analysed_survey, opened, song, songs_survey
from scipy.stats import beta

import dunnock
from dunnock.review.recall import Tally, estimate_recall, survey_estimates
from dunnock.review.stretches import Stretches
from dunnock.store.examples import gather_examples
from dunnock.survey.summary import Summary
from dunnock.view.review.page import ReviewPage

MISSED, FAIR = {"queue": "missed", "label": "robin"}, {"queue": "spread", "label": "robin"}


def decide(page, view, is_there, most=10_000):
    """Decide the first cards of a queue, and give where they were."""
    places = []
    while len(places) < most and (cards := page.queue(view, 0)["cards"]):
        for card in cards[: most - len(places)]:
            shown = page.review.songs[card["song"]]
            places.append((shown.file, shown.box[0]))
            page.actions["accept" if is_there(shown) else "reject"](view=view, shown=[], song=card["song"], row=None)
    return places


@pytest.fixture
def survey(tmp_path):
    """Four recordings of three stretches. A robin is detected in the first of each of two, and across two in one."""
    songs = [song(recording=0), song(recording=1), song(recording=2, start_s=4.5), song("wren", 11, recording=3)]
    return songs_survey(tmp_path, songs, seconds=16)


def robin(survey):
    return survey_estimates(dunnock.Survey(survey)).set_index("label").loc["robin"]


def test_a_whole_review_gives_the_exact_recall(survey, cli):
    page = ReviewPage(opened(survey))
    files = dunnock.Survey(survey).files["file"]
    decide(page, FAIR, lambda shown: shown.file != files[1])
    assert "recall" not in robin(survey)
    places = decide(page, MISSED, lambda shown: shown.box[0] == 10)
    assert sorted(places) == sorted(
        (files[row], start_s)
        for row, starts_s in enumerate([(5, 10), (5, 10), (10,), (0, 5, 10)])
        for start_s in starts_s
    )
    # Three stretches have a right detection, and the bird is in four others.
    assert robin(survey)[["stretches", "missed"]].tolist() == [8, 4]
    assert robin(survey)[["recall", "recall_low", "recall_high"]].tolist() == pytest.approx([3 / 7] * 3)
    assert "43%" in page.precision(0.9)["html"]
    assert "recall_high" in cli("review", survey, "--precision", 0.9).out


def test_the_sample_outlasts_a_restart_and_a_skipped_card_ends_what_counts(survey):
    page = ReviewPage(opened(survey))
    order = [page.review.songs[card["song"]] for card in page.queue(MISSED, 0)["cards"]]
    for shown in (*order[:2], *order[3:]):
        page.actions["reject"](view=MISSED, shown=[], song=shown.number, row=None)
    assert robin(survey)["stretches"] == 2 and np.isnan(robin(survey)["recall"])
    again = ReviewPage(opened(survey))
    assert decide(again, MISSED, lambda shown: True) == [(order[2].file, order[2].box[0])]
    assert robin(survey)[["stretches", "missed"]].tolist() == [8, 1]


def test_a_missed_bird_is_a_record_and_no_verdict_on_a_stretch_lands_on_a_detection(tmp_path):
    survey = songs_survey(tmp_path, [song(recording=0), song("wren", 6, recording=0)], seconds=10)
    detections = pd.read_csv(survey / "detections.csv")
    detections.loc[3, "end_s"] = 9.9
    detections.to_csv(survey / "detections.csv", index=False)
    first = dunnock.Survey(survey).files["file"][0]
    decide(ReviewPage(opened(survey)), MISSED, lambda shown: shown.file == first)
    records = Summary(dunnock.Survey(survey)).records()
    assert sorted(zip(records["common_name"], records["start_s"], records["state"] == "confirmed", strict=True)) == [
        ("robin", 1, False),
        ("robin", 5, True),
        ("wren", 6, False),
    ]
    # The boxes in that stretch are the wren's, so it is no example of a robin.
    assert set(gather_examples(survey)[["label", "not_label"]].itertuples(index=False)) == {("noise", "robin")}


def test_songs_just_under_the_threshold_are_sampled_apart(tmp_path, tmp_path_factory):
    folder = analysed_survey(tmp_path, tmp_path_factory.getbasetemp())
    everything = Stretches(dunnock.Survey(folder)).detected["high"].index
    made_birds.put(folder.parent / "audio/quiet.wav", np.random.default_rng(0).normal(0, 0.002, 20 * made_birds.RATE))
    survey = dunnock.analyze(folder / "survey-model.dunnock", folder.parent / "audio", folder, threshold=1, workers=1)
    doubtful, rest = Stretches(survey).strata("high")
    assert set(doubtful.sample) >= set(everything)
    assert rest.size >= 4 and doubtful.size + rest.size == 4 * 3 + 4


def test_with_one_sampled_stratum_the_interval_is_clopper_and_pearsons():
    found, size = Tally(50_000, 50_000, 50_000, 50_000), 10**6
    recall, low, high = estimate_recall(found, [Tally(size, 40, 3, 40)])
    rates = np.array([3 / 40, beta.ppf(0.975, 4, 37), beta.ppf(0.025, 3, 38)])
    assert [recall, low, high] == pytest.approx(50_000 / (50_000 + size * rates), rel=0.03)


def test_the_interval_holds_the_truth_in_nineteen_reviews_of_twenty():
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        sizes = rng.integers([20, 60, 300], [200, 600, 20_000])
        holding = rng.binomial(sizes, rng.uniform([0.3, 0, 0], [1, 0.5, 0.02]))
        seen = np.minimum(sizes, 30)
        found, *missed = map(Tally, sizes, seen, rng.hypergeometric(holding, sizes - holding, seen), seen)
        _, low, high = estimate_recall(found, missed)
        held.append(low <= holding[0] / holding.sum() <= high)
    assert np.mean(held) >= 0.95
