import html
import json
import re
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest
from made_survey import decide, write_survey

from dunnock.audio.recorders.metadata import read_metadata
from dunnock.audio.writing import write_wav
from dunnock.survey.summary import summarize
from dunnock.survey.summary.positions import Secrecy, site_positions
from dunnock.view.reports import examples
from dunnock.view.reports.activity import Activity
from dunnock.view.reports.contact_sheet import write_contact_sheet
from dunnock.view.reports.site_plan import site_plan
from dunnock.view.reports.survey import report

WREN, OWL = "Troglodytes troglodytes_Eurasian Wren", "Strix aluco_Tawny Owl"
MARKUP = '<b id="bold">$x^$ & "wren"</b>'


def record(folder, *names):
    for seed, name in enumerate(names):
        write_wav(folder / name, np.random.default_rng(seed).normal(0, 0.01, 20 * 8000), 8000)


def text_of(path, section=None):
    """The words of the page, or of one section, with a bar between the cells of a table."""
    page = path.read_text(encoding="utf-8")
    part = re.search(f'<section id="{section}">(.*?)</section>' if section else "<body>(.*)<script>", page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", re.sub("</t[dh]>", " | ", part))).split())


def activity_of(folder, **options):
    summary = summarize(folder, **options)
    return Activity(summary, site_positions(summary.survey, Secrecy()))


@pytest.fixture
def survey(tmp_path):
    """Two sites whose recordings have one name, and a third whose recorder failed."""
    files = [
        ("north/a.wav", 20, "ok", "2026-05-01T04:00:00.000+00:00", "Alder carr", "Europe/London"),
        ("north/b.wav", 20, "ok", "2026-05-04T04:00:00.000+00:00", "Alder carr", "Europe/London"),
        ("south/a.wav", 20, "ok", "2026-05-01T04:00:00.000+00:00", "Reed bed", "Europe/London"),
        ("west/a.wav", 7, "failed", "", "Willows", ""),
    ]
    found = [("north/a.wav", 2, WREN), ("north/a.wav", 2.5, WREN), ("north/b.wav", 9, WREN), ("south/a.wav", 5, WREN)]
    write_survey(tmp_path, files, [*found, ("south/a.wav", 12, "Engine_Engine")], [WREN, OWL, "Engine_Engine"])
    record(tmp_path, "north/a.wav", "north/b.wav", "south/a.wav")
    return tmp_path


def test_it_opens_with_species_by_site_and_tells_confirmed_from_unverified(survey):
    decide(survey, "north/a.wav", 2, WREN, "accepted")
    path = report(survey)
    presence = text_of(path, "presence")
    assert "Site | Alder carr | Reed bed | Willows | Sound analysed | 40 s | 20 s | 0 s |" in presence
    cells = "✓ confirmed 1 right 1 unchecked best 0.90 | strong 1 song best 0.90 | n/a |"
    assert f"Eurasian Wren Troglodytes troglodytes | {cells}" in presence
    assert "not counted as species: Engine (1)" in presence
    findings = text_of(path, "findings")
    assert "1 species is confirmed" in findings and "Tawny Owl (60 s at 2 sites)" in findings
    assert "| 2 | ✓ confirmed | 3 | 1 | 0 | 0.90 | 2 | 1 May 2026 | 4 May 2026 |" in text_of(path, "species")
    accounts = text_of(path, "accounts")
    assert "✓ Confirmed Alder carr · 1 May 2026, 05:00:02 north/a.wav at 2.00 s" in accounts
    assert "Unchecked, score 0.90 Reed bed · 1 May 2026, 05:00:05 south/a.wav at 5.00 s" in accounts
    assert "Reed bed | strong | 1 | 0 | 0 | 0.90 | 1 | 1 May 2026 | 1 May 2026 |" in accounts, "dates are by site"
    assert "Engine" not in accounts and path.read_text(encoding="utf-8").count('<div class="box"') == 4


def test_it_says_when_by_which_model_at_which_thresholds_and_under_which_licence(survey, tmp_path_factory):
    about = {"model": "/home/me/fen.dunnock", "recipe": "species", "thresholds": {WREN: 0.6, "a": 0.6, OWL: 0.85}}

    def described_as(about):
        folder = tmp_path_factory.mktemp("survey")
        shutil.copytree(survey, folder, dirs_exist_ok=True)
        (folder / "survey.json").write_text(json.dumps(about))
        return folder

    text = text_of(report(described_as(about), title="Fen <birds>"))
    assert "probability" not in text, "a score is not one"
    assert f"Report made {date.today().day} {date.today():%b %Y}" in text and "Fen <birds>" in text
    assert "fen.dunnock" in text and "/home/me" not in text
    assert "at least 0.6, or 0.85 for Tawny Owl." in text and "no licence notice" in text
    for changes, expected in (
        ({"notice": "For study only."}, "For study only."),
        ({"recipe": "birdnet"}, "BY-NC-SA"),
        ({"thresholds": {WREN: 0}}, "at least 0."),
        ({"recipe": "imported"}, "that program's model"),
        ({"keeps_species": True, "lat": 52.5, "lon": 1}, "unlikely at latitude 52.5, longitude 1"),
    ):
        assert expected in text_of(report(described_as(about | changes)), "method")
    placed = described_as(about | {"keeps_species": True, "lat": 52.5123, "lon": 1})
    assert "52.5123" not in text_of(report(placed, blur_km=10))


def test_a_species_found_by_relabelling_has_its_example_and_a_rejected_song_has_none(survey):
    decide(survey, "south/a.wav", 5, "Cettia cetti", "relabelled")
    decide(survey, "north/b.wav", 9, "noise", "rejected")
    path = report(survey)
    assert "Cettia cetti | n/a | ✓ confirmed 1 right | n/a |" in text_of(path, "presence")
    assert "✓ Confirmed Reed bed" in text_of(path, "accounts") and "b.wav" not in text_of(path, "accounts")


@pytest.mark.parametrize(("last", "shown"), [(0.999, False), (0.61, True)])
def test_the_least_certain_song_is_shown_only_if_it_is_less_certain(last, shown, tmp_path):
    record(tmp_path, "a.wav")
    found = [("a.wav", 2 * place, "wren", 1.0 if place else last) for place in range(9)]
    write_survey(tmp_path, [("a.wav", 20, "ok", "", "x", "")], found)
    assert ("lowest score" in text_of(report(tmp_path))) == shown


def test_rates_use_each_species_own_effort_and_one_song_in_a_second_is_no_peak(tmp_path):
    hours = [("slow", 3600, 4), ("fast", 3600, 4), ("later", 3600, 5), ("moment", 1.5, 6), ("slow-only", 3600, 7)]
    files = [(name, length_s, "ok", f"2026-05-01T{hour:02}:00:00", "x", "") for name, length_s, hour in hours]
    found = [(name, 5 * n, "wren") for name, songs in (("fast", 10), ("later", 5), ("moment", 1)) for n in range(songs)]
    files.append(("elsewhere", 3600, "ok", "2026-05-01T05:00:00", "no wrens", ""))
    write_survey(tmp_path, files, found, message=["too low to hear wren" * ("slow" in name) for name, *_ in files])
    (chart,) = activity_of(tmp_path).song_charts("wren")
    assert (chart.axis.names[chart.peak], chart.songs[chart.peak], chart.top) == ("04:00 to 05:00", 10, 10)
    paths = chart.paths()
    assert paths["solid"] == "M4.1 100v-100h0.8V100zM5.1 100v-50h0.8V100z" and paths["thin"].startswith("M6.1 ")
    assert "M7 " not in paths["recorded"] and "M4 " in paths["recorded"]


@pytest.mark.parametrize("east", [0, 179.99])
def test_the_plan_is_to_scale(east):
    """At 60° north, 0.01° of latitude and 0.02° of longitude are both 1,112 m."""
    longitudes = (np.array([0, 0.02, 0, 0, np.nan]) + east + 180) % 360 - 180
    sites = pd.DataFrame({"number": range(1, 6), "latitude": [60, 60, 60.01, 60.0101, np.nan], "longitude": longitudes})
    plan = site_plan(sites)
    corner, eastern, northern = plan.markers
    assert northern.numbers == [3, 4] and plan.scale_text == "200 m"
    for percent in (eastern.x - corner.x, northern.y - corner.y):
        assert 200 * percent / plan.scale_percent == pytest.approx(1112, rel=0.002)


def test_every_species_has_its_activity_and_omissions_are_said(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "MOST_RECORDS", 2)
    record(tmp_path, "a.wav")
    classes = [f"Avis avis_Bird {number}" for number in range(45)]
    found = [("a.wav", 3, label) for label in classes]
    write_survey(tmp_path, [("a.wav", 20, "ok", "2026-05-01T04:00:00", "x", "")], found, classes, band=np.nan)
    text = text_of(report(tmp_path))
    assert text.count("No excerpt from x") == 43
    assert text.count("Peak: 1 song in 20 s") == 45 and text.count("Unchecked, score") == 2


def test_a_syllables_survey_shows_bouts_with_their_sequence(tmp_path):
    record(tmp_path, "a.wav")
    found = [("a.wav", 1 + 0.3 * place, label) for place, label in enumerate("iabca")]
    write_survey(tmp_path, [("a.wav", 20, "ok", "", "x", "")], found, "abci", recipe="syllables")
    text = text_of(report(tmp_path))
    assert "1 bout at 1 site" in text and "i a b c a" in text


def test_its_size_does_not_grow_with_the_detections(tmp_path):
    sizes = []
    for count in (100, 30_000):
        found = [("a.wav", 2 * place, "wren", 1 - place / 1e5 * (place < 7)) for place in range(count)]
        (folder := tmp_path / str(count)).mkdir()
        record(folder, "a.wav")
        write_survey(folder, [("a.wav", 2 * count, "ok", "2026-05-01T00:00:00", "x", "")], found)
        sizes.append(report(folder).stat().st_size)
    assert sizes[1] < 1.15 * sizes[0]


def test_unplugged_recordings_do_not_cost_a_good_report(survey, cli):
    good = report(survey).read_bytes()
    shutil.rmtree(survey / "south")
    run = cli("report", survey)
    assert run.status == 1 and "is kept" in run.err and "Saved" not in run.err
    assert (survey / "report.html").read_bytes() == good
    assert cli("report", survey, "--force").status == 1 and "cannot be read" in text_of(survey / "report.html")
    assert "Saved" in cli("report", survey).err, "nothing more is lost"


def test_failed_recordings_are_all_named_apart_from_remarks_and_an_empty_survey_gets_a_report(tmp_path):
    files = [(f"card/bad{number}.wav", 0, "failed", "", "x", "") for number in range(5)]
    files += [(f"card/{number}.wav", 9, "ok", "", "x", "") for number in range(97)]
    files += [(f"slow/{number}.wav", 9, "partial", "", "y", "") for number in range(3)]
    write_survey(tmp_path, files, [], message=["no <sound>"] * 5 + ["no clock"] * 97 + ["too low to hear wren"] * 3)
    path = report(tmp_path)
    problems = text_of(path, "problems")
    assert "no <sound> " + ", ".join(f"card/bad{number}.wav" for number in range(5)) in problems
    assert "too low to hear wren All its recordings" in problems and "no clock" not in problems
    assert "x: no clock 97 recordings" in text_of(path, "remarks")
    assert "No species was detected" in text_of(path) and "100 recordings with no clock time" in text_of(path)


@pytest.mark.parametrize(
    ("scores", "accepted", "rejected", "cell"),
    [
        ([1.0, 0.6, 0.6], 0, 0, "strong 3 songs best 1.00"),
        ([0.55, 0.5, 0.5], 0, 0, "weak 3 songs best 0.55"),
        ([0.9] * 14, 5, 9, "✓ confirmed 5 right, 9 wrong"),
        ([0.99, 0.98, 0.97, 0.9], 0, 3, "✗ wrong 0 right, 3 wrong 1 unchecked best 0.90"),
        ([0.99, 0.98, 0.97, 0.9], 0, 1, "weak 0 right, 1 wrong 3 unchecked best 0.98"),
        ([0.9] * 25, 1, 15, "✓ confirmed 1 right, 15 wrong 9 unchecked best 0.90"),
        ([0.9], 0, 1, "✗ wrong 0 right, 1 wrong"),
    ],
)
def test_a_cell_says_how_sure_it_is_and_how_the_checks_went(scores, accepted, rejected, cell, tmp_path):
    """Every song has two syllables, which must not be counted as two."""
    write_wav(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.01, 80 * 8000), 8000)
    found = [("a.wav", 3 * song + at_s, "wren", score) for song, score in enumerate(scores) for at_s in (0, 0.5)]
    write_survey(tmp_path, [("a.wav", 80, "ok", "", "x", "")], found)
    for place, (_, start_s, *_) in enumerate(found[: 2 * (accepted + rejected)]):
        decide(tmp_path, "a.wav", start_s, *(("wren", "accepted") if place < 2 * accepted else ("noise", "rejected")))
    path = report(tmp_path)
    assert f"wren | {cell} |" in text_of(path, "presence")
    assert (f"checked {accepted + rejected} song" in text_of(path, "method")) == bool(accepted + rejected)
    if accepted + rejected == len(scores):
        assert "%" not in text_of(path, "accounts") + text_of(path, "species"), "nothing is left to estimate"


