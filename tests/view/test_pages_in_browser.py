"""The review page in Chromium."""

import json
import re
import shutil
import time
from contextlib import suppress

import pandas as pd
import pytest
from made_review import WREN, analysed_survey, clusters_folder, scattered_songs, serving, song, songs_survey

import dunnock
from dunnock.store.decisions import read_decisions

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

MARKUP = '<b id="bold">$x^$ & "wren"</b></script>'
LAPTOP, TABLET, PHONE = (1360, 850), (820, 1100), (390, 844)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a tab. The test fails on a script error, or on a request for anything but the page's own."""
    pages, faults = [], []

    def open_tab(url, size=LAPTOP):
        touch = size != LAPTOP
        page = browser.new_page(viewport={"width": size[0], "height": size[1]}, has_touch=touch, is_mobile=touch)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(("data:", "http://127.0.0.1:")) or faults.append(sent))
        page.goto(url)
        expect(page.locator(".chosen")).to_be_visible()
        return page

    yield open_tab
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def survey(tmp_path):
    """Three songs, in this order under "Most certain". The first card shows 0.1 to 2.9 s, up to 10 kHz."""
    return songs_survey(tmp_path, [song(score=0.9), song(WREN, 7, 2, 0.8, 1), song(score=0.7, recording=2)])


def settle(page):
    """Wait until the page has done all that it was told."""
    page.evaluate("async () => { for (let seen; seen !== turn; ) await (seen = turn); }")


def keys(page, typed):
    page.keyboard.type(typed)
    settle(page)


def stored(folder):
    return read_decisions(folder)["label"].tolist()


def point(card, time_s, hz):
    start_s, end_s, top_hz = card.evaluate("windowOf")
    area = card.locator(".canvas").bounding_box()
    return area["x"] + area["width"] * (time_s - start_s) / (end_s - start_s), area["y"] + area["height"] * (
        1 - hz / top_hz
    )


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    page.mouse.up()
    settle(page)


def swipe(page, start, end):
    session = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
        x, y = (a + (b - a) * step / 5 for a, b in zip(start, end, strict=True))
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    page.wait_for_timeout(200)  # A finger that rests does not fling the page.
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settle(page)


def windows_start(page):
    return json.loads(page.locator(".card").first.get_attribute("data-window"))[0]


def double_tap(page, button):
    """The page moves on between the taps, and the second lands on the same button of the next card."""
    session, now_s = page.context.new_cdp_session(page), time.time()
    for later_s in (0, 0.15):
        area = button.bounding_box()
        for kind, points in (("touchStart", [{"x": area["x"] + 20, "y": area["y"] + 20}]), ("touchEnd", [])):
            session.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, "timestamp": now_s + later_s}
            )
        expect(page.locator(".card.rejected").first).to_be_visible()
        page.wait_for_timeout(300)
        settle(page)


def test_single_keys_play_decide_and_set_thresholds(tmp_path, visit):
    survey = songs_survey(tmp_path, scattered_songs(20, MARKUP), seconds=16)
    with serving(survey) as url:
        page = visit(url)
        page.get_by_role("button", name="Measure").click()
        settle(page)
        page.keyboard.press("Space")
        page.wait_for_function("() => player.currentTime > 0")
        keys(page, "arxleurasian wren\naau")
        assert stored(survey) == [MARKUP, "noise", "unknown", WREN, MARKUP]
        badges = ["✓ accepted", "✕ rejected", "? other bird", "→ Eurasian Wren", "✓ accepted"]
        expect(page.locator(".badge")).to_have_text(badges)
        keys(page, "a" * 15 + "rt")
        expect(page.locator("#end")).to_contain_text("This queue is done")
        expect(page.locator("#estimates")).to_contain_text("17 of 20")
        assert page.locator("#bold").count() == 0
        page.fill("#wanted", "")
        page.keyboard.press("Escape")
        keys(page, "t")
        page.fill("#wanted", "80")
        page.click("#save")
        expect(page.locator("#saved")).to_contain_text("Saved for 1 species")
        expect(page.locator("#saved")).to_be_in_viewport()
        assert pd.read_csv(survey / "thresholds.csv")["label"].tolist() == [MARKUP]
        page.keyboard.press("Escape")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Space")
    expect(page.locator(".unplayable")).to_be_visible()
    page.keyboard.press("r")
    expect(page.locator("#status")).to_contain_text("Not done")
    assert page.locator(".card.rejected").count() == 0


