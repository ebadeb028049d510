"""Every command but `fetch`, on a small input and on a large one: as a whole process, and as its Python twin.

    python benchmarks/commands.py [NAME...] [--small] [--keep FOLDER]

The twin is timed in a process that has already run it once. Memory is the peak of the largest single process.
"""

import argparse
import logging
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from common import DATA, processor

import dunnock

SCALES = {"small": 1, "large": 10}
RATE = 48_000
# The inputs at a scale of 1. There are 18 recordings to train on, or all 270.
MINUTES, SONGS, LABEL_COPIES, DECISIONS = 6, 10, 3, 100


class Command(NamedTuple):
    arguments: str
    twin: Callable[[], object] | None = None
    sizes: tuple[str, ...] = tuple(SCALES)


def model():
    return dunnock.load_model("birds.dunnock")


def listen():
    import soundfile

    return list(dunnock.Stream(model(), RATE).follow(soundfile.blocks("stream.wav", RATE, dtype="float32")))


def convert():
    from dunnock.labels.reading import read_labels
    from dunnock.labels.writing import write_labels

    write_labels(read_labels("syllables.csv"), "out/table.txt", format="raven")


ONCE = ("small",)
COMMANDS = {
    "help": Command("--help", sizes=ONCE),
    "info": Command("info birds.dunnock", model),
    "identify-clip": Command("identify birds.dunnock clip.wav", lambda: model().identify("clip.wav"), ONCE),
    "identify": Command("identify birds.dunnock minutes", lambda: model().identify("minutes")),
    "listen": Command("listen birds.dunnock", listen),
    "analyze": Command("analyze birds.dunnock minutes -o out/a", lambda: dunnock.analyze(model(), "minutes", "out/a")),
    "rescore": Command("analyze birds.dunnock survey -o out/a", lambda: dunnock.analyze(model(), "survey", "out/a")),
    "summarize": Command("summarize survey", lambda: dunnock.summarize("survey").save()),
    "report": Command("report survey -o out/a.html", lambda: dunnock.report("survey", "out/a.html")),
    "clips": Command("clips survey -o out/a", lambda: dunnock.clips("survey", "out/a")),
    "review": Command("review survey --precision 0.9"),
    "learn": Command("learn survey -o out/a.dunnock", lambda: dunnock.learn("survey", output="out/a.dunnock")),
    "search": Command("search clip.wav minutes", lambda: dunnock.search("clip.wav", "minutes")),
    "search-survey": Command("search clip.wav survey", lambda: dunnock.search("clip.wav", "survey")),
    "import-birdnet": Command(
        "import-birdnet birdnet.csv minutes -o out/a", lambda: dunnock.import_birdnet("birdnet.csv", "minutes", "out/a")
    ),
    "train": Command("train examples.csv -o out/a.dunnock", lambda: dunnock.train("examples.csv").save("out/a")),
    "evaluate": Command("evaluate examples.csv", lambda: dunnock.evaluate("examples.csv")),
    "segment": Command("segment minutes", lambda: dunnock.segment("minutes")),
    "measure": Command("measure songs", lambda: dunnock.measure("songs")),
    "cluster": Command("cluster songs -o out/a", lambda: dunnock.cluster("songs")),
    "syntax": Command("syntax syllables.csv -o out/a", lambda: dunnock.syntax("syllables.csv", "out/a")),
    "convert": Command("convert syllables.csv --to raven -o out/table.txt", convert),
    "plot": Command("plot clip.wav -o out/a.png", lambda: dunnock.plot("clip.wav").savefig("out/a.png")),
    "demo": Command("demo -o out/a", sizes=ONCE),
}


