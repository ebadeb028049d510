"""A season's survey: memory, cost per file, resuming, kills and Dask, each measured on the whole command.

    python benchmarks/survey.py [memory] [files] [kills] [dask] [--scale 0.1] [--recipe R]

The full size takes about six minutes on two cores, and 4 GB of scratch space that is cleaned up.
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

import numpy as np
import psutil
import soxr
from common import Row, show

import dunnock
from dunnock.parallel import core_count
from dunnock.synth.aviary import soundscape, write_training_set
from dunnock.synth.voice import RATE as SYNTH_RATE
from dunnock.training.recipes import DEFAULT_RECIPE

RATE = 48_000
SPECIES = 6
SEASON_H = 2e12 / (2 * RATE) / 3600


class Bench:
    def __init__(self, folder, recipe, scale):
        self.folder, self.scale = folder, scale
        self.model = folder / "birds.dunnock"
        write_training_set(folder / "birds", species=SPECIES)
        dunnock.train(folder / "birds", recipe=recipe).save(self.model)
        # Birds sing throughout, and 61 s against chunks of 60 s makes no two chunks alike.
        sound = soxr.resample(soundscape(species=SPECIES, duration_s=61)[0], SYNTH_RATE, RATE)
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
            if number >= distinct:
                os.link(paths[number % distinct], path)
                continue
            pcm = np.roll(self.pcm, -number * RATE)
            with wave.open(str(path), "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                for left in range(round(duration_s * RATE), 0, -len(pcm)):
                    file.writeframes(pcm[:left].tobytes())
        return self.folder / name

    def start(self, audio, output, *options):
        command = [sys.executable, "-m", "dunnock", "analyze", self.model, audio, "-o", self.folder / output, *options]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def analyze(self, audio, output, *options):
        """Seconds for the whole process."""
        started = time.perf_counter()
        if self.start(audio, output, *options).wait():
            raise SystemExit(f"analyze failed on {audio}")
        return time.perf_counter() - started

    def peaks_mb(self, audio, output):
        """The peak resident memory of the parent and of the largest worker."""
        process, peaks = self.start(audio, output), {}
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for each in (parent := psutil.Process(process.pid), *parent.children()):
                    peaks[each.pid] = int(Path(f"/proc/{each.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            time.sleep(0.02)
        if process.returncode:
            raise SystemExit(f"analyze failed on {audio}")
        return peaks.pop(process.pid) / 1024, max(peaks.values()) / 1024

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


PARTS = {part.__name__: part for part in (memory, files, kills, dask)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink every duration and count by this factor")
    parser.add_argument("--recipe", default=DEFAULT_RECIPE)
    arguments = parser.parse_args()
    if foreign := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(foreign)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.recipe, arguments.scale)
        rows = [row for name in arguments.parts or PARTS for row in PARTS[name](bench)]
    show(f"Survey with the {arguments.recipe} recipe on {core_count()} cores", rows)
