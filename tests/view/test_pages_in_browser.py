import shutil

import pandas as pd
import pytest
from made_survey import make_survey, serving

from dunnock.labels.decisions import read_decisions
from dunnock.view.reports.survey import report

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

MARKUP = '<b id="bold">$x^$ & "wren"</b>'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on a request for anything but the page's own."""
    page, faults = browser.new_page(viewport={"width": 1360, "height": 850}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(("file:", "data:", "http://127.0.0.1:")) or faults.append(sent))
    yield page
    page.close()
    assert not faults


def visit(page, url):
    page.goto(url)
    expect(page.locator(".chosen")).to_be_visible()


def test_single_keys_play_decide_and_undo(tmp_path, page):
    survey = make_survey(tmp_path, labels=[MARKUP, "robin"])
    with serving(survey) as url:
        visit(page, url)
        page.keyboard.press("Space")
        page.wait_for_function("() => player.currentTime > 0")
        page.keyboard.type("arxlrobin\naau")
        expect(page.locator("#status")).to_have_text("Undone.")
        assert read_decisions(survey)["label"].tolist() == [MARKUP, "noise", "unknown", "robin", MARKUP]
        expect(page.locator(".badge")).to_have_text(["✓ accepted", "✕ rejected", "? wrong", "→ robin", "✓ accepted"])
        expect(page.locator("#group-name")).to_have_text(MARKUP)
        page.keyboard.type("a" * 15 + "t")
        expect(page.locator("#estimates")).to_contain_text("17 of 20")
        assert page.locator("#bold").count() == 0
        page.fill("#wanted", "80")
        page.click("#save")
        expect(page.locator("#saved")).to_contain_text("Saved for 1 species")
        assert pd.read_csv(survey / "thresholds.csv")["label"].tolist() == [MARKUP]
        page.keyboard.press("Escape")
    page.keyboard.press("r")
    expect(page.locator("#status")).to_contain_text("Not done")
    assert page.locator(".rejected").count() == 0


def test_a_boundary_is_dragged_and_a_missed_syllable_drawn(tmp_path, page):
    survey = make_survey(tmp_path, count=2, labels=["wren"], recordings=1, seconds=8)
    with serving(survey) as url:
        visit(page, url)
        card = page.locator('[data-row="1"]')
        area = card.locator(".canvas").bounding_box()

        def drag(*points):
            """The card shows 3.5 to 5.5 s, up to 10 kHz."""
            for (time_s, hz), press in zip(points, (page.mouse.down, page.mouse.up), strict=True):
                page.mouse.move(
                    area["x"] + area["width"] * (time_s - 3.5) / 2, area["y"] + area["height"] * (1 - hz / 1e4)
                )
                press()

        drag((4.61, 3000), (4.81, 3000))
        expect(page.locator("#status")).to_contain_text("new box")
        drag((5.0, 8000), (5.3, 6000))
        expect(page.locator("#status")).to_contain_text("Added")
        page.keyboard.press("Shift+ArrowRight")
        expect(page.locator("#status")).to_contain_text("new box")
    moved, drawn = read_decisions(survey).itertuples()
    assert (moved.verdict, moved.start_s, moved.end_s) == ("accepted", 4.4, pytest.approx(4.8, abs=0.01))
    assert (drawn.verdict, drawn.label, drawn.start_s) == ("drawn", "wren", pytest.approx(5.005, abs=0.01))
    assert (drawn.low_hz, drawn.high_hz) == pytest.approx((6000, 8000), abs=100)


def test_clusters_are_named_and_dropped_whole(tmp_path, page):
    folder = make_survey(tmp_path, labels=["type-01", "type-02"])
    (folder / "detections.csv").rename(folder / "labels.csv")
    with serving(folder) as url:
        visit(page, url)
        page.keyboard.type("gtrill\n]d")
        expect(page.locator("nav span")).to_have_text(["trill (type-01)", "noise (type-02)"])
    assert read_decisions(folder)["label"].value_counts().to_dict() == {"trill": 20, "noise": 20}


def test_the_report_shows_its_pictures_and_plays(tmp_path, page):
    page.goto(report(make_survey(tmp_path, labels=[MARKUP])).as_uri())
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 10
    expect(page.locator("#species-1 h2")).to_have_text(MARKUP)
    page.locator(".play").first.click()
    page.wait_for_function("() => player.currentTime > 0")
