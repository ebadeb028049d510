"""One sound as a card that plays: its spectrogram, box and axes. `templates/card.html` lays it out."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.clip import Clip
from dunnock.audio.decoding.mixing import mix_to_mono
from dunnock.audio.excerpts import read_excerpts
from dunnock.audio.recording import Recording
from dunnock.audio.writing import encode
from dunnock.detect.speech import has_speech
from dunnock.errors import AudioError
from dunnock.labels.channels import own_channel
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.view.html import data_uri
from dunnock.view.spectrogram import darkness, pixel_power

CONTEXT_S = 0.9
SYLLABLE_CONTEXT_S = 0.2
"""Syllable types are told apart by their own shape, and species also by the song around them."""
LONGEST_S = 10.0
PIXELS = (440, 200)
_LOW_VOICE_HZ = 1500.0


class Tick(NamedTuple):
    percent: float
    text: str


def top_frequency(high_hz: float) -> float:
    """Choose the top of the scale for sounds up to `high_hz`, or NaN. Most birds share one; owls get a finer one."""
    if math.isnan(high_hz):
        return 12_000.0
    return 4000.0 if high_hz < _LOW_VOICE_HZ else max(10_000.0, math.ceil(1.1 * high_hz / 2000) * 2000.0)


@dataclass(frozen=True)
class Window:
    """The time and frequencies that a card shows."""

    start_s: float
    end_s: float
    top_hz: float

    @classmethod
    def around(cls, box: Sequence[float], context_s: float = CONTEXT_S, longest_s: float = LONGEST_S) -> "Window":
        """Choose the window around a box. NaN times stand for a whole recording, of which the start is shown."""
        start_s, end_s, _, high_hz = box
        top_hz = top_frequency(high_hz)
        if math.isnan(start_s):
            return cls(0.0, LONGEST_S / 2, top_hz)
        first_s = max(0.0, start_s - context_s)
        return cls(first_s, first_s + min(end_s - start_s + 2 * context_s, longest_s), top_hz)

    def place(self, box: Sequence[float]) -> str:
        """Give the CSS that puts a box on the picture."""
        left, right = (100 * (time_s - self.start_s) / (self.end_s - self.start_s) for time_s in box[:2])
        bottom = 0.0 if math.isnan(box[2]) else 100 * box[2] / self.top_hz
        top = 100.0 if math.isnan(box[3]) else 100 * box[3] / self.top_hz
        if math.isnan(left):
            return "display:none"
        return f"left:{left:.3f}%;width:{right - left:.3f}%;bottom:{bottom:.3f}%;height:{top - bottom:.3f}%"

    def time_ticks(self) -> list[Tick]:
        return _ticks(self.start_s, self.end_s, "s", 4)

    def frequency_ticks(self) -> list[Tick]:
        return _ticks(0, self.top_hz / 1000, "kHz", 7)

    def picture(self, clip: Clip, pixels: tuple[int, int] = PIXELS) -> bytes:
        """Draw a JPEG, dark sound on white."""
        power = pixel_power(clip, np.linspace(self.start_s, self.end_s, pixels[0] + 1), self.top_hz, pixels[1])
        jpeg = io.BytesIO()
        Image.fromarray((255 * (1 - darkness(power)[::-1])).astype(np.uint8)).save(jpeg, "JPEG", quality=72)
        return jpeg.getvalue()


@dataclass(frozen=True)
class Card:
    """A sound on a page. `picture` and `sound` are addresses, both empty if the recording has a `problem`.

    A page that may be handed on has no sound where there `may_be_speech`.

    `box` may be a song's, with the boxes of its `syllables`. `time` is ISO 8601, by the site's clock.
    """

    file: str
    box: Sequence[float]
    window: Window
    picture: str = ""
    sound: str = ""
    problem: str = ""
    syllables: Sequence[Sequence[float]] = ()
    site: str = ""
    time: str = ""
    channel: int | None = None
    may_be_speech: bool = False

    @property
    def where(self) -> str:
        """Give the site and the clock time, as far as they are known, or else the `source`."""
        when = f"{datetime.fromisoformat(self.time):%d\xa0%b\xa0%Y, %H:%M:%S}".lstrip("0") if self.time else ""
        return " · ".join(filter(None, [self.site, when])) or self.source

    @property
    def source(self) -> str:
        """Name the file with its folder, since recorders on one schedule give their files the same names."""
        path = Path(self.file)
        at = "" if math.isnan(self.box[0]) else f" at\xa0{self.box[0]:.2f}\xa0s"
        return Path(path.parent.name, path.name).as_posix() + at


def audible(clip: Clip, format: str = "mp3") -> bytes:
    """Encode a clip for playing: turned up, as a distant bird is too quiet to judge, and faded against clicks."""
    samples = clip.samples - clip.samples.mean() if len(clip.samples) else clip.samples
    steps = np.arange(len(samples))
    fade = np.minimum(np.minimum(steps, steps[::-1]) / (0.01 * clip.rate), 1)
    return encode(samples * fade * (0.7 / max(float(np.abs(samples).max(initial=0)), 1e-6)), clip.rate, format)


def event_cards(events: pd.DataFrame, context_s: float = CONTEXT_S, channel: int | None = None) -> list[Card]:
    """Make a card without picture or sound for each row of `file`, BOX_COLUMNS and perhaps its own `channel`."""
    boxes = events.reindex(columns=BOX_COLUMNS).to_numpy(float).tolist()
    channels = events.reindex(columns=["channel"])["channel"]
    return [
        Card(file, box, Window.around(box, context_s), channel=own_channel(stated, channel))
        for file, box, stated in zip(events["file"], boxes, channels, strict=True)
    ]


def embed(cards: Sequence[Card], pixels: tuple[int, int] = PIXELS, *, check_speech: bool = True) -> list[Card]:
    """Put the cards' pictures and sounds inside them, which takes about 15 kB a second.

    Turn `check_speech` off only for excerpts that have passed the voice detector.
    """
    places_of: dict[tuple[str, int | None], list[int]] = {}
    for place in sorted(range(len(cards)), key=lambda place: cards[place].window.start_s):
        if not cards[place].problem:
            places_of.setdefault((cards[place].file, cards[place].channel), []).append(place)

    def fill(places: list[int]) -> dict[int, Card]:
        own = _embed_of_one_recording([cards[place] for place in places], pixels, check_speech)
        return dict(zip(places, own, strict=True))

    filled: dict[int, Card] = {}
    for some in track(map_threads(fill, places_of.values()), "Drawing", total=len(places_of)):
        filled |= some
    return [filled.get(place, card) for place, card in enumerate(cards)]


def embedded_cards(events: pd.DataFrame, *, channel: int | None = None) -> list[Card]:
    return embed(event_cards(events, channel=channel))


def _embed_of_one_recording(cards: list[Card], pixels: tuple[int, int], check_speech: bool) -> list[Card]:
    """Fill one recording's cards, given in order of time. If reading fails, the remaining ones get the problem."""
    file, filled = cards[0].file, []
    try:
        with Recording(file, channel=cards[0].channel) as recording:
            excerpts = read_excerpts(recording, ((card.window.start_s, card.window.end_s) for card in cards))
            for card, (first, samples) in zip(cards, excerpts, strict=True):
                clip = Clip(mix_to_mono(samples, recording.rate), recording.rate, first)
                picture = data_uri(card.window.picture(clip, pixels), "image/jpeg")
                may_be_speech = check_speech and has_speech(clip.samples[None], clip.rate)
                sound = "" if may_be_speech else data_uri(audible(clip), "audio/mpeg")
                filled.append(replace(card, picture=picture, sound=sound, may_be_speech=may_be_speech))
    except AudioError as error:
        filled += [replace(card, problem=str(error).removeprefix(f"{file}: ")) for card in cards[len(filled) :]]
    return filled


def _ticks(low: float, high: float, unit: str, most: int) -> list[Tick]:
    """Choose ticks at round values, clear of the ends. The last one carries the unit."""
    least_step = (high - low) / most
    power = 10 ** math.floor(math.log10(least_step))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= least_step * (1 - 1e-9))
    values = (number * step for number in range(math.ceil(low / step), math.ceil(high / step)))
    places = [(100 * (value - low) / (high - low), f"{value:.10g}") for value in values]
    ticks = [Tick(round(percent, 2), text) for percent, text in places if 3 < percent < 93]
    if len(ticks) < 2:  # One tick gives no scale.
        return _ticks(low, high, unit, most + 1)
    return [*ticks[:-1], Tick(ticks[-1].percent, f"{ticks[-1].text} {unit}")]
