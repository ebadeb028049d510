"""records.csv, confirmed counts, nights and the Darwin Core archive."""

import json
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest
from dwca.read import DwCAReader
from made_survey import decide, write_survey

from dunnock.errors import UsageError
from dunnock.labels.reading import read_labels
from dunnock.store.decisions import add_decisions
from dunnock.survey.folder import Survey
from dunnock.survey.places.sun import clock_daylight_h
from dunnock.survey.summary import Summary, summarize
from dunnock.survey.summary.positions import Secrecy

WREN, OWL = "Troglodytes troglodytes_Eurasian Wren", "Strix aluco_Tawny Owl"
SITE = 'Fen <&> "end"\tEast'
LONDON = (51.5074, -0.1278)
TERMS = "http://rs.tdwg.org/dwc/terms/"


def place(folder, latitude, longitude):
    files = pd.read_csv(folder / "files.csv", keep_default_na=False)
    files.assign(latitude=latitude, longitude=longitude).to_csv(folder / "files.csv", index=False)


def accept(folder, start_s, reviewer):
    rows = Survey(folder).detections().query("start_s == @start_s")
    seen = {f"seen_{name}": rows[name] for name in ("start_s", "end_s", "low_hz", "high_hz")}
    add_decisions(folder, rows.assign(**seen, proposed=rows["label"], verdict="accepted", reviewer=reviewer))


@pytest.fixture
def survey(tmp_path):
    """A confirmed wren of two syllables, a rejected one, an unchecked one a day later, a weak owl and an engine."""
    files = [(f"{day}.wav", 60, "ok", f"2026-05-0{day}T04:00:00+00:00", SITE, "Europe/London") for day in (1, 2, 3)]
    found = [("1.wav", 1, WREN), ("1.wav", 1.5, WREN), ("1.wav", 9, WREN), ("2.wav", 5, WREN)]
    found += [("2.wav", 20, OWL, 0.6), ("2.wav", 30, "Engine")]
    write_survey(tmp_path, [*files, ("4.wav", 0, "failed", "", SITE, "")], found, [WREN, OWL, "Engine"])
    place(tmp_path, *LONDON)
    accept(tmp_path, 1.5, "Ann")
    decide(tmp_path, "1.wav", 9, "noise", "rejected")
    return tmp_path


def test_records_are_the_songs_of_species_after_review(survey, cli):
    assert cli("summarize", survey, "--occasion", 1).status == 0
    records = pd.read_csv(survey / "summary/records.csv", keep_default_na=False)
    assert records.loc[:, "time":"reviewer"].drop(columns=["latitude", "longitude"]).to_numpy().tolist() == [
        ["2026-05-01T05:00:01.000+01:00", *WREN.split("_"), 0.9, "confirmed", "confirmed", "Ann"],
        ["2026-05-02T05:00:05.000+01:00", *WREN.split("_"), 0.9, "unverified", "strong", ""],
        ["2026-05-02T05:00:20.000+01:00", *OWL.split("_"), 0.6, "unverified", "weak", ""],
    ]
    assert set(records[["site", "latitude", "longitude"]].itertuples(index=False)) == {(SITE, *LONDON)}
    assert records["id"][0] == f"s{next(Survey(survey).detection_batches())['id'][0]:016x}"
    for name in ("1.wav", "2.wav"):
        (survey / name).touch()
    assert read_labels(survey / "summary/records.csv")["label"].tolist() == [WREN, WREN, OWL]
    assert "Engine" not in (survey / "summary/species.csv").read_text()
    assert not list(survey.glob("summary/occupancy/Engine*"))


def test_with_confirmed_only_those_songs_count_and_an_unreviewed_day_is_missing(survey):
    summary = summarize(survey, confirmed=True)
    summary.save()
    species = pd.read_csv(survey / "summary/species.csv")[["label", "songs", "confirmed", "days", "last_date"]]
    assert species.to_numpy().tolist() == [[WREN, 1, 1, 1, "2026-05-01"]]
    assert summary.occupancy().detections(WREN).fillna(-1).to_numpy().tolist() == [[1, -1, 0]]


def test_a_song_across_midnight_is_detected_on_both_days_and_counted_once(tmp_path):
    found = [("a", 59.5, "wren"), ("a", 60.3, "wren"), ("a", 59.8, "NA")]
    write_survey(tmp_path, [("a", 120, "ok", "2026-05-01T23:59:00", "x", "")], found)
    summary = summarize(tmp_path)
    assert summary.history()[["label", "songs", "state"]].to_numpy().tolist() == [
        ["NA", 1, "unverified"],
        ["wren", 1, "unverified"],
        ["NA", 0, "not detected"],
        ["wren", 0, "unverified"],
    ]
    assert summary.occupancy().detections("wren").to_numpy().tolist() == [[1, 1]]


