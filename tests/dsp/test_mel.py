import numpy as np
import pytest
import scipy.fft
import scipy.signal
from librosa.filters import mel

from dunnock.dsp.deltas import deltas
from dunnock.dsp.mel import cepstra, mel_bank


@pytest.mark.parametrize("rate", [32000, 44100, 48000])
def test_bank_is_librosas_htk_bank(rate):
    expected = mel(sr=rate, n_fft=512, n_mels=32, fmin=200, fmax=15000, htk=True, norm=None)
    np.testing.assert_allclose(mel_bank(rate, 512, 32, 200, 15000), expected, atol=1e-6)


def test_cepstra_are_the_cosine_transform_of_log_energy_at_any_gain():
    bands = np.random.default_rng(0).lognormal(sigma=2, size=(9, 32)).astype(np.float32)
    for gain in 1e-20, 1, 1e20:
        expected = scipy.fft.dct(np.log(bands))[:, 1:13] / 2
        np.testing.assert_allclose(cepstra(bands * np.float32(gain), 12), expected, atol=1e-3)
    assert not cepstra(0 * bands, 12).any()


def test_deltas_are_regression_slopes_that_stay_inside_their_segment():
    values = np.random.default_rng(0).standard_normal((31, 3)).astype(np.float32)
    parts = np.split(values, [20, 21])
    expected = [scipy.signal.savgol_filter(part, 5, 1, deriv=1, axis=0, mode="nearest") for part in parts]
    np.testing.assert_allclose(deltas(values, np.array([0, 20, 20, 21, 31]), 2), np.vstack(expected), atol=1e-6)
