import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.signal import butter, sosfilt

from dunnock.audio.clip import Clip
from dunnock.audio.writing import write_wav
from dunnock.cli.terminal import readable
from dunnock.detect.tonal import TonalDetector
from dunnock.survey.summary.songs import clock_time
from dunnock.view.card import Card, Window
from dunnock.view.plots.recording import plot
from dunnock.view.spectrogram import darkness, pixel_power
from dunnock.view.style import save_figure


def whistle(rate, seconds, at_s, hz=3000):
    time_s = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(0).normal(0, 0.003, len(time_s))
    return (0.3 * np.sin(2 * np.pi * hz * time_s) * (np.abs(time_s - at_s) < 0.1) + noise).astype(np.float32)


def centre_of_darkest(axes):
    image = axes.images[0]
    rows, columns = np.nonzero(image.get_array() >= 0.99 * image.get_array().max())
    left, right, bottom, top = image.get_extent()
    height, width = image.get_array().shape
    return left + (np.median(columns) + 0.5) / width * (right - left), bottom + (np.median(rows) + 0.5) / height * (
        top - bottom
    )


@pytest.mark.parametrize(("rate", "gain"), [(8000, 1), (44100, 1e-4), (384000, 1)])
def test_a_card_shows_the_sound_inside_its_box(rate, gain):
    box = [1.4, 1.6, 2800, 3200]
    window = Window.around(box)
    picture = np.asarray(Image.open(io.BytesIO(window.picture(Clip(gain * whistle(rate, 2, 1.5), rate)))))
    rows, columns = np.nonzero(picture < 15)
    assert np.median(columns) / picture.shape[1] == pytest.approx(0.5, abs=0.01)
    assert 1 - np.median(rows) / picture.shape[0] == pytest.approx(0.3, abs=0.01)
    assert window.place(box) == "left:45.000%;width:10.000%;bottom:28.000%;height:4.000%"
    assert window.time_ticks() == [(25, "1"), (50, "1.5"), (75, "2 s")]


def test_a_faint_bird_shows_over_rumble_and_a_steady_tone_is_not_taken_for_noise():
    rate, rng = 32000, np.random.default_rng(0)
    rumble = sosfilt(butter(2, 150, fs=rate, output="sos"), rng.normal(0, 3, 2 * rate))
    steady = 0.02 * np.sin(2 * np.pi * 7000 * np.arange(2 * rate) / rate)
    sound = (0.1 * whistle(rate, 2, 1) + rng.normal(0, 0.003, 2 * rate) + rumble + steady).astype(np.float32)
    dark = darkness(pixel_power(Clip(sound, rate), np.linspace(0, 2, 201), 10_000, 200))
    assert dark[59:61, 95:105].mean() > 0.7 and dark[139:141].mean() > 0.6
    assert dark[:20].mean() < 0.15 and dark[80:120].mean() < 0.15


def test_a_card_gives_the_site_and_its_clock():
    time = clock_time("2026-03-29T00:59:50.000+00:00", "Europe/London", 12.5)
    card = Card("/data/card-01/a.wav", [12.5, 13, 0, 1], Window(0, 1, 1), site="Alder carr", time=time)
    assert card.where.replace("\xa0", " ") == "Alder carr · 29 Mar 2026, 02:00:02"
    assert card.source.replace("\xa0", " ") == "card-01/a.wav at 12.50 s"
    assert clock_time("2026-05-01T05:00:00.000", "", 1) == "2026-05-01T05:00:01.000" and clock_time("", "", 1) == ""


def test_plots_and_terminal_tables_show_common_names(monkeypatch):
    events = pd.DataFrame({"start_s": [0.9], "end_s": 1.1, "label": "Strix aluco_Tawny Owl"})
    drawn = plot(whistle(8000, 2, 1), rate=8000, labels=events)
    assert [text.get_text() for text in drawn.axes[0].texts] == ["Tawny Owl"]
    assert drawn.legends[0].texts[0].get_text() == "Tawny Owl (Strix aluco)"
    for columns, ending in ((80, "Tawny Owl Strix aluco"), (30, "1.100 Tawny Owl")):
        monkeypatch.setenv("COLUMNS", str(columns))
        assert " ".join(readable(events).split()).endswith(ending)


