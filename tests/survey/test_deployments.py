"""Deployments tables as ecologists keep them, and the site, position and zone that each recording gets."""

import json
import zipfile
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from audio_files import put_wav, riff_chunk

from dunnock import analyze, summarize
from dunnock.audio.recorders.metadata import Metadata
from dunnock.audio.writing import write_wav
from dunnock.errors import LabelError
from dunnock.survey.places.deployments import Deployment, read_deployments
from dunnock.survey.places.overview import read_headers, sites_overview
from dunnock.survey.places.placing import place_recordings
from dunnock.synth.voice import RATE

MOVED = (
    "folder,site,latitude,longitude,start_date,end_date\n"
    "unit,Bog,44.25,-71.5,2024-05-01,2024-05-10\n"
    "unit,Ridge,44.31,-71.42,2024-05-11,2024-05-30\n"
)


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "d.csv").write_text(text, encoding="utf-8")
        return read_deployments(tmp_path / "d.csv")

    return run


def place(rows, start, timezone=None, position=(None, None)):
    stated = Metadata(start and datetime.fromisoformat(start), *position)
    return place_recordings({"/audio/unit/a.wav": stated}, rows, timezone)["/audio/unit/a.wav"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("LAT,,LON,", "44.25,N,71.50,W"),
        ("LAT,,LON,", "4.425E+01,N,7.15E+01,W"),
        ("Lat,N/S,Lon,E/W", "44.25,n,71.5,west"),
        ("Lat,Hemisphere,Lon,Hemisphere", "44.25,N,71.5,W"),
        ("Latitude,Longitude", "44° 15' 00.000'' N , 71° 30' 00.000'' W"),
        ("Latitude (°N),Longitude (°W)", "44.25,71.5"),
        ("lat_deg,lat_min,lat_sec,lon_deg,lon_min,lon_sec,lon_hem", "44,15,0,71,30,0,W"),
        ("decimalLatitude,decimalLongitude", '"44,25","-71,5"'),
        ("GPS coordinates", '"44.25, -71.5"'),
    ],
)
def test_coordinates_in_the_usual_notations(read, header, cells):
    assert read(f"folder,{header}\nc1,{cells}\n") == [Deployment("c1", "c1", (44.25, -71.5))]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("zone", "19T"), ("Zone", "Core/Buffer"), ("aspect", "W"), ("start", "05:00"), ("position", "edge"), ("end", "2")],
)
def test_a_users_own_column_is_a_covariate(read, name, cell):
    assert read(f"folder,lat,lon,{name}\nc1,1,2,{cell}\n") == [Deployment("c1", "c1", (1, 2), None, ((name, cell),))]


def test_a_column_zone_of_time_zones_is_the_sites(read):
    assert read("folder,zone\nc1,Europe/Berlin\n")[0].timezone == "Europe/Berlin"


def test_a_row_of_totals_is_left_out(read):
    assert [row.site for row in read("folder,lat,lon,hours\na,60,2,5\nb,60,2,5\n\nTotal,120,4,10\n")] == ["a", "b"]


def test_dates_read_back_in_any_form(read):
    rng = np.random.default_rng(0)
    forms = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", '"%A, %B %d, %Y"']
    for form in forms * 5:
        start, end = date(2023, 1, 1) + timedelta(int(rng.integers(365))), date(2024, 5, 30)
        (row,) = read(f"folder,Deployed,Retrieved\nc1,{start:{form}},{end:{form}}\n")
        assert (row.start, row.end) == (f"{start}T00:00:00", "2024-05-31T00:00:00"), form


def test_times_of_day_may_have_columns_of_their_own(read):
    (row,) = read("folder,start date,start time,end date,end time\nc1,45413,2:30 PM,2024-05-10,09:15:00\n")
    assert (row.start, row.end, row.covariates) == ("2024-05-01T14:30:00", "2024-05-10T09:15:00", ())


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("a,A,01/05/2024,02/06/2024", "line 2: the start is '01/05/2024', where the day or the month could come first"),
        ("a,A,spring,", "line 2: the start is 'spring'; expected a date"),
        ("a,A,2024-05-10,2024-05-01", "line 2: the deployment ends before it starts"),
        ("a,A,2024-05-01,2024-05-20\na,B,2024-05-10,", "line 3: line 2 says something else"),
    ],
)
def test_doubtful_dates_are_refused_by_line(read, rows, said):
    with pytest.raises(LabelError, match=said):
        read(f"folder,site,start_date,end_date\n{rows}\n")


