"""One song, saved in the ways that users save it, through whole commands."""

import numpy as np
import pandas as pd
import pytest
import soxr
from audio_files import put_encoded, wav_bytes
from made_birds import RATE, STARTS_S, put, song, trained

FAILING = ["empty.wav", "header.wav", "nan.wav", "packed.wac"]
WITHOUT_EVENTS = ["tiny.wav", "zeros.wav"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, samples = tmp_path_factory.mktemp("brought"), song("low")
    for name in ("a.flac", "a.ogg", "a.mp3", "a.aiff", "a.caf", "a.w64", "$x é 鳥.WAV", "=1+1.wav", ".Trashes/a.wav"):
        put(folder / name, samples)
    put_encoded(folder / "a.m4a", samples, RATE, "aac")
    for name, changed in {
        "quiet": samples / 32,
        "offset": samples + 0.3,
        "channel 2": np.c_[0 * samples, samples],
        "opposed": np.c_[samples, -samples],
        "tiny": samples[:5],
        "zeros": 0 * samples,
        "nan": np.r_[samples, np.nan],
    }.items():
        put(folder / f"{name}.wav", changed, subtype="FLOAT")
    put(folder / "fast.wav", soxr.resample(samples, RATE, 384_000), 384_000)
    for name, content in {
        "unfinished.wav": wav_bytes(32767 * samples, RATE, stated=0),
        "battery.wav": wav_bytes(32767 * samples, RATE, stated=10**6),
        "header.wav": wav_bytes([]),
        "empty.wav": b"",
        "packed.wac": b"WAac",
        "._a.wav": b"resource fork",
    }.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("command", ["segment", "measure", "identify", "analyze"])
def test_every_readable_file_gives_the_song_and_the_others_are_named(cli, folder, tmp_path, tmp_path_factory, command):
    model, output = trained("svm-mfcc", tmp_path_factory.getbasetemp())[1], tmp_path / "detections.csv"
    arguments = {
        "identify": [model, folder, "-o", output],
        "analyze": [model, folder, "-o", tmp_path, "--workers", 1],
    }.get(command, [folder, "--method", "energy", "-o", output])
    outcome = cli(command, *arguments)
    assert outcome.status == 1 and all(name in outcome.err for name in FAILING)
    table = pd.read_csv(output)
    table = table.set_index(table["file"].str.rpartition("/")[2]).drop(WITHOUT_EVENTS * (command == "identify"))
    readable = {file.name for file in folder.glob("[!.]*")} - {*FAILING, *WITHOUT_EVENTS}
    if command == "analyze":  # A survey counts the same sound under the same name once.
        copies = set(pd.read_csv(tmp_path / "copies.csv")["file"].str.rpartition("/")[2])
        assert copies == {"a.aiff", "a.w64", "a.m4a", "a.mp3", "a.ogg"}
        readable -= copies
    assert set(table.index) == readable
    if command != "identify":
        np.testing.assert_allclose(table["start_s"], np.tile(STARTS_S, len(readable)), atol=0.01)
    if command in ("identify", "analyze"):
        assert set(table["label"]) == {"low"}
