"""A season's survey: memory, cost per file, resuming, kills, Dask and kept descriptions, each of the whole command.

    python benchmarks/survey.py [memory] [files] [kills] [dask] [kept] [--scale 0.1] [--recipe R] [--sound AUDIO]

The full size takes about ten minutes on two cores, and 4 GB of scratch space that is cleaned up.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import wave
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import soxr
from common import Row, show

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.finder import find_audio
from dunnock.parallel import core_count
from dunnock.synth.aviary import soundscape, write_training_set
from dunnock.synth.voice import RATE as SYNTH_RATE
from dunnock.training.recipes import DEFAULT_RECIPE

RATE = 48_000
SPECIES = 6
SEASON_H = 2e12 / (2 * RATE) / 3600


class Cost(NamedTuple):
    """`work_s` is the processor time of all its processes, and `peak_mb` the memory of the parent."""

    clock_s: float
    work_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.clock_s:.1f} s ({self.work_s:.1f} s of work)"


def peak_of(pid):
    """Megabytes. `ru_maxrss` would not do, as a child starts with its parent's."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


class Bench:
    def __init__(self, folder, recipe, scale, recordings):
        self.folder, self.scale, self.recipe = folder, scale, recipe
        self.model = folder / "birds.dunnock"
        write_training_set(folder / "birds", species=SPECIES)
        dunnock.train(folder / "birds", recipe=recipe).save(self.model)
        # Birds sing throughout, and 61 s against chunks of 60 s makes no two chunks alike.
        sound = soxr.resample(soundscape(species=SPECIES, duration_s=61)[0], SYNTH_RATE, RATE)
        if recordings:
            clips = map(read_clip, find_audio(recordings))
            sound = np.concatenate([soxr.resample(clip.samples, clip.rate, RATE) for clip in clips])[:-RATE]
        self.pcm = np.rint(np.clip(sound, -1, 1) * 32767).astype("<i2")
        # Numba compiles on first use.
        self.analyze(self.recordings("warm", 1, 70), "warm-out")

    def recordings(self, name, count, duration_s, *, distinct=1):
        """Files a minute apart by name; all but the first `distinct` are hard links, which take no space."""
        paths = []
        for number in range(count):
            start = time.strftime("%Y%m%d_%H%M%S", time.gmtime(1_746_000_000 + number * max(60, duration_s)))
            paths.append(path := self.folder / name / f"site-{number % 10}" / f"{start}.WAV")
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                continue
            if number >= distinct:
                os.link(paths[number % distinct], path)
                continue
            pcm = np.roll(self.pcm, -number * RATE)
            with wave.open(str(path), "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                for left in range(round(duration_s * RATE), 0, -len(pcm)):
                    file.writeframes(pcm[:left].tobytes())
        return self.folder / name

    def start(self, audio, output, *options, model=None):
        command = [sys.executable, "-m", "dunnock", "analyze", model or self.model, audio]
        command += ["-o", self.folder / output, *options]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def analyze(self, audio, output, *options):
        """Seconds for the whole process."""
        started = time.perf_counter()
        if self.start(audio, output, *options).wait():
            raise SystemExit(f"analyze failed on {audio}")
        return time.perf_counter() - started

    def cost(self, audio, output, *options, model=None):
        started = time.perf_counter()
        pid, peak_mb = self.start(audio, output, *options, model=model).pid, 0
        while not (ended := os.wait4(pid, os.WNOHANG))[0]:
            with suppress(OSError, IndexError):
                peak_mb = peak_of(pid)
            time.sleep(0.02)
        _, status, usage = ended
        if status:
            raise SystemExit(f"analyze failed on {audio}")
        return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_mb)

    def peaks_mb(self, audio, output):
        """The peak resident memory of the parent and of the largest worker."""
        process, peaks = self.start(audio, output), {}
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for each in (parent := psutil.Process(process.pid), *parent.children()):
                    peaks[each.pid] = peak_of(each.pid)
            time.sleep(0.02)
        if process.returncode:
            raise SystemExit(f"analyze failed on {audio}")
        return peaks.pop(process.pid), max(peaks.values())

    def table(self, output, name="detections.csv"):
        return (self.folder / output / name).read_bytes()


def memory(bench):
    peaks = {}
    for hours in (bench.scale, 10 * bench.scale):
        audio = bench.recordings("long", 1, round(hours * 3600))
        peaks[hours] = parent, worker = bench.peaks_mb(audio, f"memory-{hours}")
        shutil.rmtree(audio)
        yield Row(
            f"Peak memory, one {hours:g} h file", f"worker {worker:.0f} MB, parent {parent:.0f} MB", "worker < 500 MB"
        )
    short, long = (parent + core_count() * worker for parent, worker in peaks.values())
    yield Row("Longer against shorter, all processes", f"{long / short - 1:+.1%}", "within 10%")


def files(bench):
    costs = []
    for count in (round(5_000 * bench.scale), round(50_000 * bench.scale)):
        audio = bench.recordings(f"short-{count}", count, 1, distinct=60)
        seconds = bench.analyze(audio, f"files-{count}")
        costs.append(seconds / count)
        yield Row(f"{count:,} files of 1 s", f"{seconds:.1f} s, {1000 * costs[-1]:.2f} ms a file")
    yield Row("Cost per file, more against fewer", f"{costs[1] / costs[0] - 1:+.1%}", "within 20%")
    again = bench.analyze(audio, f"files-{count}")
    yield Row("Resuming the finished run", f"{again:.1f} s, {again / seconds:.1%} of the first", "< 5%")