@pytest.mark.parametrize(
    ("start", "site"),
    [
        ("2024-05-01T00:00", "Bog"),
        ("2024-05-10T23:59", "Bog"),
        ("2024-05-11T03:00Z", "Bog"),
        ("2024-05-11T04:00Z", "Ridge"),
        ("2024-04-30T23:59", None),
        ("2024-05-31T00:00", None),
        ("1970-01-01T05:00", None),
        (None, None),
    ],
)
def test_a_recording_belongs_to_the_deployment_of_its_local_date(read, start, site):
    stated = {"/audio/unit/Data/a.wav": Metadata(start and datetime.fromisoformat(start))}
    (found,) = place_recordings(stated, read(MOVED), None).values()
    assert (None if found.outside else found.site) == site


def test_the_day_of_a_move_needs_a_time_of_day(read):
    assert "both Bog and Ridge" in place(read(MOVED.replace("05-11", "05-10")), "2024-05-10T05:00").outside
    timed = read(MOVED.replace("05-10", "05-10 12:00").replace("05-11", "05-10 14:00"))
    found = [place(timed, f"2024-05-10T{hour}:00") for hour in (11, 13, 15)]
    assert [not each.outside and each.site for each in found] == ["Bog", False, "Ridge"]


def test_a_deployment_without_an_end_lasts_until_the_next(read):
    rows = read("folder,site,start\nunit,B,2024-05-11\nunit,A,2024-05-01\n")
    assert [place(rows, f"2024-05-{day}T05:00").site for day in (10, 11)] == ["A", "B"]


@pytest.mark.parametrize(
    ("cells", "start", "option", "time", "zone"),
    [
        (",", "05:00", None, "05:00:00-04:00", "America/New_York"),
        (",", "05:00Z", None, "05:00:00+00:00", "America/New_York"),
        (",", "05:00", "UTC", "05:00:00+00:00", "America/New_York"),
        (",", "05:00", "UTC-5", "05:00:00-05:00", "UTC-5"),
        (",-5", "05:00", "UTC", "05:00:00-05:00", "America/New_York"),
        (",local", "05:00", "UTC", "05:00:00-04:00", "America/New_York"),
        ("America/Chicago,UTC", "05:00", None, "05:00:00+00:00", "America/Chicago"),
        (",UTC", "05:00-04:00", None, "05:00:00-04:00", "America/New_York"),
    ],
)
def test_the_zones_of_the_clock_and_of_the_site(read, cells, start, option, time, zone):
    found = place(
        read(f"folder,lat,lon,timezone,clock_timezone\nunit,44.25,-71.5,{cells}\n"), f"2024-05-01T{start}", option
    )
    assert (found.start.isoformat(), found.timezone) == (f"2024-05-01T{time}", zone)


def test_a_recorders_own_position_gives_the_zone():
    assert place([], "2024-05-01T05:00", position=(-33.9, 151.2)).timezone == "Australia/Sydney"


@pytest.mark.parametrize(
    ("folders", "sites"),
    [
        (["card1/20240501", "card1/20240502"], ["card1", "card1"]),
        (["a/Data", "b/Data/2024-05-01"], ["a", "b"]),
        (["2024/05/01/a", "May 2024/a", "240501/b"], ["a", "a", "b"]),
        (["2001", "2002", "201203"], ["2001", "2002", "201203"]),
        (["north/1", "south/1"], ["north/1", "south/1"]),
        (["Data"], ["survey"]),
    ],
)
def test_dates_and_data_are_no_sites(folders, sites):
    stated = {f"/home/2024/survey/{folder}/a.wav": Metadata(datetime(2024, 5, 1)) for folder in folders}
    assert [each.site for each in place_recordings(stated, [], None).values()] == sites


def test_sites_on_separate_disks_have_short_names():
    stated = dict.fromkeys(["/mnt/a/north/a.wav", "/home/me/south/Data/a.wav"], Metadata())
    assert [each.site for each in place_recordings(stated, [], None).values()] == ["north", "south"]


def test_stored_deployments_open(read):
    rows = read(MOVED)
    assert [Deployment.from_json(*row) for row in json.loads(json.dumps(rows))] == rows
    assert Deployment.from_json("a", "A", [1, 2], None) == Deployment("a", "A", (1, 2))


