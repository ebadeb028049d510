import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from dunnock.detect.tonal import TonalDetector
from dunnock.errors import LabelError
from dunnock.evaluation.tables.tonal import frame_roc, rejection_by_local_snr, tonal_share
from dunnock.evaluation.trials import Conditions
from dunnock.store.examples import gather_examples
from dunnock.training.extraction.noise import noise_conditions

RATE = 32_000


@pytest.fixture
def labels(tmp_path):
    """Four whistles and four hisses, 0.4 s each."""
    t = np.arange(4 * RATE) / RATE
    hiss = np.random.default_rng(0).standard_normal(len(t))
    samples = np.where(t % 1 < 0.5, np.sin(2 * np.pi * 4100 * t), hiss) * (t % 0.5 < 0.4) + 1e-3 * hiss
    wavfile.write(tmp_path / "a.wav", RATE, (0.1 * samples).astype(np.float32))
    starts = np.arange(8) / 2
    return pd.DataFrame(
        {"file": str(tmp_path / "a.wav"), "start_s": starts, "end_s": starts + 0.4, "label": ["whistle", "hiss"] * 4}
    )


def in_white_noise(*snr_db):
    return Conditions(noise_conditions("white", snr_db, "test"))


def test_share_of_tonal_frames(labels):
    table = tonal_share(gather_examples(labels), TonalDetector(), Conditions()).set_index("label")
    np.testing.assert_allclose(table["tonal_share"][["whistle", "hiss"]], [1, 0.014], atol=0.02)
    np.testing.assert_allclose(table["frames"], 1.6 * RATE / 23, rtol=0.01)


def test_a_whole_file_label_covers_the_sound_and_not_the_gaps(labels):
    table = tonal_share(gather_examples(labels[["file", "label"]].head(1)), TonalDetector(), Conditions())
    assert table["tonal_share"].item() == pytest.approx(0.5, abs=0.04)


def test_roc_rises_with_threshold_and_falls_to_chance_in_loud_noise(labels):
    table = frame_roc(gather_examples(labels[::2]), in_white_noise(0, -40)).query("frame == 64")
    curves = table.pivot(index="threshold", columns="snr_db", values="detected")
    chance = table.groupby("threshold")["false_acceptance"].first()
    assert (curves.diff().dropna() >= 0).all(axis=None)
    assert chance[0.26] < 0.04 < 0.97 < curves.loc[0.26, [0, np.inf]].min()
    np.testing.assert_allclose(curves[-40], chance, atol=0.1)


def test_rejection_falls_with_local_snr(labels):
    table = rejection_by_local_snr(gather_examples(labels[::2]), TonalDetector(), in_white_noise(-20, 10))
    table = table.set_index("local_snr_db")
    assert table["rejected"][-10] > 0.9
    assert table["rejected"][25] < 0.05


def test_labels_without_a_bird_are_refused(labels):
    with pytest.raises(LabelError, match="no syllable"):
        tonal_share(gather_examples(labels).assign(label="noise"), TonalDetector(), Conditions())
