import os
import subprocess
import sys

import numpy as np
import pytest
import soxr

import dunnock
from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.clip import Clip
from dunnock.detect.floor import FloorDetector, join_boxes
from dunnock.detect.voting import elect_boxes
from dunnock.dsp.bands import BandLayout
from dunnock.synth import weather
from dunnock.synth.rng import Rng

RATE = 32_000
STARTS_S = 0.4 + 0.55 * np.arange(6)


def glides(low_hz, high_hz, *, starts_s=STARTS_S, length_s=0.15, duration_s=4, noise=0.01):
    samples = np.random.default_rng(0).normal(0, noise, round(duration_s * RATE))
    time = np.arange(round(length_s * RATE)) / RATE
    note = np.sin(2 * np.pi * np.cumsum(np.linspace(low_hz, high_hz, len(time))) / RATE)
    for start_s in starts_s:
        samples[round(start_s * RATE) :][: len(note)] += (
            0.2 * note * np.minimum(np.minimum(time, time[::-1]) / 0.005, 1)
        )
    return samples.astype("f4")


def boxes(samples, rate=RATE):
    return dunnock.segment(samples, rate=rate)[BOX_COLUMNS].to_numpy()


@pytest.mark.parametrize("noise", [0.003, 0.05])
@pytest.mark.parametrize(("low_hz", "high_hz"), [(160, 180), (700, 900), (2500, 2500), (3000, 4500), (7000, 8500)])
def test_each_whistle_gets_one_tight_box(low_hz, high_hz, noise):
    found = boxes(glides(low_hz, high_hz, noise=noise))
    np.testing.assert_allclose(found[:, :2], STARTS_S[:, None] + [0, 0.15], atol=0.025)
    np.testing.assert_allclose(found[:, 2:], np.tile([low_hz, high_hz], (6, 1)), rtol=0.12, atol=130)


@pytest.mark.parametrize(("low_hz", "high_hz"), [(700, 900), (2500, 2500), (7000, 8500)])
def test_whistles_between_digital_silence_are_not_their_own_floor(low_hz, high_hz):
    np.testing.assert_allclose(
        boxes(glides(low_hz, high_hz, noise=0))[:, :2], STARTS_S[:, None] + [0, 0.15], atol=0.025
    )


@pytest.mark.parametrize(
    ("change", "rate", "delay_s"),
    [
        (lambda x: x * 1e-3, RATE, 0),
        (lambda x: x + 0.3, RATE, 0),
        (lambda x: np.r_[np.zeros(3 * RATE, "f4"), x], RATE, 3),
        *[(lambda x, rate=rate: soxr.resample(x, RATE, rate), rate, 0) for rate in (11_025, 44_100, 384_000)],
    ],
)
def test_gain_offset_silence_and_rate_change_nothing(change, rate, delay_s):
    samples = glides(3000, 4000)
    np.testing.assert_allclose(boxes(change(samples), rate)[:, :2] - delay_s, boxes(samples)[:, :2], atol=0.012)


def test_two_birds_at_once_get_their_own_boxes():
    found = boxes(glides(900, 1200) + glides(5000, 6500, starts_s=STARTS_S + 0.03, noise=0))
    assert ((found[:, 3] < 1500).sum(), (found[:, 2] > 4300).sum(), len(found)) == (6, 6, 12)


def test_a_syllable_across_a_chunk_edge_is_found_once():
    starts_s = np.array([58.7, 59.93, 61.1])
    found = boxes(glides(3000, 4000, starts_s=starts_s, duration_s=63))
    np.testing.assert_allclose(found[:, :2], starts_s[:, None] + [0, 0.15], atol=0.02)


@pytest.mark.parametrize("maker", [weather.hiss, weather.wind, weather.rain, weather.machine, weather.insects])
def test_weather_gives_at_most_a_box_in_two_seconds(maker):
    scenes = [weather.disturbance(Rng(9, n), 4 * RATE, maker) + weather.hiss(Rng(n), 4 * RATE) for n in range(5)]
    assert sum(len(boxes(scene)) for scene in scenes) <= 10


@pytest.mark.parametrize("samples", [np.zeros(0), np.ones(5), np.zeros(RATE), np.ones(RATE)])
def test_no_sound_gives_no_boxes(samples):
    assert FloorDetector().detect(Clip(samples.astype("f4"), RATE)).shape == (0, 4)


@pytest.mark.parametrize("rate", [16_000, 44_100, 96_000])
def test_a_tone_lights_its_own_band_alike_at_every_rate(rate):
    layout = BandLayout()
    power, _ = layout.image(Clip(np.sin(2 * np.pi * layout.hz(60) * np.arange(rate) / rate).astype("f4"), rate))
    assert power[100].argmax() == 60
    assert power[100].sum() == pytest.approx(0.25, rel=0.05)  # Parseval: half of a mean square of one half


def test_cells_that_agree_elect_their_mean_and_doubtful_ones_nothing():
    cells = np.zeros((20, 24, 6), "f4")
    cells[2, 5], cells[3, 5] = (0.9, 0.9, 8, 18, 20, 26), (0.9, 0.9, 10, 20, 20, 26)
    cells[15, 9] = (0.3, 0.9, 58, 66, 35, 40)
    np.testing.assert_allclose(elect_boxes(cells, 0.5), [[9, 19, 20, 26]], rtol=1e-6)


def test_a_trill_joins_up_to_the_longest_box():
    notes = np.array([[start, start + 8, 40, 50] for start in range(0, 100, 10)], float)
    np.testing.assert_array_equal(join_boxes(notes, 3, 50), [[0, 48, 40, 50], [50, 98, 40, 50]])
    np.testing.assert_array_equal(join_boxes(notes, 1, 50), notes)


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name not in ("ORT_DISABLE_TELEMETRY", "CI")}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    script = "import dunnock, numpy; dunnock.segment(numpy.zeros(8000), rate=8000)"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert not list(tmp_path.rglob(".onnxruntime"))
