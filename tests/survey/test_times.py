"""Clock times, zones and channels, from the recordings and the deployments table to a survey's tables."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from audio_files import put_wav, riff_chunk, wav_bytes

from dunnock.errors import LabelError
from dunnock.labels.reading import read_labels
from dunnock.store.examples import gather_examples
from dunnock.survey.places.deployments import Deployment, read_deployments
from dunnock.survey.run import analyze
from dunnock.synth.voice import RATE


@pytest.fixture
def files_of(model, tmp_path, jobs_done):
    """files.csv of a survey, after adding short recordings with these names."""

    def run(*names, **options):
        for number, name in enumerate(names):
            put_wav(tmp_path / "audio" / f"{name}.wav", 0.1 + number / 100, rate=RATE)
        return analyze(model, tmp_path / "audio", tmp_path / "out", **options).files

    return run


def test_a_run_counts_the_files_without_a_time(files_of, caplog):
    files_of("dawn", "dusk", "20250510_050000")
    assert "No clock time in 2 of 3 file(s)" in caplog.text


def test_the_order_of_names_settles_a_repeated_hour(files_of):
    names = [f"{number}_20251026_{time}00" for number, time in enumerate(["0140", "0210", "0240", "0210", "0310"])]
    files = files_of(*names, timezone="Europe/Berlin")
    utc = pd.to_datetime(files["time"], utc=True).dt.strftime("%H%M")
    assert utc.tolist() == ["2340", "0010", "0040", "0110", "0210"]
    assert "second, by the order of the names" in files["message"].iloc[3]


def test_two_recorders_in_one_folder_are_not_taken_for_a_repeated_hour(files_of, caplog):
    files = files_of("A_20251026_023000", "A_20251026_033000", "B_20251026_023000", timezone="Europe/Berlin")
    assert files["time"].str[11:].tolist() == ["02:30:00.000+02:00", "03:30:00.000+01:00", "02:30:00.000+02:00"]
    assert files["message"].str.contains("02:30 came twice").tolist() == [True, False, True]
    assert "2 file(s)" in caplog.text


def test_a_skipped_time_shows_a_recorder_that_ignores_summer_time(files_of, caplog):
    names = ["20250330_013000", "20250330_023000", "20250330_033000", "20250331_033000", "20250601_033000"]
    files = files_of(*names, timezone="Europe/Berlin")
    assert pd.to_datetime(files["time"], utc=True).dt.hour.tolist() == [0, 1, 2, 2, 1]
    assert files["message"].str.contains("stayed on UTC").tolist() == [False, True, True, True, False]
    assert set(files["timezone"]) == {"Europe/Berlin"} and "3 file(s)" in caplog.text


def test_times_that_an_earlier_version_misread_are_read_again(files_of, tmp_path, jobs_done, caplog):
    guano = riff_chunk(b"guan", b"GUANO|Version:1.0\nTimestamp:2025-05-10 05:00:00-5:00\n")
    unplugged = put_wav(tmp_path / "audio/20250510_050000.wav", 0.2, rate=RATE, after=guano)
    files_of("20250510_100000Z")
    with closing(sqlite3.connect(tmp_path / "out/journal.sqlite")) as journal, journal:
        journal.execute("UPDATE files SET start = substr(start, 1, 19), stamp = ''")
    jobs_done.clear()
    right = ["2025-05-10T05:00:00.000-05:00", "2025-05-10T10:00:00.000+00:00"]
    away = unplugged.rename(tmp_path / "away")
    assert files_of()["time"].tolist() == ["2025-05-10T05:00:00.000", right[1]]
    away.rename(unplugged)
    assert files_of()["time"].tolist() == right
    unplugged.unlink()
    assert files_of(timezone="UTC")["time"].tolist() == right
    assert not jobs_done and caplog.text.count("now read differently: 1") == 2


@pytest.mark.parametrize(
    ("offset", "zone"), [("-5", "UTC-5"), ("10", "UTC+10"), ("5,5", "UTC+5:30"), ("-03:30:00", "UTC-03:30"), ("", None)]
)
def test_deployments_as_people_head_them(tmp_path, caplog, offset, zone):
    caplog.set_level("INFO", "dunnock")
    header = "Folder;Site code;Latitude (deg);Long (°E);utc_offset;Observer"
    (tmp_path / "d.csv").write_text(f"{header}\ncard;P1;18,25;-66,5;{offset};Ana\n", encoding="utf-8")
    expected = Deployment("card", "P1", (18.25, -66.5), zone, (("Observer", "Ana"),))
    assert read_deployments(tmp_path / "d.csv") == [expected]
    assert "not used for place or time: Observer" in caplog.text


def test_deployments_as_people_type_them(tmp_path):
    rows = "folder,site,lat,lon,utc_offset\na,Alder\u00a0carr,12.5° S,1.25 W,\nb,Alder carr,12.5°N,1.25°,\n"
    (tmp_path / "d.csv").write_text(rows, encoding="utf-8")
    found = [(row.site, row.position) for row in read_deployments(tmp_path / "d.csv")]
    assert found == [("Alder carr", (-12.5, -1.25)), ("Alder carr", (12.5, 1.25))]
    (tmp_path / "d.csv").write_text(rows + "c,,,,-300\n", encoding="utf-8")
    with pytest.raises(LabelError, match="line 4: the offset -300 could be minutes"):
        read_deployments(tmp_path / "d.csv")


def test_of_two_site_columns_one_is_named_as_unused(tmp_path, caplog):
    caplog.set_level("INFO", "dunnock")
    (tmp_path / "d.csv").write_text("folder,Site code,Site name\ncard,P1,Pond\n")
    assert read_deployments(tmp_path / "d.csv")[0].site == "Pond"
    assert "not used for place or time: Site code" in caplog.text


@pytest.mark.parametrize("channel", [2, None])
def test_a_survey_exports_the_channel_that_it_heard(model, song, tmp_path, jobs_done, channel):
    (tmp_path / "a.wav").write_bytes(wav_bytes(32767 * np.c_[0 * song, song], RATE))
    analyze(model, tmp_path / "a.wav", tmp_path / "out", channel=channel, formats="raven", songs=True)
    raven = tmp_path / "out/raven/a.Table.1.selections.txt"
    assert set(pd.read_csv(raven, sep="\t", dtype=str)["Channel"]) == {str(channel or 1)}
    for table in (read_labels(raven), *map(gather_examples, (tmp_path / "out").glob("[ds]*s.csv"))):
        assert set(table.reindex(columns=["channel"])["channel"].fillna(0)) == {channel or 0}
