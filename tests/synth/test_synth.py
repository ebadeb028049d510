import numpy as np
import pytest
import scipy.signal

from dunnock.synth import weather
from dunnock.synth.aviary import soundscape
from dunnock.synth.outdoors import echo_response, reverberate
from dunnock.synth.rng import Rng
from dunnock.synth.species import individual, invent_species, sing
from dunnock.synth.voice import KNOTS, RATE, Note


def sounded(hz, overtones=(1.0,), **settings):
    samples = np.zeros(RATE, np.float32)
    contour = np.log(np.geomspace(*np.broadcast_to(hz, 2), KNOTS))
    Note(0.5, contour, np.zeros(KNOTS), np.array(overtones), np.ones(2), **settings).add_to(samples, 0.25, Rng(0))
    return samples


def test_a_note_has_the_pitch_times_and_overtones_asked_for():
    samples = sounded(2000, (1.0, 0.5, 0.1))
    assert np.flatnonzero(samples)[[0, -1]] / RATE == pytest.approx([0.25, 0.75], abs=0.002)
    power = np.abs(np.fft.rfft(samples)) ** 2
    shares = [power[hz - 150 : hz + 150].sum() / power[1850:2150].sum() for hz in (4000, 6000, 8000)]
    assert shares == pytest.approx([0.25, 0.01, 0], abs=0.002)


def test_a_glide_follows_its_contour():
    phase = np.unwrap(np.angle(scipy.signal.hilbert(sounded((2000, 8000)))))
    assert (phase[16160] - phase[15840]) / (2 * np.pi * 0.01) == pytest.approx(4000, rel=0.02)


def test_a_wild_pitch_is_silent_rather_than_out_of_bounds():
    assert np.abs(sounded(3000, roughness=30.0)).max() < 10


@pytest.mark.parametrize("seed", range(40))
def test_any_bird_is_finite_and_sounds_only_within_its_syllables(seed):
    rng = Rng(seed)
    samples, spans = sing(individual(invent_species(rng), rng, variety=0.3), rng, 1.5)
    outside = np.ones(len(samples), bool)
    for start_s, end_s in spans:
        outside[max(0, int(start_s * RATE) - 2) : int((end_s + 0.002) * RATE)] = False
    assert np.isfinite(samples).all()
    assert samples.any()
    assert not samples[outside].any()


@pytest.mark.parametrize("maker", weather.MAKERS)
def test_every_disturbance_has_unit_power(maker):
    assert np.mean(weather.disturbance(Rng(1), 2 * RATE, maker) ** 2) == pytest.approx(1, rel=1e-3)


def test_the_echo_is_a_convolution_with_the_energy_asked_for():
    response, samples = echo_response(Rng(2), wetness=0.4), Rng(3).standard_normal(500)
    assert (response[1:] ** 2).sum() == pytest.approx(0.4, rel=0.01)
    np.testing.assert_allclose(reverberate(samples, response), np.convolve(samples, response)[:500], atol=1e-5)


def test_a_soundscape_is_seeded_and_has_its_signal_to_noise_ratio():
    samples, truth = soundscape(3, 12, snr_db=10, seed=4)
    np.testing.assert_array_equal(samples, soundscape(3, 12, snr_db=10, seed=4)[0])
    inside = np.zeros(len(samples), bool)
    for start_s, end_s in truth[["start_s", "end_s"]].to_numpy():
        inside[round(start_s * RATE) : round(end_s * RATE)] = True
    assert 10 * np.log10(samples[inside].var() / samples[~inside].var() - 1) == pytest.approx(10, abs=1.5)