def test_every_record_plays_when_there_are_more_than_the_usual_cards(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "USUAL_CARDS", 4)
    names = [f"{number}.wav" for number in range(8)]
    record(tmp_path, *names)
    found = [(name, start_s, "wren") for name in names for start_s in (2, 9)] + [(names[0], 5, "NA")]
    write_survey(tmp_path, [(name, 20, "ok", "", f"site {name}", "") for name in names], found)
    page = report(tmp_path).read_text(encoding="utf-8")
    links = re.findall(r'href="#(song-[^"]*)"', page)
    assert len(set(links)) == page.count("data:audio") == 9 and all(f'id="{link}"' in page for link in links)


def test_charts_mark_the_sun_and_are_saved_by_site_with_their_numbers(survey, cli):
    files = pd.read_csv(survey / "files.csv")
    files.assign(latitude=51.5074, longitude=-0.1278).to_csv(survey / "files.csv", index=False)
    assert cli("report", survey, "--charts", survey / "charts").status == 0
    assert re.search("Sunrise 05:2[67] to 05:3[23]. Sunset 20:2[23] to 20:2[78]", text_of(survey / "report.html"))
    numbers = pd.read_csv(survey / f"charts/{WREN}.csv").fillna({"site": "all"}).query("by == 'hour' and songs > 0")
    assert numbers[["site", "period", "songs", "songs_per_hour"]].to_numpy().tolist() == [
        ["all", "05:00 to 06:00", 3, 180],
        ["Alder carr", "05:00 to 06:00", 2, 180],
        ["Reed bed", "05:00 to 06:00", 1, 180],
    ]
    assert (survey / f"charts/{WREN}.png").read_bytes().startswith(b"\x89PNG")
    assert cli("report", survey, "--charts", survey / "charts").status == 2
    assert cli("report", survey, "--charts", survey / "charts", "--force").status == 0
    assert "51.5074" in text_of(survey / "report.html")
    assert "51.5074" not in report(survey, blur_km=10).read_text(encoding="utf-8")
    assert not re.search("Sunrise|Latitude", text_of(report(survey, positions=False)))