@pytest.mark.parametrize("zone", ["Europe/London", ""])
def test_a_night_runs_from_sunset_to_sunrise_and_bears_its_evenings_date(zone, tmp_path):
    """In London the sun sets at 20:23 on 1 May, and rises at 05:30."""
    files = [("a", 48 * 3600, "ok", "2026-05-01T12:00:00" + "+01:00" * bool(zone), "x", zone)]
    write_survey(tmp_path, files, [("a", hours * 3600, "wren") for hours in (10, 14, 27)])
    place(tmp_path, *LONDON)
    summary = summarize(tmp_path, nights=True, occasion=1)
    nights = summary.daily().query("label == 'wren'")
    assert nights[["date", "songs"]].to_numpy().tolist() == [["2026-05-01", 2], ["2026-05-02", 0]]
    assert nights["effort_s"].iloc[0] == pytest.approx((9 * 60 + 7) * 60, abs=150)
    assert summary.sites()["effort_s"].iloc[0] == pytest.approx(nights["effort_s"].sum())
    assert summary.left_out == 1 and len(summary.records()) == 3
    summary.save()
    matrix = (tmp_path / "summary/occupancy/wren.csv").read_text()
    assert Summary.as_last_saved(Survey(tmp_path)).nights
    summarize(tmp_path).save()
    assert (tmp_path / "summary/occupancy/wren.csv").read_text() == matrix == "site,2026-05-01,2026-05-02\nx,1,0\n"


@pytest.mark.parametrize(
    ("position", "start", "zone", "night_h"),
    [
        ((np.nan, np.nan), "2026-06-20T12:00:00+00:00", "UTC", 12),
        ((78.2, 15.6), "2026-12-20T11:00:00+00:00", "UTC", 24),
        ((78.2, 15.6), "2026-06-20T11:00:00+00:00", "UTC", 0),
        ((-33.9, 151.2), "2026-06-20T02:00:00+00:00", "Australia/Sydney", 14.1),
        ((-33.9, 151.2), "2026-06-20T02:00:00+00:00", "UTC", 14.1),
    ],
)
def test_a_night_is_whole_anywhere(position, start, zone, night_h, tmp_path):
    write_survey(tmp_path, [("a", 24 * 3600, "ok", start, "x", zone)], [])
    place(tmp_path, *position)
    effort_h = summarize(tmp_path, nights=True).effort.groupby("date")["effort_s"].sum() / 3600
    assert effort_h.get(start[:10], 0) == pytest.approx(night_h, abs=0.1) == effort_h.sum()


@pytest.mark.parametrize(("sites", "latitude"), [("xx", 51.5), ("xy", np.nan)])
def test_the_surveys_own_place_gives_the_night_and_a_lone_sites_position(sites, latitude, tmp_path):
    files = [(name, 60, "ok", "2026-05-01T19:00:00", site, "") for name, site in zip("ab", sites, strict=True)]
    write_survey(tmp_path, files, [("a", 1, "wren")])
    about = json.loads((tmp_path / "survey.json").read_text()) | {"lat": 51.5, "lon": 0.0}
    (tmp_path / "survey.json").write_text(json.dumps(about))
    summary = summarize(tmp_path, nights=True)
    assert summary.left_out == 1
    np.testing.assert_equal(summary.records()["latitude"][0], latitude)


def test_the_sun_rises_by_the_sites_clock():
    """Sydney's shortest day is from 07:00 to 16:54."""
    hours = clock_daylight_h(-33.87, 151.21, "Australia/Sydney", date(2026, 6, 21))
    assert hours == pytest.approx((7, 16.9), abs=0.04)


def test_nights_need_clock_times(tmp_path):
    write_survey(tmp_path, [("a", 60, "ok", "", "x", "")], [])
    with pytest.raises(UsageError, match="clock times"):
        summarize(tmp_path, nights=True)


def read_archive(folder):
    def terms(row):
        return {term.removeprefix(TERMS): value for term, value in row.data.items()}

    with DwCAReader(str(folder / "summary/darwin-core.zip")) as archive:
        assert archive.descriptor.core.type == TERMS + "Event" and archive.metadata.find("dataset/title").text
        assert not any(archive.orphaned_extension_rows().values())
        rows = list(archive)
        return [terms(row) for row in rows], [terms(each) for row in rows for each in row.extensions]


