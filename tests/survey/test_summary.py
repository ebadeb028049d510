import struct

import numpy as np
import pandas as pd
import pytest
import soxr

from dunnock.audio.writing import write_wav
from dunnock.errors import LabelError
from dunnock.labels.decisions import add_decisions
from dunnock.survey.deployments import read_deployments
from dunnock.survey.run import analyze
from dunnock.survey.summary import summarize
from dunnock.synth.voice import RATE


def write_survey(folder, files, detections):
    """`files` are name, duration, status, time, site and zone; `detections` are name, start and label."""
    columns = ["file", "duration_s", "status", "time", "site", "timezone"]
    table = pd.DataFrame(files, columns=columns).assign(message="", latitude="", longitude="")
    table.to_csv(folder / "files.csv", index=False)
    table = pd.DataFrame(detections, columns=["file", "start_s", "label"])
    table = table.assign(end_s=table["start_s"] + 0.2, low_hz=2000, high_hz=4000, probability=0.9, time="")
    table.to_csv(folder / "detections.csv", index=False)
    (folder / "survey.json").write_text('{"thresholds": {"wren": 0.5, "NA": 0.5}}')


def decide(folder, file, start_s, label, verdict):
    box = {"start_s": start_s, "end_s": start_s + 0.2, "low_hz": 2000.0, "high_hz": 4000.0}
    row = {"file": str(folder / file), "label": label, "verdict": verdict, "proposed": "wren", "probability": 0.9}
    add_decisions(folder, pd.DataFrame([row | box | {f"seen_{name}": value for name, value in box.items()}]))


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
    assert "has no detections.csv" in cli("summarize", tmp_path / "summary").err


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
    assert survey.files.loc[0, "time":].tolist() == [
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