@pytest.mark.parametrize("secrecy", [{"blur_km": 10}, {"positions": False}])
def test_a_remark_does_not_quote_a_secret_position(tmp_path, secrecy):
    record(tmp_path, "a.wav")
    guano = b"GUANO|Version: 1.0\nLoc Position: 1.2345 E, 52.5123 N\n"
    with (tmp_path / "a.wav").open("ab") as file:
        file.write(b"guan" + len(guano).to_bytes(4, "little") + guano)
    write_survey(tmp_path, [("a.wav", 20, "ok", "", "Fen", "")], [], message=read_metadata(tmp_path / "a.wav").note)
    assert "52.5123" in text_of(report(tmp_path))
    text = text_of(report(tmp_path, **secrecy))
    assert "Loc Position cannot be read" in text and "52.5123" not in text


def test_it_replaces_only_its_own_page(tmp_path, cli):
    write_survey(tmp_path, [], [])
    assert cli("report", tmp_path).status == cli("report", tmp_path).status == 0
    (tmp_path / "report.html").write_text("mine")
    assert cli("report", tmp_path).status == 2
    assert (tmp_path / "report.html").read_text() == "mine"
    assert cli("report", tmp_path / "audio").status == 2


def test_a_contact_sheet_has_one_scale_and_puts_what_is_not_song_last(tmp_path):
    record(tmp_path, "a.wav")
    table = pd.DataFrame({"start_s": [1, 2, 3, 4], "end_s": [1.1, 2.3, 3.1, 4.1], "high_hz": [900, 4e3, 13e3, 2e3]})
    table = table.assign(file=str(tmp_path / "a.wav"), low_hz=500, label=["type-01"] * 3 + ["noise"], typicality=1.0)
    write_contact_sheet(table, tmp_path / "sheet.html")
    scales = re.findall(r'bottom:[\d.]+%">\d+ kHz', (tmp_path / "sheet.html").read_text(encoding="utf-8"))
    assert len(scales) == 4 and len(set(scales)) == 1
    assert re.search("in 1 type.*type-01.*noise", text_of(tmp_path / "sheet.html"))