def test_an_independent_reader_finds_events_and_confirmed_occurrences_with_stable_ids(survey, cli):
    assert cli("summarize", survey, "--darwin-core").status == 0
    events, (wren,) = read_archive(survey)
    assert [(event["sampleSizeValue"], event["locality"]) for event in events] == [
        ("60.0", SITE.replace("\t", " "))
    ] * 3
    assert events[0]["eventDate"] == "2026-05-01T05:00:00+01:00/2026-05-01T05:01:00+01:00"
    assert (float(events[0]["decimalLatitude"]), float(events[0]["decimalLongitude"])) == LONDON
    assert (wren["scientificName"], wren["identifiedBy"]) == ("Troglodytes troglodytes", "Ann")
    assert wren["eventID"] == events[0]["eventID"] and "birds.dunnock" in wren["identificationRemarks"]
    accept(survey, 20, "Bo")
    cli("summarize", survey)
    same_events, (same_wren, owl) = read_archive(survey)
    assert (same_events, same_wren) == (events, wren) and owl["occurrenceID"] != wren["occurrenceID"]


@pytest.mark.parametrize("option", [["--blur", 10], ["--no-positions"]])
def test_a_secret_position_is_in_no_summary_and_the_archive_stays_secret(option, survey, cli):
    def archive_text():
        with zipfile.ZipFile(survey / "summary/darwin-core.zip") as archive:
            return b"".join(map(archive.read, archive.namelist())).decode()

    cli("summarize", survey, "--darwin-core", "--occasion", 1)
    assert "51.5074" in archive_text()
    cli("summarize", survey, *option)
    assert not any("51.5074" in path.read_text() for path in survey.glob("summary/**/*.csv"))
    cli("summarize", survey)
    assert "51.5074" not in archive_text() and "Fen" not in archive_text()
    assert read_archive(survey)[0][0]["coordinateUncertaintyInMeters"] == ("7500" if "--blur" in option else "")


def test_a_blurred_position_is_within_its_uncertainty_and_shared_by_its_square():
    rng, secrecy = np.random.default_rng(0), Secrecy(10)
    exact = pd.DataFrame({"latitude": rng.uniform(-80, 80, 2000), "longitude": rng.uniform(-180, 180, 2000)})
    blurred = secrecy.applied(exact)
    north, east = (111_195 * (blurred - exact)).to_numpy().T
    assert np.hypot(north, east * np.cos(np.radians(exact["latitude"]))).max() <= secrecy.uncertainty_m
    assert len(secrecy.applied(exact / 10_000 + 45).drop_duplicates()) <= 4


def test_a_new_analysis_keeps_positions_secret_and_a_command_that_reveals_them_warns(
    model_file, audio, tmp_path, cli, jobs_done
):
    sheet, folder = tmp_path / "sites.csv", tmp_path / "results"
    sheet.write_text(f"folder,site,latitude,longitude\n{audio},Fen,{LONDON[0]},{LONDON[1]}\n")
    assert "summary/records.csv" in cli("analyze", model_file, audio, "-o", folder, "--deployments", sheet).err
    cli("summarize", folder, "--blur", 10)
    blurred = pd.read_csv(folder / "summary/records.csv")
    cli("analyze", model_file, audio, "-o", folder, "--threshold", 0.99999)
    assert len(pd.read_csv(folder / "summary/records.csv")) < len(blurred)
    cli("analyze", model_file, audio, "-o", folder, "--threshold", 0.5)
    assert set(pd.read_csv(folder / "summary/records.csv")["latitude"]) == set(blurred["latitude"]) != {LONDON[0]}
    assert "report.html has exact positions" in cli("report", folder).err
    assert "records.csv has exact positions" in cli("summarize", folder).err


def test_a_label_with_one_name_gets_the_other_and_one_with_none_is_said(tmp_path, cli):
    labels = ["Accipiter gentilis", "tawny_owl", "Parus major_song"]
    found = [("a.wav", 5 * place, label) for place, label in enumerate(labels)]
    write_survey(tmp_path, [("a.wav", 60, "ok", "2026-05-01T04:00:00", "x", "")], found, labels)
    for place in range(3):
        accept(tmp_path, 5 * place, "Ann")
    assert "none is known for Parus major_song" in cli("summarize", tmp_path, "--darwin-core").err
    assert summarize(tmp_path).records()[["scientific_name", "common_name"]].to_numpy().tolist() == [
        ["Accipiter gentilis", "Northern Goshawk"],
        ["Strix aluco", "Tawny Owl"],
        ["", "Parus major_song"],
    ]
    assert [each["taxonRank"] for each in read_archive(tmp_path)[1]] == ["species", "species", ""]
