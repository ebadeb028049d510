"""Is the report as quick on a million detections as on a thousand, and does making it take bounded memory?

python benchmarks/report.py
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import Row, show
from playwright.sync_api import sync_playwright

from dunnock.audio.writing import write_wav
from dunnock.survey.folder import Survey

SITES, DAYS, SPECIES = 8, 60, 20
HOURS = (4, 5, 6, 20)
SECONDS, RATE = 300, 32_000
SYLLABLES = 5
SCROLL = """async () => {
    for (let top = 0; top < document.documentElement.scrollHeight; top += innerHeight) {
        scrollTo(0, top);
        await new Promise(requestAnimationFrame);
    }
}"""


def make_recordings(folder):
    """One schedule for every size of survey, as links to one recording of noise."""
    write_wav(folder / "sound.wav", np.random.default_rng(0).normal(0, 0.01, SECONDS * RATE), RATE)
    grid = pd.MultiIndex.from_product([range(SITES), range(DAYS), HOURS]).to_frame(index=False)
    starts = pd.Timestamp("2026-04-15", tz="UTC") + pd.to_timedelta(24 * grid[1] + grid[2], unit="h")
    paths = [folder / f"{number:05}.wav" for number in grid.index]
    for path in paths:
        path.hardlink_to(folder / "sound.wav")
    files = pd.DataFrame({"file": paths, "duration_s": SECONDS, "status": "ok", "message": ""})
    place = {"latitude": 52 + np.sin(grid[0]) / 9, "longitude": 1 + grid[0] / 30}
    return files.assign(
        time=starts.map(pd.Timestamp.isoformat), site="site " + grid[0].astype(str), timezone="UTC", **place
    )


def make_survey(folder, files, count):
    rng, songs = np.random.default_rng(0), count // SYLLABLES
    labels = np.array([f"species {number}" for number in range(SPECIES)])
    table = pd.DataFrame({"row": rng.integers(len(files), size=songs), "start_s": rng.uniform(0, SECONDS - 3, songs)})
    table = table.assign(label=rng.choice(labels, songs)).loc[np.repeat(np.arange(songs), SYLLABLES)]
    table["start_s"] = (table["start_s"] + np.tile(0.4 * np.arange(SYLLABLES), songs)).round(3)
    table = table.sort_values(["row", "start_s"]).assign(low_hz=2000, high_hz=5000, time="")
    table = table.assign(end_s=(table["start_s"] + 0.2).round(3), probability=rng.uniform(0.6, 1, count).round(4))
    folder.mkdir()
    table.assign(file=files["file"].astype(str).array[table.pop("row")]).to_csv(folder / "detections.csv", index=False)
    files.to_csv(folder / "files.csv", index=False)
    (folder / "survey.json").write_text(json.dumps({"thresholds": dict.fromkeys(labels, 0.6)}))
    Survey(folder)  # It takes the tables into its store, which is no part of making a report.
    return folder


def make_report(survey):
    """The whole command's processor seconds and peak megabytes, as Linux reports them."""
    run = "from dunnock.cli.app import main\ntry: main()\nfinally: print(open('/proc/self/status').read())"
    before = os.times()
    done = subprocess.run([sys.executable, "-c", run, "report", survey], check=True, capture_output=True, text=True)
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, int(done.stdout.split("VmHWM:")[1].split()[0]) / 1000


def page_seconds(browser, path):
    """Processor time of the page's main thread: to open it, and to scroll from its top to its end."""
    page = browser.new_page(viewport={"width": 1360, "height": 850})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    page.goto(path.as_uri())
    page.evaluate("new Promise(requestAnimationFrame)")
    opened = spent()
    page.evaluate(SCROLL)
    scrolled = spent() - opened
    page.close()
    return opened, scrolled


def rows(folder):
    files = make_recordings(folder)
    surveys = [make_survey(folder / str(count), files, count) for count in (1000, 1_000_000, 3_000_000)]
    made = [make_report(survey) for survey in surveys]
    pages = [survey / "report.html" for survey in surveys[:2]]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        visits = [[page_seconds(browser, page) for page in pages] for _ in range(5)]
    for step, name in enumerate(("Opening the page", "Scrolling through it")):
        few, many = (1000 * statistics.median(pair[size][step] for pair in visits) for size in (0, 1))
        yield Row(f"{name}, a million", f"{many:.0f} ms, {many / few:.2f}×", "≤ 2×", f"a thousand: {few:.0f} ms")
    few, many = (page.stat().st_size / 1e6 for page in pages)
    yield Row("Size of the file, a million", f"{many:.1f} MB", "bounded", f"a thousand: {few:.1f} MB")
    seconds, megabytes = zip(*made, strict=True)
    for name, values, unit, target in (("Peak memory", megabytes, "MB", "bounded"), ("Time", seconds, "s", "")):
        measured = f"{values[1]:.3g} and {values[2]:.3g} {unit}"
        yield Row(f"{name} to make it, one and three million", measured, target, f"a thousand: {values[0]:.3g} {unit}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        show("Report", list(rows(Path(scratch))))
