"""Reading label tables beside pandas.read_csv, and decoding WAV beside libsndfile."""

import csv
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from common import Row, cpu_seconds, show

from dunnock.audio.chunks import chunks
from dunnock.audio.recording import Recording
from dunnock.labels.reading import read_labels
from dunnock.labels.writing import write_labels

ROWS = 1_000_000


def label_files(folder):
    """Name, path and what pandas must be told, for the same events in several forms."""
    random = np.random.default_rng(0)
    start_s, low_hz = random.uniform(0, 3600, ROWS).round(4), random.uniform(500, 6000, ROWS).round(1)
    table = pd.DataFrame(
        {
            "file": [f"site-{row // 50_000}/{row // 500:06}.WAV" for row in range(ROWS)],
            "start_s": start_s,
            "end_s": (start_s + 0.25).round(4),
            "low_hz": low_hz,
            "high_hz": (low_hz + 1000).round(1),
            "label": random.choice(["Pica pica", "Corvus corax", "Mésange bleue"], ROWS),
        }
    )
    path = folder / "labels.txt"
    table.to_csv(path, index=False)
    yield "Manifest", path, {}
    table.to_csv(path, index=False, sep=";", decimal=",", lineterminator="\r\n", encoding="utf-8-sig")
    yield "Manifest with semicolons, decimal commas, CRLF", path, {"sep": ";", "decimal": ","}
    table.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC)
    yield "Manifest with all text quoted", path, {}
    write_labels(table, path, format="raven")
    yield "Raven table", path, {"sep": "\t"}
    path.write_text(path.read_text(encoding="utf-8").replace("\tPica pica", ""), encoding="utf-8")
    yield "Raven table with short rows", path, {"sep": "\t"}
    write_labels(table.assign(file="a.wav"), path, format="audacity")
    yield "Audacity track with frequencies", path, {"sep": "\t", "header": None, "dtype": {0: str, 2: str}}


def reading_row(name, path, options):
    ours, peer = cpu_seconds(lambda: read_labels(path), 2), cpu_seconds(lambda: pd.read_csv(path, **options), 2)
    return Row(f"{name}, 1M rows", f"{ours:.2f} s, {ours / peer:.1f}× peer", "", f"pandas {peer:.2f} s")


def decoding_row(path, seconds, channels):
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, (48_000 * seconds, channels)), 48_000)

    def in_chunks():
        with Recording(path) as recording:
            for _ in chunks(recording, margin_s=1):
                pass

    def with_libsndfile():
        for block in soundfile.blocks(path, 48_000 * 62, 48_000 * 2, dtype="float32", always_2d=True):
            if channels > 1:
                (block[:, 0] + block[:, 1]) / 2

    ours, peer = (1000 * cpu_seconds(work, 5) / seconds for work in (in_chunks, with_libsndfile))
    check = f"{seconds} s of 48 kHz WAV, {channels} channel(s), to mono chunks"
    return Row(check, f"{ours:.3f} ms per s", "", f"soundfile {peer:.3f} ms per s")


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        decoding = [decoding_row(folder / "a.wav", *layout) for layout in [(300, 1), (300, 2), (3, 1)]]
        return decoding + [reading_row(*each) for each in label_files(folder)]


if __name__ == "__main__":
    show("Reading audio and labels", rows())
