import json
import os
import re
import struct
import sys

import numpy as np
import pandas as pd
import pytest
import soxr
from made_survey import decide, write_survey

from dunnock.audio.writing import write_wav
from dunnock.errors import LabelError
from dunnock.labels.reading import read_labels
from dunnock.store import results
from dunnock.survey.places.deployments import read_deployments
from dunnock.survey.run import analyze
from dunnock.survey.summary import summarize
from dunnock.synth.voice import RATE
from dunnock.view.reports.survey import report


def test_songs_and_effort_fall_in_local_hours(tmp_path):
    write_survey(
        tmp_path,
        [
            ("a", 3600, "ok", "2025-05-03T18:10:00.000+00:00", "ghats", "Asia/Kolkata"),
            ("b", 60, "ok", "", "ghats", ""),
            ("c", 0, "failed", "2025-05-03T10:00:00.000+00:00", "ghats", "Asia/Kolkata"),
        ],
        [*(("a", start_s, "wren") for start_s in (0, 0.5, 1, 5, 1300)), ("a", 1400, "unknown"), ("b", 1, "NA")],
    )
    summary = summarize(tmp_path)
    assert summary.hourly()[["date", "hour", "label", "songs", "effort_s"]].to_numpy().tolist() == [
        ["2025-05-03", 23, "NA", 0, 1200],
        ["2025-05-03", 23, "wren", 2, 1200],
        ["2025-05-04", 0, "NA", 0, 2400],
        ["2025-05-04", 0, "wren", 1, 2400],
    ]
    assert set(summary.daily()["timezone"]) == {"Asia/Kolkata"}
    assert summary.sites().to_numpy().tolist() == [["ghats", "NA", 1, 0, 3660], ["ghats", "wren", 3, 0, 3660]]
    assert summary.untimed == 1


def test_the_day_the_clocks_go_back_has_25_hours(tmp_path):
    write_survey(tmp_path, [("a", 30 * 3600, "ok", "2025-10-25T22:00:00.000+02:00", "x", "Europe/Berlin")], [])
    daily = summarize(tmp_path).daily().query("label == 'wren'")
    assert (daily["effort_s"] / 3600).tolist() == [2, 25, 3]


def test_the_history_has_four_states(tmp_path):
    days = [1, 2, 3, 4, 5, 7]
    files = [(f"d{day}", 60, "ok", f"2025-05-0{day}T05:00:00.000", "x", "") for day in days]
    files += [("reset", 60, "ok", "1970-01-01T00:00:00.000", "x", ""), ("dead", 0, "failed", "", "y", "")]
    write_survey(tmp_path, files, [(f"d{day}", 10, "wren") for day in days[:4]])
    decide(tmp_path, "d2", 10, "wren", "accepted")
    decide(tmp_path, "d3", 10, "noise", "rejected")
    decide(tmp_path, "d4", 10, "NA", "relabelled")
    decide(tmp_path, "d5", 30, "wren", "drawn")
    decide(tmp_path, "d7", 30, "owl", "drawn")
    history = summarize(tmp_path).history()
    states = history.query("site == 'x' and date > '2000'").groupby("label")["state"].agg(list)
    no, unheard = "not detected", "not recorded"
    assert states["wren"] == ["unverified", "confirmed", no, no, "confirmed", unheard, no]
    assert states["NA"] == [no, no, no, "confirmed", no, unheard, no]
    assert states["owl"] == ["confirmed"], "the model cannot report its absence"
    assert set(history.query("site == 'y'")["state"]) == {unheard}
    assert history["date"].nunique() == 8


@pytest.mark.parametrize("seed", range(3))
def test_no_song_or_second_is_lost(seed, tmp_path):
    random = np.random.default_rng(seed)
    zones = ["America/St_Johns", "UTC", "Asia/Kathmandu"]
    starts = pd.Timestamp("2025-03-08", tz="UTC") + pd.to_timedelta(random.integers(3 * 86400, size=20), unit="s")
    lengths_s = random.integers(10, 9000, size=20)
    files = [(f"f{n:02}", lengths_s[n], "ok", starts[n].isoformat(), f"s{n % 3}", zones[n % 3]) for n in range(20)]
    write_survey(tmp_path, files, [(f"f{n:02}", lengths_s[n] - 1, "wren") for n in range(20)])
    hourly = summarize(tmp_path).hourly().query("label == 'wren'")
    assert hourly["effort_s"].sum() == lengths_s.sum()
    sung = [(starts[n] + pd.Timedelta(seconds=lengths_s[n] - 1)).tz_convert(zones[n % 3]) for n in range(20)]
    expected = sorted((f"s{n % 3}", str(time.date()), time.hour) for n, time in enumerate(sung))
    assert (
        sorted(hourly.loc[hourly.index.repeat(hourly["songs"]), ["site", "date", "hour"]].itertuples(False)) == expected
    )


