"""Is the review page as quick on a million detections as on a thousand?

python benchmarks/review_page.py
"""

import logging
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from common import Row, show

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from made_review import serving
from made_survey import make_survey

SPECIES, SITES, DAYS, VISITS = list("abcde"), 10, 100, 30


def make(folder, recordings):
    """Each recording has 125 songs of 2 syllables in 50 s, and is a link to the same sound."""
    survey = make_survey(folder, 0, recordings=1, seconds=51)
    names = [f"{number}.wav" for number in range(recordings)]
    for name in names:
        (survey / name).hardlink_to(folder / "audio/take-0.wav")
    numbers = np.arange(recordings)
    days = np.datetime64("2026-04-01T05:00:00") + np.timedelta64(1, "D") * (numbers // SITES % DAYS)
    files = pd.read_csv(survey / "files.csv").iloc[[0] * recordings]
    files = files.assign(file=names, site=[f"site {number % SITES}" for number in numbers], time=days.astype(str))
    files.to_csv(survey / "files.csv", index=False)
    song, syllable = np.divmod(np.arange(250), 2)
    starts_s = np.tile(song // 5 * 2 + song % 5 * 0.2 + syllable * 0.2, recordings).round(2)
    table = pd.DataFrame({"file": np.repeat(names, 250), "start_s": starts_s, "end_s": (starts_s + 0.1).round(2)})
    table = table.assign(low_hz=2500, high_hz=3500, label=np.tile(np.array(SPECIES)[song % 5], recordings), time="")
    scores = np.random.default_rng(0).uniform(0.5, 1, len(table)).round(4)
    table.assign(probability=scores).to_csv(survey / "detections.csv", index=False)
    return survey


def visit(client, turn, seconds):
    """Add the processor time of each thing that the page asks of the server."""

    def timed(name, method, path, **fields):
        started = time.process_time()
        response = client.request(method, path, json=fields or None).raise_for_status()
        seconds[name].append(time.process_time() - started)
        return response

    label = SPECIES[turn % 5]
    timed("The page itself", "GET", "")
    timed("Teach", "POST", "queue", view={"queue": "teaching"}, start=turn)
    # More filters than the server remembers, so each is worked out anew.
    queue, site, day = ("highest", "lowest")[turn % 2], "site 0" * (turn % 3 > 0), "2026-04-01" * (turn % 3 < 2)
    view = {"queue": queue, "label": ["", *SPECIES][turn // 3 % 6], "site": site, "day": day}
    timed("A page of one site or day", "POST", "queue", view=view, start=0)
    for name, view in (("presence", {"queue": "daily"}), ("the fair sample", {"queue": "spread", "label": label})):
        cards = timed(f"A page of {name}", "POST", "queue", view=view, start=0).json()["cards"]
        shown = [card["song"] for card in cards]
        timed(f"A decision in {name}", "POST", "reject", view=view, shown=shown, song=shown[0], row=None)
    timed("A spectrogram", "GET", f"picture/{shown[1]}")
    timed("A page of decisions", "POST", "queue", view={"queue": "teaching", "state": "decided"}, start=0)
    timed("Precision and thresholds", "POST", "precision", wanted=0.9)


def start_seconds(survey):
    """The whole command's processor time until it has answered with the page and its first cards."""
    command = [sys.executable, "-m", "dunnock", "review", survey, "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                client.get("").raise_for_status()
                client.post("queue", json={"view": {"queue": "teaching"}, "start": 0}).raise_for_status()
            return sum(psutil.Process(server.pid).cpu_times()[:2])
        finally:
            server.kill()


def speed():
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        clients, seconds, opening = [], [defaultdict(list), defaultdict(list)], []
        for recordings in (4, 4000):
            survey = make(Path(scratch, str(recordings)), recordings)
            opening.append(start_seconds(survey))
            clients.append(httpx.Client(base_url=stack.enter_context(serving(survey)), trust_env=False, timeout=60))
        for turn in range(VISITS):
            for client, found in zip(clients, seconds, strict=True):
                visit(client, turn, found)
    for name in seconds[0]:
        short, long = (1000 * statistics.median(found[name]) for found in seconds)
        yield Row(f"{name}, a million", f"{long:.1f} ms, {long / short:.2f}×", "≤ 2×", f"a thousand: {short:.1f} ms")
    short, long = opening
    yield Row(
        "From the command to the first cards",
        f"{long:.1f} s, {long / short:.2f}×",
        "≤ 2×",
        f"a thousand: {short:.1f} s",
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    show("The review page", list(speed()))
