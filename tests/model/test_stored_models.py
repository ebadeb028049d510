"""Models saved by released versions must keep their answers. Never regenerate these files; add new ones."""

from pathlib import Path

import made_birds
import numpy as np
import pandas as pd
import pytest

import dunnock

STORED = Path(__file__).parents[1] / "stored" / "models"


@pytest.mark.parametrize("path", sorted(STORED.glob("*.dunnock")), ids=lambda path: path.stem)
def test_a_stored_model_gives_the_answers_that_it_gave(path):
    samples = np.r_[made_birds.song("low"), made_birds.song("high")]
    found = dunnock.load_model(path).analyze(samples, rate=made_birds.RATE, threshold=0)
    expected = pd.read_csv(path.with_suffix(".csv"))
    assert found["label"].tolist() == expected["label"].tolist()
    np.testing.assert_allclose(found[["start_s", "end_s"]], expected[["start_s", "end_s"]], atol=0.003)
    np.testing.assert_allclose(found["probability"], expected["probability"], atol=0.02)
