from pathlib import Path

import made_birds
import numpy as np

import dunnock
from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.clip import Clip
from dunnock.training.retraining import retrain
from dunnock.training.syllables import CLEAN, REVIEWED, Syllables

STORED = Path(__file__).parents[1] / "stored" / "models"


def test_a_species_model_of_format_3_learns_and_can_still_score_its_kept_descriptions():
    old, song = dunnock.load_model(STORED / "v3-species.dunnock"), made_birds.song("low")
    heard = old.hear(Clip(song.astype(np.float32), made_birds.RATE))
    names = dict.fromkeys(("file", "group", "example", "sound"), "reviewed")
    reviewed = Syllables.of(heard.boxes, heard.described, label="low", source=REVIEWED, copy=CLEAN, **names)
    new = retrain(old, reviewed, reviewed.table[["sound", *BOX_COLUMNS]], list)
    assert new.hearing == old.hearing
    for name in ("low", "high"):
        assert set(new.analyze(made_birds.song(name), rate=made_birds.RATE)["label"]) == {name}
