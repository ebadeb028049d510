"""Every speed figure, each beside its peer on the same cores.

    python benchmarks/speed.py [analyze] [busy] [release] [passive] [papers] [train] [identify] [scale] [start] [parts]

All of it takes about a quarter of an hour and 4 GB of scratch space. Run it on a machine that is doing nothing else.
`release` needs the git history, and pip.
"""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile
import soxr
import speed_fagerlund
import speed_labels
import speed_tonal
from common import DATA, Row, processor, show

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.finder import find_audio
from dunnock.audio.writing import write_wav
from dunnock.parallel import core_count

CHECKS = ("analyze", "busy", "release", "passive", "papers", "train", "identify", "scale", "start", "parts")
RATE = 48_000
HOURS = 4
PEER_S = 600
RELEASE = "1971bc9"  # 0.1.0
PASSIVE_FILES, PEER_FILES = 240, 20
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
        os.sync()  # Or the system would still be writing the inputs, on the same cores.
        return self.command("analyze", self.model(recipe), audio, "-o", self.folder / "out")

    @cached_property
    def birdnet_speed(self):
        return PEER_S / float(peer("throughput", self.season.with_name("peer.wav")).output.split()[-1])

    def against_birdnet(self, recipe, target=""):
        theirs = self.birdnet_speed
        self.survey(recipe, self.folder / "clip.wav")  # Numba compiles on first use.
        ours = HOURS * 3600 / min(self.survey(recipe, self.season).seconds for _ in range(2))
        measured = f"{ours / theirs:.1f}× ({ours:,.0f}× real time)"
        return Row(f"analyze, {recipe}, {HOURS} h", measured, target, f"BirdNET {theirs:.0f}× real time")

    def papers(self):
        return (self.against_birdnet(recipe) for recipe in PAPER_RECIPES)

    def release(self):
        """Each version with its own model, taking turns."""
        repository, old = Path(__file__).resolve().parents[1], self.folder / "release"
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", repository, old], check=True)
        subprocess.run(["git", "-C", old, "checkout", "--quiet", RELEASE], check=True)
        # That release cannot open files with a later av.
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", old / "src", "av<19"], check=True)
        then = partial(self.command, PYTHONPATH=str(old / "src"))
        then("train", TRAINING, "-o", old / "model")
        ours, theirs = [], []
        for turn in range(3):
            theirs.append(then("analyze", old / "model", self.season, "-o", old / f"out-{turn}").seconds)
            ours.append(self.survey("species", self.season).seconds)
        measured = f"{min(theirs) / min(ours):.2f}× ({min(ours):.1f} s)"
        yield Row(f"analyze, species, {HOURS} h, against 0.1.0", measured, "≥ 1.3×", f"{min(theirs):.1f} s")

    def passive(self):
        """One-minute files cut from the passive recordings at ever other places, so that none is another's copy."""
        clips = map(read_clip, find_audio(DATA / "sites"))
        sound = np.concatenate([soxr.resample(clip.samples, clip.rate, RATE) for clip in clips]).clip(-1, 1)
        firsts = np.linspace(0, len(sound) - 60 * RATE, PASSIVE_FILES).astype(int)
        for suffix in ("wav", "flac", "mp3"):
            card, sample = self.folder / suffix, self.folder / f"some-{suffix}"
            card.mkdir(), sample.mkdir()
            paths = [card / f"{number:03}.{suffix}" for number in range(PASSIVE_FILES)]
            with ThreadPoolExecutor(core_count()) as pool:
                list(
                    pool.map(lambda path, first: soundfile.write(path, sound[first:][: 60 * RATE], RATE), paths, firsts)
                )
            for path in paths[:: PASSIVE_FILES // PEER_FILES]:
                shutil.copy(path, sample)
            theirs = 60 * PEER_FILES / float(peer("throughput", sample).output.split()[-1])
            ours = 60 * PASSIVE_FILES / min(self.survey("species", card).seconds for _ in range(2))
            measured = f"{ours / theirs:.1f}× ({ours:,.0f}× real time)"
            title = f"analyze, species, {PASSIVE_FILES} passive minutes as {suffix}"
            yield Row(title, measured, "≥ 15×", f"BirdNET {theirs:.0f}× real time")
            shutil.rmtree(card)

    def analyze(self):
        season, theirs = self.season, self.birdnet_speed
        yield self.against_birdnet("species", "≥ 20×")
        model, started = dunnock.load_model(self.model("species")), time.perf_counter()
        model.analyze(season)
        ours = HOURS * 3600 / (time.perf_counter() - started)
        yield Row("Model.analyze, species", f"{ours / theirs:.1f}× ({ours:,.0f}× real time)")

    def busy(self):
        """The ready-made model, which runs its network again for each voice, and scoring kept descriptions."""
        quick = self.command("analyze", "birdnet", self.season, "-o", self.folder / "quick", "--quick")
        measured, peer_speed = HOURS * 3600 / quick.seconds / self.birdnet_speed, self.birdnet_speed
        yield Row(f"analyze birdnet --quick, {HOURS} h", f"{measured:.2f}×", "≥ 1.8×", f"{peer_speed:.0f}× real time")
        afresh = self.survey("species", self.season).seconds
        kept = min(
            self.command("analyze", self.model("species"), self.folder / "out", "-o", self.folder / name).seconds
            for name in ("again", "once-more")
        )
        yield Row("A model over the kept descriptions", f"{afresh / kept:.1f}×", "≥ 8×", f"afresh: {afresh:.1f} s")

    def train(self):
        theirs = float(peer("embed", TRAINING).output.split()[-1])
        ours = self.command("train", TRAINING, "-o", self.folder / "timed.dunnock", "--force", repeats=2)
        measured = f"{theirs / ours.seconds:.1f}× ({ours.seconds:.1f} s, {ours.megabytes:.0f} MB)"
        yield Row("train, puerto-rico", measured, "≥ 2×", f"BirdNET embeds it in {theirs:.1f} s")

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
        for name in sys.argv[1:] or CHECKS:
            show(f"{name}, on {processor()}", list(getattr(bench, name)()))