def test_the_command_writes_the_tables_and_keeps_edited_ones(cli, tmp_path):
    write_survey(tmp_path, [("a", 60, "ok", "", "x", "")], [("a", 0, "wren"), ("a", 3, "wren")])
    assert "x,wren,2,0,60.0" in cli("summarize", tmp_path).out
    assert "x,wren,1,0,60.0" in cli("summarize", tmp_path, "--gap", 5).out
    assert (tmp_path / "summary/history.csv").read_text() == "site,date,timezone,label,songs,confirmed,effort_s,state\n"
    (tmp_path / "summary/sites.csv").write_text("mine")
    assert cli("summarize", tmp_path).status == 2
    assert (tmp_path / "summary/sites.csv").read_text() == "mine"
    assert "holds no survey" in cli("summarize", tmp_path / "summary").err


@pytest.fixture
def week(tmp_path):
    """Site x records on days 1 to 3 and 7, and y on day 2 and, too slowly for the wren, on day 5."""
    visits = [("x", 1), ("x", 2), ("x", 3), ("x", 7), ("y", 2), ("y", 5)]
    files = [(f"{site}{day}", 1800, "ok", f"2025-05-0{day}T05:00:00.000", site, "") for site, day in visits]
    found = [("x1", 10, "wren"), ("x1", 10.5, "wren"), ("x3", 10, "wren"), ("x7", 10, "wren"), ("y2", 10, "wren")]
    found.append(("y2", 20, "Engine_Engine"))
    write_survey(tmp_path, files, found, ["wren", "a/b", "Engine_Engine"], message=[""] * 5 + ["too low to hear wren"])
    decide(tmp_path, "x1", 10, "wren", "accepted")
    decide(tmp_path, "x1", 10.5, "wren", "accepted")
    decide(tmp_path, "y2", 10, "noise", "rejected")
    return tmp_path


def test_the_command_prints_each_sites_species_and_no_zeros(week, cli, monkeypatch):
    assert cli("summarize", week).out.splitlines() == [
        "site,label,songs,confirmed,effort_s,confirmed_songs,state,days,first_date,last_date,grade,best_score,wrong",
        "x,wren,3,1,7200.0,1,confirmed,3,2025-05-01,2025-05-07,confirmed,0.9,0",
    ]
    decide(week, "x2", 3, "Strix aluco_Tawny Owl", "drawn")
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda self: True)
    for columns, name in ((110, "Tawny Owl Strix aluco"), (60, "Tawny Owl")):
        monkeypatch.setenv("COLUMNS", str(columns))
        words = " ".join(cli("summarize", week).out.split())
        assert (
            "x: 2 species in 2.0 h" in words
            and f"{name} confirmed 1 1 1 2025-05-02" in words
            and "y: no species" in words
        )


def test_occupancy_matrices_have_effort_and_stay_in_step_with_the_review(week, cli):
    def rows(name):
        return (week / "summary/occupancy" / name).read_text().splitlines()

    assert cli("summarize", week, "--occasion", 2).status == 0
    assert rows("wren.csv") == ["site,2025-05-01,2025-05-03,2025-05-05,2025-05-07", "x,1,1,,1", "y,0,,,"]
    assert rows("a_b.csv")[1:] == ["x,0,0,,0", "y,0,,0,"]
    assert rows("covariates/effort_h.csv")[1:] == ["x,1.0,0.5,,0.5", "y,0.5,,0.5,"]
    assert rows("covariates/effort_h-wren.csv")[2] == "y,0.5,,,"
    assert len(list(week.glob("summary/occupancy/*.csv"))) == 2
    cli("summarize", week, "--occasion", 2, "--confirmed")
    assert rows("wren.csv")[1] == "x,1,,,", "an unreviewed occasion is missing"
    decide(week, "x7", 10, "wren", "accepted")
    decide(week, "x3", 10, "noise", "rejected")
    cli("summarize", week)
    assert rows("wren.csv")[1] == "x,1,0,,1"


