import sys

import numpy as np
import pandas as pd
import pytest
from made_review import opened, scattered_songs, song, songs_survey

from dunnock.review.precision import count_scores, estimate, survey_precision
from dunnock.survey.folder import Survey


def estimated(scores, right, reviewed, wanted, songs=None):
    counts = count_scores(pd.Series(["wren"] * len(scores)), pd.Series(scores))["wren"]
    songs = np.arange(len(scores)) if songs is None else songs
    return estimate(scores[reviewed], right[reviewed], songs[reviewed], counts, wanted)


def test_precision_is_not_tilted_by_reviewing_the_doubtful():
    scores, found, plain = np.linspace(0.5, 1, 5000), [], []
    for seed in range(100):
        right = np.random.default_rng(seed).random(5000) < 2 * scores - 1
        reviewed = np.union1d(np.arange(200), np.arange(seed, 5000, 100))
        found.append(estimated(scores, right, reviewed, 0.8))
        plain.append(right[reviewed].mean())
    found = pd.DataFrame(found)
    assert np.mean(plain) < 0.15
    assert found["precision"].mean() == pytest.approx(0.5, abs=0.025)
    assert ((found["precision_low"] < 0.5) & (found["precision_high"] > 0.5)).mean() >= 0.95
    # Above a threshold t, the true precision is t.
    assert found["threshold"].mean() == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("reviewed", [np.arange(200), np.arange(4800, 5000)])
def test_reviewing_only_one_end_gives_no_estimate(reviewed):
    assert list(estimated(np.linspace(0.5, 1, 5000), np.ones(5000, bool), reviewed, 0.9)) == ["note"]


def test_the_interval_allows_for_syllables_being_right_or_wrong_together():
    songs, covered = np.arange(8000) // 8, []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        right, scores = (rng.random(1000) < 0.7)[songs], rng.uniform(0.5, 1, 8000)
        found = estimated(scores, right, np.isin(songs, rng.choice(1000, 30, replace=False)), 0.9, songs)
        covered.append(found["precision_low"] <= right.mean() <= found["precision_high"])
    assert np.mean(covered) >= 0.92


@pytest.mark.parametrize("seed", range(30))
def test_a_threshold_keeps_what_it_promises_and_is_found_again(seed):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(0.5, 1, 600).round(rng.integers(2, 5))
    right, reviewed = rng.random(600) < 3 * scores - 1.5, rng.random(600) < 0.3
    first = estimated(scores, right, reviewed, 0.85)
    kept = scores >= first["threshold"]
    again = estimated(scores[kept], right[kept], reviewed[kept], 0.85)
    assert first["kept"] == pytest.approx(kept.mean())
    assert (again["threshold"], again["kept"]) == (first["threshold"], pytest.approx(1))
    assert again["precision"] == pytest.approx(first["precision_above"])


@pytest.mark.parametrize("queue", ["teaching", "presence", "daily", "highest", "lowest", "filtered", "decided"])
def test_only_the_fair_sample_counts(tmp_path, queue):
    survey = songs_survey(tmp_path, scattered_songs(3, syllables=2), seconds=1)
    review = opened(survey)
    review.accept(None, song=0, chosen_by=queue)
    review.accept(None, song=1, chosen_by="spread")
    review.reject(3, chosen_by=queue)
    review.reject(4, chosen_by="spread")
    assert survey_precision(Survey(survey))[["reviewed", "right"]].to_numpy().tolist() == [[2, 1]]
    review.accept(None, song=2, chosen_by="spread")
    assert survey_precision(Survey(survey))[["reviewed", "right"]].to_numpy().tolist() == [[4, 2]]


def test_decisions_on_another_models_scores_do_not_count(tmp_path):
    survey = songs_survey(tmp_path, [song()], seconds=1)
    opened(survey).accept(None, song=0, chosen_by="spread")
    pd.read_csv(survey / "detections.csv").assign(probability=0.9).to_csv(survey / "detections.csv", index=False)
    (survey / "journal.sqlite").unlink()  # so that the tables are taken in again
    opened(survey).accept(None, song=0, chosen_by="decided")
    assert survey_precision(Survey(survey))["reviewed"].tolist() == [0]


def test_the_command_lists_precision_and_writes_thresholds(tmp_path, cli, monkeypatch):
    survey = songs_survey(tmp_path, [*scattered_songs(26), song("wren")], seconds=1)
    review = opened(survey)
    for row, sound in review.folder.table.query("label == 'robin'").iterrows():
        (review.accept if sound["score"] > 0.71 else review.reject)(row, chosen_by="spread")
    assert "robin,26,26,15," in cli("review", survey, "--precision", 1).out
    done = cli("review", survey, "--precision", 1, "-o", tmp_path / "thresholds.csv")
    assert done.status == 0 and "(review more under Measure) for: wren" in done.err
    assert pd.read_csv(tmp_path / "thresholds.csv").to_numpy().tolist() == [["robin", 0.72]]
    assert cli("review", survey, "--precision", 90).status == 2
    assert cli("review", tmp_path / "audio").status == 2
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda self: True)
    lines = [" ".join(line.split()) for line in cli("review", survey, "--precision", 1).out.splitlines()]
    assert lines[1:] == ["robin 26 15/26 58% (58–58) 0.7200 100% 58%", "wren 3 0/0"]