def test_one_syllable_is_corrected_with_the_mouse(survey, visit):
    with serving(survey) as url:
        page = visit(f"{url}#queue=highest")
        first, second = page.locator(".card").nth(0), page.locator(".card").nth(1)
        expect(second).to_contain_text(re.compile(r"Eurasian Wren · 0.80\s+carr · 2\sMay\s2026, 05:00:07"))
        page.mouse.click(*point(first, 1.5, 3000))
        keys(page, "rlnoi\n\n")
        drag(page, point(first, 2.3, 8000), point(first, 2.6, 6000))
        drag(page, point(second, 7.61, 3000), point(second, 8.41, 3000))
    decisions = read_decisions(survey, pending=True)
    assert decisions["label"].tolist() == ["noise"] * 4 + [WREN]
    assert decisions["verdict"].tolist() == ["rejected"] * 4 + ["marked"]
    assert pd.factorize(decisions["decided_at"])[0].tolist() == [0, 1, 1, 2, 3]
    assert decisions.loc[3, ["start_s", "end_s", "high_hz"]].tolist() == pytest.approx([2.3, 2.6, 8000], rel=0.02)
    assert decisions.loc[4, ["start_s", "end_s"]].tolist() == [7.4, 8]


def test_a_new_class_is_never_made_in_silence(survey, visit):
    with serving(survey) as url:
        page = visit(f"{url}#queue=highest")
        keys(page, "lTrog\n")
        expect(page.locator("#choices button")).to_have_text(
            ["Eurasian Wren Troglodytes troglodytes", "Make a new class “Trog”"]
        )
        assert stored(survey) == []
        keys(page, "\nlROBIN\nlCoereba\n")
        assert stored(survey) == [WREN] * 3 + ["robin"] * 2
        keys(page, "\n")
        assert stored(survey)[5:] == ["Coereba"] * 3


def test_only_what_was_meant_is_decided(tmp_path, visit):
    survey = songs_survey(tmp_path, [*scattered_songs(3), song("unknown", 5, 1)])
    with serving(survey) as url:
        page, other = visit(f"{url}#queue=highest"), visit(f"{url}#label=unknown")
        page.locator('.chosen [data-do="accept"]').dblclick()
        settle(page)
        keys(other, "u")
        keys(other, "a")
        expect(other.locator("#status")).to_contain_text("no name to accept")
        assert stored(survey) == ["robin"]
        keys(page, "aarrx")
        assert stored(survey) == ["robin"] * 3
        expect(page.locator("#end.chosen")).to_contain_text("This queue is done")
        keys(page, "]]u")
        expect(page.locator(".card.chosen.open")).to_contain_text("robin · 0.50")
        assert stored(survey) == ["robin"] * 2


def test_the_place_is_in_the_address_and_decisions_are_found_again(survey, visit):
    with serving(survey) as url:
        page = visit(f"{url}#queue=highest")
        keys(page, "ar")
        page.select_option("#site", "carr")
        page.select_option("#state", "decided")
        settle(page)
        page.keyboard.press("ArrowRight")
        settle(page)
        place = page.url.partition("#")[2]
    with serving(survey) as url:
        page = visit(f"{url}#{place}")
        expect(page.locator(".badge")).to_have_text(["✓ accepted", "✕ rejected"])
        expect(page.locator(".chosen")).to_contain_text("Eurasian Wren")
        page.select_option("#day", "2026-05-01")
        expect(page.locator(".badge")).to_have_text(["✓ accepted"])
        page.go_back()
        expect(page.locator(".badge")).to_have_count(2)