def test_a_species_that_is_ruled_out_is_not_listened_for(week):
    """At site y, and at x on day 7 alone. On day 5, y was too slow for the wren as well."""
    pd.read_csv(week / "files.csv").assign(ruled_out=[0, 0, 0, 1, 1, 2]).to_csv(week / "files.csv", index=False)
    about = json.loads((week / "survey.json").read_text()) | {"ruled_out": [["a/b"], ["a/b", "wren"]]}
    (week / "survey.json").write_text(json.dumps(about))
    decide(week, "x2", 3, "a/b", "drawn")
    summary = summarize(week, occasion=2)
    assert summary.sites().query("label != 'Engine_Engine'")["effort_s"].tolist() == [5400, 7200, 0, 1800]
    assert summary.hourly().query("label == 'a/b'")["effort_s"].tolist() == [1800] * 3 + [0] * 3
    assert set(summary.history().query("site == 'y' and label == 'a/b'")["state"]) == {"not recorded"}
    assert summary.occupancy().detections("a/b").fillna(-1).to_numpy().tolist() == [[1, 0, -1, -1], [-1] * 4]
    assert summary.evidence().query("label == 'a/b'")["grade"].tolist() == ["confirmed", "not recorded"]


@pytest.mark.parametrize("days", [1, 3, 7, 400])
def test_occupancy_agrees_with_a_plain_count(days, tmp_path):
    rng = np.random.default_rng(days)
    visits = [(f"s{rng.integers(4)}", int(day), rng.random() < 0.3) for day in rng.integers(30, size=40)]
    first, first_day = pd.Timestamp("2025-12-20T05:00"), min(day for _, day, _ in visits)
    files = [
        (f"f{n:02}", 60, "ok", (first + pd.Timedelta(days=day)).isoformat(), site, "")
        for n, (site, day, _) in enumerate(visits)
    ]
    reset = ("reset", 60, "ok", "1970-01-01T00:00:00", "s0", "")
    write_survey(tmp_path, [*files, reset], [(f"f{n:02}", 1, "wren") for n, visit in enumerate(visits) if visit[2]])
    matrix = summarize(tmp_path, occasion=days).occupancy().detections("wren").drop(columns="1970-01-01")
    expected = np.full(matrix.shape, np.nan)
    for site, day, sung in visits:
        cell = int(site[1]), (day - first_day) // days
        expected[cell] = np.fmax(expected[cell], sung)
    np.testing.assert_array_equal(matrix.to_numpy(float, na_value=np.nan), expected)


def test_occasions_need_dates(cli, tmp_path):
    write_survey(tmp_path, [("a", 60, "ok", "", "x", "")], [])
    run = cli("summarize", tmp_path, "--occasion", 7)
    assert run.status == 2 and "clock time" in run.err


@pytest.mark.parametrize("batch_rows", [1, 1000])
def test_one_raven_table_runs_on_across_recordings_and_reads_back(batch_rows, week, cli, monkeypatch):
    monkeypatch.setattr(results, "BATCH_ROWS", batch_rows)
    for name in ("x1", "x3", "x7", "y2"):
        (week / name).touch()
    assert cli("summarize", week, "--raven").status == 0
    table = pd.read_csv(week / "summary/songs.selections.txt", sep="\t")
    assert table[["Selection", "Begin Time (s)", "End Time (s)", "File Offset (s)", "State"]].to_numpy().tolist() == [
        [1, 10, 10.7, 10, "confirmed"],
        [2, 1810, 1810.2, 10, "unverified"],
        [3, 3610, 3610.2, 10, "unverified"],
        [4, 5420, 5420.2, 20, "unverified"],
    ]
    back = read_labels(week / "summary/songs.selections.txt")
    assert back["file"].tolist() == [str(week / name) for name in ("x1", "x3", "x7", "y2")]
    assert back["start_s"].tolist() == [10, 10, 10, 20]
    decide(week, "x3", 10, "noise", "rejected")
    cli("summarize", week)
    assert len(read_labels(week / "summary/songs.selections.txt")) == 3


def test_a_syllables_survey_counts_bouts_and_lists_their_sequences(tmp_path, cli):
    found = [("a", start_s, label) for start_s, label in zip([1, 1.3, 1.6, 9, 9.3], "iabia", strict=True)]
    write_survey(tmp_path, [("a", 60, "ok", "", "x", "")], found, "abi", recipe="syllables")
    decide(tmp_path, "a", 9.3, "b", "relabelled")
    assert "x,bout,2,1,60.0" in cli("summarize", tmp_path).out
    assert pd.read_csv(tmp_path / "summary/bouts.csv")["sequence"].tolist() == ["i a b", "i b"]


def test_the_deployments_other_columns_are_site_covariates(model, audio, tmp_path, jobs_done):
    (tmp_path / "d.csv").write_text("folder,lat,lon,Habitat,Height (m)\nnorth,52.5,-1.5,reed,-2\nsouth,,,wood,\n")
    analyze(model, audio, tmp_path / "out", deployments=tmp_path / "d.csv")
    summarize(tmp_path / "out", occasion=7).save()
    assert (tmp_path / "out/summary/occupancy/covariates/sites.csv").read_text().splitlines() == [
        "site,latitude,longitude,Habitat,Height (m)",
        "north,52.5,-1.5,reed,-2",
        "south,,,wood,",
    ]


