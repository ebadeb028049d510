"""What a client gets: how well speech is kept out of excerpts, and how often strong and weak records are right.

    python benchmarks/records.py [speech] [birdnet] [species]

`speech` needs espeak-ng. The voice detector's settings were chosen on `puerto-rico` with CHOICE_VOICES, so neither is
reported. The rule for a strong record was fixed beforehand.
"""

import io
import logging
import subprocess
import sys
import tempfile
from itertools import cycle

import numpy as np
import pandas as pd
import soundfile
import soxr
from common import DATA, Row, show

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.finder import find_audio
from dunnock.detect.speech import has_speech
from dunnock.taxa.index import NameIndex

RATE, EXCERPT_S = 32_000, 4
CHOICE_VOICES = ["en-us+m1", "es+f2", "it+m4", "nl+f4"]
VOICES = ["en-gb+m3", "en-gb+f3", "de+m2", "fr+f1", "pl+m7", "pt+f5"]
SENTENCES = [
    "I told her not to sign anything until Monday",
    "Did you lock the gate behind you",
    "His results came back from the hospital today",
    "We can leave the car at number forty two",
    "No, not that one",
]
PROVENCE = {"lat": 43.5, "lon": 5.0}
CLIPS_PER_SITE = 20


def excerpts(name):
    for file in find_audio([DATA / name]):
        clip = read_clip(file, end_s=EXCERPT_S)
        yield soxr.resample(clip.samples, clip.rate, RATE)


def spoken(voices):
    for voice in voices:
        for sentence in SENTENCES:
            wav = subprocess.run(["espeak-ng", "-v", voice, "--stdout", sentence], capture_output=True, check=True)
            yield soxr.resample(*soundfile.read(io.BytesIO(wav.stdout), dtype="float32"), RATE)


def mixed(bird, voice, level_db):
    """The voice in the middle of the bird's excerpt, at this power relative to the whole of that."""
    voice, mixture = voice[: len(bird)], bird.copy()
    first = (len(bird) - len(voice)) // 2
    mixture[first : first + len(voice)] += voice * 10 ** (level_db / 20) * bird.std() / voice.std()
    return mixture


def speech():
    voices = list(spoken(VOICES))
    for name in ("germany", "nips4b", "other-species", "boobook", "sites/day"):
        birds = list(excerpts(name))
        lost = sum(has_speech(bird[None], RATE) for bird in birds)
        yield Row(f"{name}: excerpts withheld, with no speech added", f"{lost} of {len(birds)}")
        if name in ("germany", "nips4b"):
            for level_db in (0, -10, -20):
                pairs = zip(birds[::2], cycle(voices))
                found = [has_speech(mixed(bird, voice, level_db)[None], RATE) for bird, voice in pairs]
                yield Row(f"… with speech at {level_db} dB", f"{sum(found)} of {len(found)}, {np.mean(found):.0%}")


def strength(model, **place):
    """A record is right if the people who labelled nips4b named that species in one of its site's clips."""
    with tempfile.TemporaryDirectory() as folder:
        dunnock.analyze(model, DATA / "nips4b", folder, workers=1, **place)
        songs = dunnock.summarize(folder).records()
    labels, index = pd.read_csv(DATA / "nips4b/labels.csv"), NameIndex(model.classes)
    class_of = {name: model.classes[found[0]] for name in set(labels["label"].dropna()) if (found := index.find(name))}
    clips = sorted(set(labels["file"]))
    for size in (1, CLIPS_PER_SITE):
        site_of = {clip: number // size for number, clip in enumerate(clips)}
        truth = set(zip(labels["file"].map(site_of), labels["label"].map(class_of), strict=True))
        sites = songs["file"].str.extract(r"(nips4b_\d+\.flac)$")[0].map(site_of)
        is_strong = (songs["grade"] == "strong").groupby([sites, songs["label"]]).any()
        is_right = is_strong.index.isin(truth)
        for name, chosen in (("strong", is_right[is_strong]), ("weak", is_right[~is_strong])):
            measured = f"{chosen.sum()} of {len(chosen)}, {chosen.mean():.0%}"
            yield Row(f"{model.recipe}, sites of {size} clip(s): {name} records that are right", measured)


CHECKS = {
    "speech": speech,
    "birdnet": lambda: strength(dunnock.load_model("birdnet"), **PROVENCE),
    "species": lambda: strength(dunnock.train(DATA / "germany", recipe="species")),
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    show("Records", [row for name in sys.argv[1:] or CHECKS for row in CHECKS[name]()])