def kills(bench):
    audio = bench.recordings("mixed/long", 3, round(3600 * bench.scale)).parent
    bench.recordings("mixed/short", round(500 * bench.scale), 5, distinct=12)
    whole_s = bench.analyze(audio, "unbroken")
    start_s = bench.analyze(bench.folder / "warm", "start")
    random = np.random.default_rng(0)
    killed = rounds = same = 0
    while killed < 20:
        rounds += 1
        output = f"killed-{rounds}"
        while True:
            process = bench.start(audio, output)
            try:
                process.wait(random.uniform(0.2, start_s + whole_s / 4) if killed < 20 else None)
                break
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
                killed += 1
        names = ("detections.csv", "files.csv", "summary/hourly.csv")
        same += all(bench.table(output, name) == bench.table("unbroken", name) for name in names)
    rows = bench.table("unbroken").count(b"\n") - 1
    yield Row(f"{killed} kills at random moments", f"{same} of {rounds} surveys identical, {rows:,} rows", "all")


def dask(bench):
    from distributed import LocalCluster

    hours, turns = 8 * bench.scale, range(2)
    audio, tiny = bench.recordings("hours", 8, round(3600 * bench.scale)), bench.folder / "warm"
    local_s = min(bench.analyze(audio, f"local-{turn}", "--workers", "2") for turn in turns)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        options = "--scheduler", cluster.scheduler_address
        dask_s = min(bench.analyze(audio, f"dask-{turn}", *options) for turn in turns)
    equal = "the same table" if bench.table("dask-0") == bench.table("local-0") else "ANOTHER TABLE"
    yield Row(f"{hours:g} h in eight files, two workers", f"{local_s:.1f} s, {hours * 3600 / local_s:,.0f}× real time")
    yield Row("The same on Dask", f"{dask_s:.1f} s, {dask_s / local_s - 1:+.1%}, {equal}", "within 20%")

    def rewrite_s(folder, output):
        """Another threshold leaves only what the parent does alone, however many cores there are."""
        return min(bench.analyze(folder, output, "--threshold", f"0.0{turn}") for turn in turns)

    tables_s = max(rewrite_s(audio, "local-0") - rewrite_s(tiny, "warm-out"), 0)
    yield Row("Of that, rows written by one core", f"{tables_s:.2f} s")
    for cores in (1, 16, 256):
        estimate_h = SEASON_H / hours * ((dask_s - tables_s) * 2 / cores + tables_s) / 3600
        yield Row(f"Estimate for 2 TB ({SEASON_H:,.0f} h), cores: {cores}", f"{estimate_h:.2f} h")


def kept(bench):
    better = bench.folder / "better.dunnock"
    dunnock.train(bench.folder / "birds", recipe=bench.recipe, seed=1).save(better)
    hours, count = 10 * bench.scale, round(60 * bench.scale)
    audio = bench.recordings("ten", count, 600, distinct=count)
    first = bench.cost(audio, "first")
    size = sum(path.stat().st_size for path in bench.folder.glob("first/descriptions/*"))
    yield Row(f"Descriptions of {hours:g} h", f"{size / (hours * 3600 * RATE * 2):.1%} of the WAV", "< 5%")
    yield Row("Analysing and keeping them", str(first))
    fresh = bench.cost(audio, "fresh", "--no-descriptions", model=better)
    yield Row("Analysing with --no-descriptions", str(fresh))
    again = bench.cost(bench.folder / "first", "next", model=better)
    for output in ("next", "fresh"):
        bench.cost(audio, output, "--threshold", "0", model=better)
    rows = bench.table("fresh").count(b"\n") - 1
    equal = f"the same {rows:,} rows" if bench.table("next") == bench.table("fresh") else "ANOTHER TABLE"
    yield Row("Another model over them", f"{again}, {equal}")
    faster = f"{fresh.clock_s / again.clock_s:.1f}× by the clock, {fresh.work_s / again.work_s:.1f}× by the work"
    yield Row("That is faster", faster, f"{50 if bench.recipe == 'birdnet' else 8}×")
    # Links under other times count as recordings of their own, and each is scored.
    bench.analyze(bench.recordings("ten", 10 * count, 600, distinct=count), "first")
    large = bench.cost(bench.folder / "first", "next-large", model=better)
    yield Row(f"The same over {10 * hours:g} h", str(large))
    yield Row("Its peak memory, at both sizes", f"{again.peak_mb:.0f} and {large.peak_mb:.0f} MB", "flat")


PARTS = {part.__name__: part for part in (memory, files, kills, dask, kept)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink every duration and count by this factor")
    parser.add_argument("--recipe", default=DEFAULT_RECIPE)
    parser.add_argument("--sound", help="real recordings to repeat, in place of birds that sing without a break")
    arguments = parser.parse_args()
    if foreign := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(foreign)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.recipe, arguments.scale, arguments.sound)
        rows = [row for name in arguments.parts or PARTS for row in PARTS[name](bench)]
    show(f"Survey with the {arguments.recipe} recipe on {core_count()} cores", rows)