def test_every_card_has_a_scale():
    rng = np.random.default_rng(0)
    for start_s, length_s in zip(rng.uniform(0, 40_000, 300), 10 ** rng.uniform(-3, 2, 300), strict=True):
        assert 2 <= len(Window.around([start_s, start_s + length_s, 0, 1]).time_ticks()) <= 5


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(3), np.full(32000, 0.5)])
def test_silence_is_blank(samples):
    picture = Window(0, 1, 10000).picture(Clip(samples.astype(np.float32), 32000))
    assert np.asarray(Image.open(io.BytesIO(picture))).min() == 255


@pytest.mark.parametrize("view", [{}, {"start_s": 59.0, "end_s": 61.5}])
def test_a_sound_across_two_chunks_is_drawn_in_its_place(view):
    drawn = plot(whistle(16000, 125, 60), rate=16000, method="energy", **view)
    assert centre_of_darkest(drawn.axes[0]) == pytest.approx((60, 3), abs=0.05)
    assert drawn.axes[0].images[0].get_array().shape == (400, 1800)
    (box,) = drawn.axes[0].collections[0].get_paths()
    assert box.contains_point((60, 3))


def test_the_tonal_mask_lies_on_the_whistle():
    drawn = plot(whistle(44100, 1, 0.4, 5000), rate=44100, method=None, tonal=True)
    assert centre_of_darkest(drawn.axes[2]) == (pytest.approx(0.4, abs=0.02), pytest.approx(5, abs=0.4))


def test_labels_are_never_mathtext(tmp_path):
    labels = pd.DataFrame({"start_s": [0.1, 0.5], "end_s": [0.2, 0.6], "label": [r"$\bad{$", "_wren"]})
    save_figure(plot(whistle(16000, 1, 0.5), rate=16000, labels=labels), tmp_path / "a.svg")
    assert [(tmp_path / "a.svg").read_text().count(f">{label}<") for label in labels["label"]] == [2, 2]


def test_the_command_draws_only_this_recordings_labels_and_replaces_nothing(tmp_path, cli):
    for name in ("a.wav", "b.wav"):
        write_wav(tmp_path / name, whistle(16000, 1, 0.5), 16000)
    (tmp_path / "labels.csv").write_text("file,start_s,end_s,label\na.wav,0.4,0.6,wren\nb.wav,0.4,0.6,robin\n")
    command = ["plot", tmp_path / "a.wav", "--labels", tmp_path / "labels.csv", "-o", tmp_path / "a.svg"]
    assert cli(*command).status == 0
    picture = (tmp_path / "a.svg").read_text()
    assert ">wren<" in picture and "robin" not in picture
    assert cli(*command).status == 2
    assert "lasts 1.000 s" in cli(*command, "--force", "--start", 5).err
    assert cli("plot", tmp_path / "a.wav", "-o", tmp_path / "b.wav", "--force").status == 2


def test_each_channel_that_the_labels_state_gets_a_panel():
    duet = np.c_[whistle(16000, 1, 0.3, 2000), whistle(16000, 1, 0.7, 5000)]
    labels = pd.DataFrame({"start_s": [0.2, 0.6], "end_s": [0.4, 0.8], "label": ["left", "right"], "channel": [1, 2]})
    panels = plot(duet, rate=16000, labels=labels).axes
    assert [[text.get_text() for text in panel.texts] for panel in panels] == [["left"], ["right"]]
    np.testing.assert_allclose([centre_of_darkest(panel) for panel in panels], [(0.3, 2), (0.7, 5)], atol=0.05)
    (panel,) = plot(duet, rate=16000, labels=labels, channel=2).axes
    assert [text.get_text() for text in panel.texts] == ["right"] and "channel 2" in panel.get_title("left")


def test_the_tonal_maps_are_those_of_the_detector_in_use():
    drawn = plot(whistle(44100, 1, 0.4, 750), rate=44100, method=TonalDetector(frame=128), tonal=True)
    assert centre_of_darkest(drawn.axes[2]) == (pytest.approx(0.4, abs=0.02), pytest.approx(0.75, abs=0.2))