def test_in_a_browser_it_plays_and_is_readable_at_every_width_and_on_paper(survey):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    decide(survey, "south/a.wav", 5, MARKUP, "relabelled")
    smallest_text = """Math.min(...[...document.querySelectorAll("body :not(script)")]
        .filter((each) => each.textContent.trim()).map((each) => parseFloat(getComputedStyle(each).fontSize)))"""
    broken_words = """[...document.querySelectorAll("th a")].filter((name) => {
        const word = new Range();
        word.setStart(name.firstChild, 0);
        word.setEnd(name.firstChild, name.firstChild.data.indexOf(" "));
        return word.getClientRects().length > 1;
    }).length"""
    with playwright.sync_playwright() as driver:
        page, faults = driver.chromium.launch(executable_path=chromium).new_page(has_touch=True), []
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent))
        page.goto(report(survey).as_uri())
        # A4 less its margins is 688 px wide.
        for media, width in (("print", 688), ("screen", 1360), ("screen", 820), ("screen", 390)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 850})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(smallest_text) >= 9.5 and page.evaluate(broken_words) == 0
        assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 3
        assert page.locator("#bold").count() == 0
        page.locator(".presence td a").first.tap()
        page.locator(".card:target .play").tap()
        page.wait_for_function("() => player.currentTime > 0")
    assert not faults