def test_deployments_give_site_place_and_zone(model, audio, tmp_path, jobs_done):
    table = tmp_path / "deployments.csv"
    table.write_text(
        "\ufeffFolder;Site;Lat;Lon;Time zone\r\naudio\\north;007;52,5;13,25;Europe/Berlin\r\nsouth;;;;\r\n"
    )
    survey = analyze(model, audio, tmp_path / "out", deployments=table)
    assert survey.files[["site", "time", "timezone"]].to_numpy().tolist() == [
        ["007", "2025-05-03T03:59:55.000+02:00", "Europe/Berlin"],
        ["south", "2025-05-03T03:59:55.000", ""],
    ]
    assert pd.read_csv(tmp_path / "out/detections.csv").loc[0, ["latitude", "longitude"]].tolist() == [52.5, 13.25]
    analyze(model, audio, tmp_path / "out", deployments=table, timezone="UTC")
    hourly = pd.read_csv(tmp_path / "out/summary/hourly.csv", dtype=str)
    assert hourly[["site", "hour", "timezone"]].drop_duplicates().to_numpy().tolist() == [
        ["007", "5", "Europe/Berlin"],
        ["007", "6", "Europe/Berlin"],
        ["south", "3", "UTC"],
        ["south", "4", "UTC"],
    ]


def test_a_low_rate_is_said_once_for_a_folder(model, song, audio, tmp_path, jobs_done, caplog):
    for day in (4, 5, 6):
        write_wav(audio / f"north/2025050{day}_050000.wav", soxr.resample(song / day, RATE, 11025), 11025)
    analyze(model, audio, tmp_path / "out")
    assert caplog.text.count("too low to hear") == 1 and f"3 files in {audio / 'north'}" in caplog.text


def test_a_rate_too_low_for_a_class_is_no_effort_for_it(model, song, audio, tmp_path, jobs_done):
    write_wav(audio / "north/20250504_050000.wav", soxr.resample(song, RATE, 11025), 11025)
    analyze(model, audio, tmp_path / "out", threshold=1)
    summary = summarize(tmp_path / "out")
    day = summary.history().query("site == 'north' and date == '2025-05-04'").set_index("label")
    heard = pd.Series(model.class_bands_hz.mean(axis=1) < 11025 / 2, model.classes).sort_index()
    assert heard.any() and not heard.all()
    assert day["state"].tolist() == ["not detected" if each else "not recorded" for each in heard]
    assert summary.sites().query("site == 'north'")["effort_s"].tolist() == (10 + 10 * heard).tolist()
    assert summary.hourly().query("hour == 5")["effort_s"].tolist() == (10 * heard).tolist()


def test_guano_gives_time_and_place(model, audio, tmp_path, jobs_done):
    path = audio / "north/20250503_035955.WAV"
    notes = b"GUANO|Version: 1.0\nTimestamp: 2024-06-01T23:59:58.5-04:00\nLoc Position: 18.25 -66.5\n".ljust(100)
    body = path.read_bytes()[8:] + b"guan" + struct.pack("<I", len(notes)) + notes
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    survey = analyze(model, path, tmp_path / "out")
    assert survey.files.loc[0, "time":"longitude"].tolist() == [
        "2024-06-01T23:59:58.500-04:00",
        "north",
        "UTC-04:00",
        18.25,
        -66.5,
    ]
    assert survey.detections()["time"].tolist() == model.analyze(path)["time"].tolist()
    assert set(summarize(tmp_path / "out").daily()["date"]) == {"2024-06-01", "2024-06-02"}


@pytest.mark.parametrize("row", ["b,95,10,", "b,50,,", "b,,,Berlin", ",50,10,", "a,50,10,"])
def test_a_wrong_deployment_names_its_line(row, tmp_path):
    (tmp_path / "d.csv").write_text(f"folder,latitude,longitude,timezone\na,1,2,UTC\n{row}\n")
    with pytest.raises(LabelError, match=r"d\.csv line 3"):
        read_deployments(tmp_path / "d.csv")


def test_the_report_lists_a_wav_cut_short_and_a_dead_microphone(model, song, tmp_path, jobs_done):
    write_wav(tmp_path / "audio/cut.wav", song, RATE)
    os.truncate(tmp_path / "audio/cut.wav", 44 + 2 * 5 * RATE)
    write_wav(tmp_path / "audio/dead.wav", 0 * song, RATE)
    page = report(analyze(model, tmp_path / "audio", tmp_path / "out").folder).read_text(encoding="utf-8")
    assert re.search(
        'id="problems".*nothing analysed.*audio/dead.wav.*id="remarks".*holds 5.0 s.*audio/cut.wav', page, re.S
    )