def test_presence_moves_on_once_a_species_is_confirmed(tmp_path, visit):
    survey = songs_survey(tmp_path, scattered_songs(8))
    with serving(survey) as url:
        page = visit(f"{url}#queue=presence")
        keys(page, "raa")
        expect(page.locator("figcaption")).to_have_text([re.compile(site) for site in ("carr", "carr", "reeds")])
        expect(page.locator("#end.chosen")).to_contain_text("This queue is done")
    assert read_decisions(survey)["chosen_by"].tolist() == ["presence"] * 3


def test_measure_also_samples_what_was_missed(tmp_path, visit):
    survey = songs_survey(tmp_path, scattered_songs(2), seconds=5)
    with serving(survey) as url:
        page = visit(f"{url}#queue=spread&label=robin")
        keys(page, "aa")
        page.select_option("#sample", "missed")
        expect(page.locator("figcaption")).to_have_text([re.compile("robin: is it anywhere here")] * 2)
        expect(page.get_by_role("button", name="Measure")).to_have_attribute("aria-pressed", "true")
        keys(page, "art")
        expect(page.locator("#estimates")).to_contain_text("67% (67% to 67%)")


def test_pictures_that_are_no_longer_wanted_are_cancelled(survey, visit):
    with serving(survey) as url:
        page, cancelled = visit(url), []
        page.on("requestfailed", lambda request: cancelled.append(request.url))
        held = []
        page.route("**/picture/*", lambda route: held.append(route))
        with page.expect_request("**/picture/*"):
            page.reload(wait_until="domcontentloaded")
        with page.expect_event("requestfailed"):
            keys(page, "]")
        assert "/picture/" in cancelled[0]
        page.unroute_all(behavior="ignoreErrors")
        for route in held:
            with suppress(playwright.Error):
                route.abort()


@pytest.mark.parametrize("size", [TABLET, PHONE])
def test_everything_can_be_done_by_touch(survey, visit, size):
    def tap(text, within=".chosen"):
        page.wait_for_timeout(400)
        page.locator(within).get_by_role("button", name=text).tap()
        settle(page)

    with serving(survey) as url:
        page = visit(f"{url}#queue=highest", size)
        first = page.locator(".card").first
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]
        scrolled = page.evaluate("scrollY")
        swipe(page, point(first, 2.2, 1000), point(first, 2.7, 9000))
        assert stored(survey) == [] and (size == TABLET or page.evaluate("scrollY") > scrolled)
        tap("Relabel")
        tap("Cancel", "#naming")
        tap("Enlarge")
        expect(first).to_have_class(re.compile("large"))
        tap("Enlarge")
        tap("Add box")
        swipe(page, point(first, 2.3, 6000), point(first, 2.7, 9000))
        assert read_decisions(survey, pending=True)["verdict"].tolist() == ["marked"]
        tap("Clear")
        page.touchscreen.tap(*point(first, 1.9, 3000))
        swipe(page, point(first, 2.1, 3000), point(first, 2.4, 3000))
        assert read_decisions(survey, pending=True)["end_s"].tolist() == [pytest.approx(2.3, abs=0.02)]
        tap("Relabel")
        tap("Eurasian Wren", "#naming")
        assert stored(survey) == [WREN] * 3
        tap("Undo", "#bar")
        assert stored(survey) == []
        page.wait_for_timeout(400)
        double_tap(page, page.locator('.chosen [data-do="reject"]'))
        assert stored(survey) == ["noise"] * 3


def test_a_bout_shows_its_sequence(tmp_path, visit):
    survey = songs_survey(tmp_path, [song(list("abab"), syllables=4)], recipe="syllables")
    with serving(survey) as url:
        page = visit(url)
        expect(page.locator(".sequence")).to_have_text("a b a b")
        keys(page, ",")
        keys(page, "lA\n")
        expect(page.locator("#choices .new")).to_have_text("Make a new class “A”")
        keys(page, "\na")
        expect(page.locator(".sequence")).to_have_text("a b a a")
    assert sorted(stored(survey)) == list("aaab")


