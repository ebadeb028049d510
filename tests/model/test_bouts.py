import numpy as np
import pandas as pd

from dunnock.model.joining import joining_for


def syllables(*rows):
    return pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label"])


SUNG = syllables(
    ("z.wav", 0.0, 0.1, "a"),
    ("z.wav", 0.2, 0.3, "intro note"),
    ("z.wav", 0.35, 0.4, "unknown"),
    ("z.wav", 0.5, 0.7, "a"),
    ("z.wav", 0.9, 1.0, "b"),
    ("z.wav", 1.1, 1.2, "noise"),
    ("z.wav", 1.3, 1.4, "c"),
    ("a.wav", 1.5, 1.6, "c"),
)


def test_a_bout_runs_across_types_and_other_sounds_neither_join_nor_part_it():
    assert joining_for("syllables", 0.2).join(SUNG).to_numpy().tolist() == [
        ["z.wav", 0.0, 1.0, "bout", 4, "a intro_note a b"],
        ["z.wav", 0.35, 0.4, "unknown", 1, "unknown"],
        ["z.wav", 1.1, 1.2, "noise", 1, "noise"],
        ["z.wav", 1.3, 1.4, "bout", 1, "c"],
        ["a.wav", 1.5, 1.6, "bout", 1, "c"],
    ]
    assert "sequence" not in joining_for("species").join(SUNG)
    assert list(joining_for("syllables").join(SUNG[:0])) == [*SUNG, "syllables", "sequence"]


def test_each_channel_has_its_own_bouts():
    duet = SUNG[:2].assign(channel=[1, 2])
    assert list(joining_for("syllables").join(duet)["sequence"]) == ["a", "intro_note"]


def test_rows_in_any_order_give_the_bouts_of_a_plain_loop():
    rng = np.random.default_rng(0)
    starts_s = np.cumsum(rng.choice([0.15, 2.0], 200, p=[0.8, 0.2]))
    table = syllables(*(("z.wav", start, start + 0.1, rng.choice(list("abc"))) for start in starts_s))
    pauses_s = np.diff(starts_s, append=np.inf) - 0.1
    text = "".join(label + (" " if pause <= 1 else "|") for label, pause in zip(table["label"], pauses_s, strict=True))
    shuffled = table.sample(frac=1, random_state=0).astype({"label": "category"}).set_axis([0] * 200)
    assert list(joining_for("syllables").join(shuffled)["sequence"]) == text.split("|")[:-1]
