import numpy as np
import pandas as pd
import pytest

from dunnock.describe.encoder import EncoderDescription
from dunnock.synth.outdoors import under_noise
from dunnock.synth.voice import RATE
from dunnock.training.fitting import sounds_like_a_class
from dunnock.training.rows import ByProminence, InTurns
from dunnock.training.syllables import BACKGROUND, CLEAN, DISTANT, INVENTED, LABELLED, REVIEWED, Syllables


def chosen(chooser, **columns):
    usual = {"label": "wren", "source": LABELLED, "copy": CLEAN, "example": "0", "file": "a", "prominence": 1.0}
    table = pd.DataFrame(usual | columns)
    syllables = Syllables(table, np.zeros((len(table), 876), np.float32), np.arange(len(table)))
    rows = chooser.choose(syllables, EncoderDescription(with_outline=True), seed=0).table
    return rows[rows["source"] != INVENTED]


def test_syllables_weigh_in_proportion_to_the_root_of_prominence():
    rows = chosen(ByProminence(per_class=10, class_weight=20), prominence=[36.0, 9.0, 1.0, 1e-4])
    assert rows["weight"].tolist() == [12, 6, 2]


def test_every_class_weighs_alike_close_and_distant_and_so_do_its_labels():
    rng = np.random.default_rng(0)
    example = rng.integers(10, size=900)
    rows = chosen(
        ByProminence(),
        label=np.where(example < 2, "rare", "common"),
        example=example,
        copy=rng.choice([CLEAN, DISTANT], 900),
        prominence=rng.exponential(size=900) * 10.0**example,
    )
    assert rows.groupby(["label", "copy"])["weight"].sum().tolist() == pytest.approx([40] * 4)
    assert rows.groupby("example")["weight"].sum().tolist() == pytest.approx([40] * 2 + [10] * 8, abs=1.5)


def test_recordings_take_turns_so_that_a_long_one_does_not_crowd_out_the_rest():
    rows = chosen(InTurns(per_class=9), file=["long"] * 50 + ["short"] * 3 + ["brief"])
    assert rows["file"].value_counts().to_dict() == {"long": 5, "short": 3, "brief": 1}


def test_a_background_sound_is_left_out_if_it_scores_as_a_class_that_it_may_be():
    table = pd.DataFrame(
        {"source": [LABELLED] + [BACKGROUND] * 4, "not_label": ["", "", "", "owl", "wren"], "weight": 1}
    )
    scores = np.array([[0.6, 0, 0.4], [0.7, 0, 0.3], [0.2, 0, 0.8], [0.7, 0, 0.3], [0.7, 0, 0.3]])
    named = sounds_like_a_class(table, scores, np.array([0, 2, 2, 2, 2]), ["owl", "wren"])
    assert named.tolist() == [False, True, False, False, True]


@pytest.mark.parametrize("snr_db", [10, 30])
def test_a_tone_is_set_at_its_level_over_white_noise(snr_db):
    tone = np.sin(2 * np.pi * 4000 * np.arange(4 * RATE) / RATE).astype(np.float32)
    noise = np.random.default_rng(0).standard_normal(len(tone), np.float32)
    amplitude = (under_noise(tone, noise, np.array([1, 1.2, 3000, 5000]), snr_db) - noise).max()
    # Under a Hann window of N points, a tone's bin has the power (aN/4)², and unit noise has 3N/8.
    assert 10 * np.log10((amplitude * 512 / 4) ** 2 / (3 * 512 / 8)) == pytest.approx(snr_db, abs=1)


def test_reviewed_songs_weigh_by_their_number_and_at_least_as_a_class():
    label = ["wren"] * 4 + ["owl"] * 80 + ["noise"] * 4
    rows = chosen(ByProminence(), label=label, source=REVIEWED, example=np.arange(88) // 4)
    assert rows.groupby("label")["weight"].sum().to_dict() == pytest.approx({"wren": 40, "owl": 20 * 8, "noise": 8})
    rows = chosen(ByProminence(reviewed_factor=3), label=label, source=REVIEWED, example=np.arange(88) // 4)
    assert rows.groupby("label")["weight"].sum().to_dict() == pytest.approx({"wren": 120, "owl": 480, "noise": 24})
