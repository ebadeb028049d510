import numpy as np
import pytest

from dunnock.describe.outline import outline

SPECTRUM, LENGTH, REPEATS, ENVELOPE = slice(0, 48), slice(48, 60), slice(60, 84), slice(84, 108)


def beeps(starts, band=40, frames=6):
    image = np.zeros((1200, 96), np.float32)
    for start in starts:
        image[start : start + frames, band] = 3
    return image, np.array([[600, 599 + frames, band - 2, band + 2]], np.float32)


@pytest.mark.parametrize("period", [30, 50, 120])
def test_the_first_strong_repeat_is_at_the_period(period):
    repeats = outline(*beeps(range(0, 1200, period)))[0, REPEATS]
    lags = np.geomspace(4, 280, 24)
    between = (lags > 10) & (lags < 1.5 * period)
    assert lags[between][repeats[between].argmax()] == pytest.approx(period, rel=0.15)


def test_pitch_and_length_each_have_their_place():
    row = outline(*beeps([600], band=30, frames=28))[0]
    assert 2 * row[SPECTRUM].argmax() == 30
    assert np.exp(np.linspace(1, 6, 12)[row[LENGTH].argmax()]) == pytest.approx(28, rel=0.25)


def test_the_envelope_tells_a_note_before_from_a_note_after_and_ignores_other_bands():
    (before,), (after,) = outline(*beeps([540, 600])), outline(*beeps([600, 660]))
    assert before[ENVELOPE][:6].any() and not after[ENVELOPE][:9].any()
    image, box = beeps([540, 600])
    np.testing.assert_array_equal(outline(image + beeps(range(0, 1200, 40), band=70)[0], box)[0], before)


def test_silence_and_no_boxes_give_finite_rows():
    assert np.isfinite(outline(*beeps([]))).all()
    assert outline(beeps([])[0], np.zeros((0, 4), np.float32)).shape == (0, 108)
