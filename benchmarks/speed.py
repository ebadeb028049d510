"""Every speed figure, each beside its peer on the same cores.

    python benchmarks/speed.py [analyze] [train] [identify] [scale] [start] [parts]

All of it takes about ten minutes and 2 GB of scratch space. Run it on a machine that is doing nothing else.
"""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soxr
import speed_fagerlund
import speed_labels
import speed_tonal
from common import DATA, Row, show

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.writing import write_wav
from dunnock.parallel import core_count

RATE = 48_000
HOURS = 4
PEER_S = 600
TRAINING = DATA / "puerto-rico"
PAPER_RECIPES = ("svm-descriptive", "svm-mfcc", "svm-mfcc-delta", "svm-mfcc-delta2", "svm-mixture", "nn-mfcc")
PAPER_RECIPES += ("gmm-tonal", "gmm-mfcc")


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


# A small process of its own, since a child's peak memory starts from its parent's.
STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stderr=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def run(*arguments, repeats=1, **environment):
    """The quickest of some runs of a whole Python process, with the peak memory of it or any one of its children."""
    runs = []
    for _ in range(repeats):
        command = [sys.executable, "-c", STOPWATCH, *map(str, arguments)]
        *output, seconds, megabytes = subprocess.check_output(command, env=os.environ | environment, text=True).split()
        runs.append(Run(float(seconds), float(megabytes), " ".join(output)))
    return min(runs)


def peer(task, path, **options):
    return run(Path(__file__).with_name("birdnet_peer.py"), task, path, **options)


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.examples = pd.read_csv(TRAINING / "labels.csv")

    def command(self, *arguments, **options):
        return run("-m", "dunnock", *arguments, **options)

    def model(self, recipe):
        path = self.folder / f"{recipe}.dunnock"
        if not path.exists():
            self.command("train", TRAINING, "--recipe", recipe, "-o", path)
        return path

    @cached_property
    def season(self):
        """Hours of wild recordings back to back, so that a bird is nearly always singing."""
        clips = (read_clip(TRAINING / file) for file in self.examples["file"])
        sound = np.concatenate([soxr.resample(clip.samples, clip.rate, RATE) for clip in clips]).clip(-1, 1)
        (self.folder / "season").mkdir()
        for hour in range(HOURS):
            samples = np.roll(sound, -hour * len(sound) // HOURS)[: 3600 * RATE]
            write_wav(self.folder / "season" / f"{hour}.wav", samples, RATE)
        write_wav(self.folder / "peer.wav", sound[: PEER_S * RATE], RATE)
        write_wav(self.folder / "clip.wav", sound[: 5 * RATE], RATE)
        return self.folder / "season"

    def survey(self, recipe, audio):
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return self.command("analyze", self.model(recipe), audio, "-o", self.folder / "out")

    def analyze(self):
        season = self.season
        theirs = PEER_S / float(peer("throughput", self.folder / "peer.wav").output.split()[-1])
        for recipe in ("species", *PAPER_RECIPES):
            self.survey(recipe, self.folder / "clip.wav")  # Numba compiles on first use.
            ours = HOURS * 3600 / min(self.survey(recipe, season).seconds for _ in range(2))
            measured = f"{ours / theirs:.1f}× ({ours:,.0f}× real time)"
            yield Row(f"analyze, {recipe}, {HOURS} h", measured, "≥ 10×", f"BirdNET {theirs:.0f}× real time")
        model, started = dunnock.load_model(self.model("species")), time.perf_counter()
        model.analyze(season)
        ours = HOURS * 3600 / (time.perf_counter() - started)
        yield Row("Model.analyze, species", f"{ours / theirs:.1f}× ({ours:,.0f}× real time)")

    def train(self):
        theirs = float(peer("embed", TRAINING).output.split()[-1])
        ours = self.command("train", TRAINING, "-o", self.folder / "timed.dunnock", "--force", repeats=2)
        measured = f"{theirs / ours.seconds:.1f}× ({ours.seconds:.1f} s, {ours.megabytes:.0f} MB)"
        yield Row("train, puerto-rico", measured, "≥ 3×", f"BirdNET embeds it in {theirs:.1f} s")

    def identify(self):
        clip = self.season.with_name("clip.wav")
        ours = self.command("identify", self.model("species"), clip, repeats=5).seconds
        theirs = peer("once", clip, repeats=5).seconds
        yield Row("identify, one 5 s clip", f"{theirs / ours:.1f}× ({ours:.2f} s)", "≥ 2×", f"BirdNET {theirs:.2f} s")

    def scale(self):
        """Ten times the classes and recordings, as copies under other names."""
        parts = []
        for copy in range(10):
            shutil.copytree(
                TRAINING, self.folder / f"copy-{copy}", copy_function=shutil.copyfile, ignore=lambda *_: ["labels.csv"]
            )
            names = {column: self.examples[column] + f" {copy}" for column in ("label", "group")}
            parts.append(self.examples.assign(file=f"copy-{copy}/" + self.examples["file"], **names))
        pd.concat(parts).to_csv(self.folder / "large.csv", index=False)
        small, large = (
            self.command("train", data, "-o", self.folder / "timed.dunnock", "--force")
            for data in (TRAINING, self.folder / "large.csv")
        )
        measured = f"{large.seconds / small.seconds:.1f}× the time ({large.seconds:.0f} s), {large.megabytes:.0f} MB"
        yield Row("train, 210 classes and 2,700 recordings", measured, "≤ 10×, under 4 GB")

    def start(self):
        yield Row("--help", f"{self.command('--help', repeats=5).seconds:.2f} s")
        clip = self.season.with_name("clip.wav")
        for name, arguments in {
            "identify": ("identify", self.model("species"), clip),
            "demo": ("demo", "-o", self.folder / "demo"),
        }.items():
            seconds = []
            for _ in range(2):
                shutil.rmtree(self.folder / "demo", ignore_errors=True)
                seconds.append(self.command(*arguments, NUMBA_CACHE_DIR=str(self.folder / f"cache-{name}")).seconds)
            yield Row(f"{name}, first run ever and second", f"{seconds[0]:.1f} s and {seconds[1]:.1f} s")

    def parts(self):
        for module in (speed_fagerlund, speed_tonal, speed_labels):
            yield from module.rows()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        for name in sys.argv[1:] or ("analyze", "train", "identify", "scale", "start", "parts"):
            show(f"{name}, on {core_count()} cores", list(getattr(bench, name)()))