def write_inputs(scale):
    """Into the working folder: wild birds back to back, their survey with some review, and one finch's songs."""
    import numpy as np
    import pandas as pd
    import soxr

    from dunnock.arrays import BOX_COLUMNS
    from dunnock.audio.chunks import read_clip
    from dunnock.audio.writing import write_wav
    from dunnock.labels.reading import read_labels
    from dunnock.labels.writing import write_labels
    from dunnock.store.decisions import add_decisions

    examples = read_labels(DATA / "puerto-rico" / "labels.csv")
    examples = examples.groupby("label").head(9).head(18) if scale == 1 else examples
    write_labels(examples, "examples.csv")
    dunnock.train("examples.csv").save("birds.dunnock")

    clips = map(read_clip, examples["file"])
    sound = np.concatenate([soxr.resample(clip.samples, clip.rate, RATE) for clip in clips]).clip(-1, 1)
    minutes = np.resize(sound, (MINUTES * scale, 60 * RATE))
    for number, samples in enumerate(minutes):
        write_wav(f"minutes/site-{number % 3}/202605{number // 3 + 1:02}_050000.wav", samples, RATE)
    write_wav("stream.wav", minutes[:scale].ravel(), RATE)
    write_wav("clip.wav", sound[: 5 * scale * RATE], RATE)

    detections = dunnock.analyze("birds.dunnock", "minutes", "survey").detections()
    write_labels(detections, "birdnet.csv", format="birdnet")
    decided = detections.sample(DECISIONS * scale, random_state=0)
    seen = {f"seen_{column}": decided[column] for column in BOX_COLUMNS}
    add_decisions("survey", decided.assign(**seen, verdict="accepted", proposed=decided["label"]))

    finch = pd.concat(read_labels(DATA / "finches" / "bird0" / name) for name in ("train.csv", "test.csv"))
    Path("songs").mkdir()
    for file in finch["file"].unique()[: SONGS * scale]:
        shutil.copy(file, "songs")
    shifts_s = 100 * np.arange(LABEL_COPIES * scale)
    copies = (finch.assign(start_s=finch["start_s"] + shift_s, end_s=finch["end_s"] + shift_s) for shift_s in shifts_s)
    write_labels(pd.concat(copies), "syllables.csv")


def build(folder, scale):
    (folder / "out").mkdir(parents=True)
    with chdir(folder):
        write_inputs(scale)


def clear_output(folder):
    shutil.rmtree(folder / "out")
    (folder / "out").mkdir()


def cell(started, peak_kb):
    return f"{time.perf_counter() - started:.2f} s, {peak_kb / 1024:,.0f} MB"


def time_twin(name, folders):
    """On each folder in turn, after one untimed run on the first."""
    cells = []
    for folder in [folders[0], *folders]:
        clear_output(folder)
        with chdir(folder):
            started = time.perf_counter()
            COMMANDS[name].twin()
            peak_kb = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
            cells.append(cell(started, peak_kb))
    return cells[1:]


def time_command(name, folder):
    clear_output(folder)
    command = [sys.executable, "-m", "dunnock", *shlex.split(COMMANDS[name].arguments)]
    with (folder / "stream.wav").open("rb") as sound, (folder / "out" / "log").open("w") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdin=sound, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed:\n{Path(log.name).read_text()}")
    return cell(started, usage.ru_maxrss)


def in_new_process(function, *arguments):
    """This process stays small, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn"), logging.disable, [logging.WARNING]) as pool:
        return pool.submit(function, *arguments).result()


def print_table(names, sizes, home):
    for size in sizes:
        if not (home / size).exists():
            in_new_process(build, home / size, SCALES[size])
    print(f"On {in_new_process(processor)}.\n")
    print("| Command | Small | Large | In Python, small | In Python, large |\n|---|---|---|---|---|")
    for name in names:
        folders = [home / size for size in sizes if size in COMMANDS[name].sizes]
        # The twin goes first, so that Numba has compiled what the command needs.
        twins = in_new_process(time_twin, name, folders) if COMMANDS[name].twin else []
        commands = [time_command(name, folder) for folder in folders]
        cells = [f"`{name}`", *[*commands, ""][:2], *[*twins, "", ""][:2]]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Only these: {', '.join(COMMANDS)}.")
    parser.add_argument("--small", action="store_true", help="Leave out the large inputs.")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Build the inputs here, or use those that are.")
    given = parser.parse_args()
    if unknown := set(given.names) - set(COMMANDS):
        parser.error(f"no such name: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        print_table(given.names or COMMANDS, ONCE if given.small else SCALES, Path(given.keep or scratch).resolve())