def put_workbook(path, sheets, merged=()):
    """Numbers under the third column are dates."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(column, line, value):
        if isinstance(value, str):
            return f'<c r="{"ABCDE"[column]}{line}" t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c r="{"ABCDE"[column]}{line}" s="{int(column == 2)}"><v>{value}</v></c>'

    with zipfile.ZipFile(path, "w") as book:
        listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>' for n, name in enumerate(sheets, 1))
        book.writestr("xl/workbook.xml", f'<workbook {main} xmlns:r="{links}"><sheets>{listed}</sheets></workbook>')
        book.writestr(
            "xl/styles.xml", '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>'
        )
        book.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="r" Type="{links}/officeDocument" Target="xl/workbook.xml"/>'
            "</Relationships>",
        )
        targets = ""
        for n, rows in enumerate(sheets.values(), 1):
            targets += f'<Relationship Id="r{n}" Type="{links}/worksheet" Target="worksheets/sheet{n}.xml"/>'
            cells = [
                "".join(cell(*pair) for pair in ((c, r, v) for c, v in enumerate(row))) for r, row in enumerate(rows, 1)
            ]
            data = "".join(f'<row r="{r}">{row}</row>' for r, row in enumerate(cells, 1))
            merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
            content = f"<sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells>"
            book.writestr(f"xl/worksheets/sheet{n}.xml", f"<worksheet {main}>{content}</worksheet>")
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{targets}</Relationships>")
    return path


def test_a_workbook_is_read_from_the_worksheet_that_has_folders(tmp_path):
    rows = [["Spring"], ["folder", "site", "start", "lat", "lon"], ["c1", 7, 45413, 44.25, -71.5]]
    path = put_workbook(tmp_path / "d.xlsx", {"Notes": [["By Ana"]], "Sites": rows})
    assert read_deployments(path) == [Deployment("c1", "7", (44.25, -71.5), start="2024-05-01T00:00:00")]
    with pytest.raises(LabelError, match="worksheets Old and New"):
        read_deployments(put_workbook(path, {"Old": rows, "New": rows}))
    path.write_text("folder\nc1\n")
    with pytest.raises(LabelError, match="not a workbook"):
        read_deployments(path)


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    header = [["Spring"], ["folder", "site", "start", "lat", "lon"], []]
    clean = [*header, *(["c" + n, "Bog", 45413, 44.25, -71.5] for n in "12"), ["c3"]]
    merged = ["A1:E1", "A2:A3", "B2:B3", "B4:B5", "C4:C5", "D4:D5", "E4:E5", "H4:H9"]
    path = put_workbook(tmp_path / "merged.xlsx", {"Sites": [*clean[:4], ["c2"], ["c3"]]}, merged)
    assert read_deployments(path) == read_deployments(put_workbook(tmp_path / "clean.xlsx", {"Sites": clean}))
    assert [each.position for each in read_deployments(path)] == [(44.25, -71.5), (44.25, -71.5), None]


def test_sound_from_outside_a_deployment_is_no_effort_until_the_table_says_so(model, song, tmp_path, jobs_done):
    for number, day in enumerate(["0428", "0503", "0520"]):
        write_wav(tmp_path / f"unit/2024{day}_050000.wav", np.roll(song, 1000 * number), RATE)
    (table := tmp_path / "d.csv").write_text(MOVED)
    survey = analyze(model, tmp_path / "unit", tmp_path / "out", deployments=table)
    expected = [["Bog", 44.25, 0], ["Bog", 44.25, 10], ["Ridge", 44.31, 10]]
    assert survey.files[["site", "latitude", "effort_s"]].to_numpy().tolist() == expected
    assert "outside the dates" in survey.files["message"].iloc[0]
    assert set(survey.detections()["time"].str[5:10]) == {"05-03", "05-20"}
    assert set(summarize(tmp_path / "out").daily()["date"]) == {"2024-05-03", "2024-05-20"}
    table.write_text(MOVED.replace("05-01", "04-01"))
    assert "04-28" in set(analyze(model, tmp_path / "unit", tmp_path / "out").detections()["time"].str[5:10])


def overview(paths, deployments):
    headers = read_headers(list(map(str, paths)))
    places = place_recordings({path: stated for path, (stated, _) in headers.items()}, deployments, None)
    return sites_overview(places, {path: duration_s for path, (_, duration_s) in headers.items()}, deployments)


def test_the_overview_shows_what_was_understood(read, tmp_path):
    placed = riff_chunk(b"guan", b"GUANO|Version:1.0\nLoc Position: -33.9 151.2\n")
    paths = [put_wav(tmp_path / f"unit/2024{day}_050000.wav", 36) for day in ("0428", "0503", "0509")]
    paths += [put_wav(tmp_path / "park/Data/19700101_000000.wav", 36, after=placed), tmp_path / "park/Data/gone.wav"]
    assert overview(paths[:3], read(MOVED)).splitlines() == [
        "Site  Position              Zone              First       Last        Files  Hours",
        "Bog   44.2500 N, 71.5000 W  America/New_York  2024-05-03  2024-05-09      2   0.02  1 outside the deployments",
        "In the deployments table, but without recordings here: Ridge",
    ]
    paths[3] = paths[3].rename(paths[3].with_stem("20000101_000000"))
    park = overview(paths, []).splitlines()[1]
    assert park.startswith("park  33.9000 S, 151.2000 E  Australia/Sydney  2000-01-01")
    assert park.endswith("1 without a time; 1 with an unset clock")
