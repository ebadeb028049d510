import numpy as np
import pandas as pd
import pytest
from made_survey import make_survey

from dunnock.view.reports import survey as reporting
from dunnock.view.reports.activity import song_rates
from dunnock.view.reports.survey import report
from dunnock.view.review.folder import open_folder
from dunnock.view.review.queues import Review


def test_rates_allow_for_effort_and_tell_silence_from_absence():
    effort = pd.DataFrame({"hour": [0, 0, 1, 2], "effort_s": [1800.0, 5400, 900, 60]})
    songs = pd.DataFrame({"hour": [0, 1], "label": "wren", "songs": [10, 10]})
    hours, rates = song_rates(effort, songs, "hour", pd.RangeIndex(4))
    np.testing.assert_allclose(hours, [2, 0.25, 1 / 60, 0])
    np.testing.assert_array_equal(rates.loc["wren"], [5, 40, 0, np.nan])


def test_its_size_does_not_grow_with_the_detections(tmp_path):
    small, large = (
        report(make_survey(tmp_path / str(count), count, ["wren"])).stat().st_size for count in (100, 30_000)
    )
    assert large == pytest.approx(small, rel=0.15)


def test_many_species_share_a_fixed_number_of_cards(tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, "MOST_CARDS", 6)
    page = report(make_survey(tmp_path, labels=list("abcde"))).read_text()
    assert page.count("<figure") == 6 and "<td>e</td>" in page


def test_refuted_detections_are_not_shown_as_examples(tmp_path):
    survey = make_survey(tmp_path, count=4, labels=["wren"], recordings=1, seconds=8)
    review = Review(open_folder(survey))
    review.reject(0)
    review.accept(1)
    page = report(survey).read_text()
    assert "at\xa00.40" not in page and "at\xa02.40" in page and page.count(", confirmed") == 1


def test_failed_files_lost_recordings_and_empty_surveys_still_get_a_report(tmp_path):
    survey = make_survey(tmp_path, seconds=4)
    files = pd.read_csv(survey / "files.csv", keep_default_na=False).assign(time="")
    files.loc[1, ["status", "message"]] = "partial", "cut <short>"
    files.to_csv(survey / "files.csv", index=False)
    (tmp_path / "audio/take-0.wav").unlink()
    page = report(survey).read_text()
    assert all(text in page for text in ("cut &lt;short&gt;", "cannot be read", "no clock time"))
    assert "0 of 0" in report(make_survey(tmp_path / "empty", count=0, seconds=1)).read_text()


def test_it_replaces_only_its_own_page(tmp_path, cli):
    survey = make_survey(tmp_path, count=0, seconds=1)
    assert cli("report", survey).status == cli("report", survey).status == 0
    (survey / "report.html").write_text("mine")
    assert cli("report", survey).status == 2
    assert (survey / "report.html").read_text() == "mine"
    assert cli("report", tmp_path / "audio").status == 2