def test_clusters_are_named_dropped_split_and_merged(tmp_path, visit):
    folder = clusters_folder(tmp_path)
    with serving(folder) as url:
        page = visit(url)
        keys(page, "gtrill\n]d")
        expect(page.locator("nav span")).to_have_text(["trill (type-01)", "noise (type-02)"])
        assert read_decisions(folder)["label"].value_counts().to_dict() == {"trill": 4, "noise": 4}
        keys(page, "[s")
        expect(page.locator("#group-name")).to_have_text("type-01.2")
        keys(page, "mtrill\n\n")
        expect(page.locator("nav small")).to_have_text(["4 / 4", "4 / 4"])
        expect(page.locator(".card")).to_have_count(4)


def test_one_button_learns_and_another_puts_the_model_to_work(tmp_path, tmp_path_factory, visit):
    survey = analysed_survey(tmp_path, tmp_path_factory.getbasetemp())
    with serving(survey) as url:
        page = visit(f"{url}#queue=teaching")
        learn = page.get_by_role("button", name="Learn from my decisions")
        learn.click()
        expect(page.locator("#step")).to_contain_text("nothing to learn from yet")
        page.keyboard.press("Escape")
        keys(page, "rr")
        learn.click()
        expect(page.locator("#progress")).to_be_visible()
        expect(page.locator("#step")).to_contain_text("model-2.dunnock", timeout=120_000)
        expect(page.locator(".card.rejected")).to_have_count(0)
    with serving(survey) as url:
        page, stale = visit(url), visit(f"{url}#queue=lowest")
        expect(page.locator("#learned")).to_have_text("In the order of model-2.dunnock")
        page.click("#learned")
        page.get_by_role("button", name="Use it in this survey").click()
        back = page.get_by_role("button", name="Go back to the earlier model")
        expect(back).to_be_visible(timeout=120_000)
        assert dunnock.Survey(survey).about["model"] == "model-2.dunnock"
        keys(stale, "a")
        expect(stale.locator("#status")).to_contain_text("reload this page")
        page.select_option("#state", "rejected")
        expect(page.locator(".card.rejected")).to_have_count(2)
        back.click()
        expect(back).to_have_count(0, timeout=120_000)
        assert dunnock.Survey(survey).earlier_model is None


def test_a_slip_decides_nothing_and_a_failed_undo_is_tried_again(survey, visit):
    with serving(survey) as url:
        page = visit(url)
        assert page.locator("#queues button").all_inner_texts() == ["Confirm", "Measure", "Teach"]
        expect(page.locator('#queues [aria-pressed="true"]')).to_have_text("Confirm")
        x, y = point(page.locator(".card").first, windows_start(page) + 0.1, 8000)
        drag(page, (x, y), (x + 5, y + 5))
        assert read_decisions(survey, pending=True).empty
        page.select_option("#order", "highest")
        settle(page)
        page.locator(".card").first.focus()
        keys(page, "ar")
        # `page.route` sometimes takes effect only after the next request has gone.
        page.evaluate("() => { const real = fetch; fetch = async () => { fetch = real; throw new TypeError(); }; }")
        keys(page, "u")
        expect(page.locator("#status")).to_contain_text("Not done")
        keys(page, "u")
        assert stored(survey) == ["robin"] * 3
        keys(page, "wfaint, maybe two\n")
        keys(page, "q")
        expect(page.locator(".card.unsure .note")).to_have_text("faint, maybe two")
        keys(page, "lOther")
        expect(page.locator("#choices button").first).to_contain_text("Reject it")


def test_a_tap_picks_the_syllable_under_the_finger(tmp_path, visit):
    survey = songs_survey(tmp_path, [song(syllables=18)], seconds=9)
    with serving(survey) as url:
        page = visit(url, TABLET)
        for box in page.locator(".own").all():
            area = box.bounding_box()
            page.touchscreen.tap(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)
            expect(box).to_have_class(re.compile("picked"), timeout=3000)
