import numpy as np
from made_birds import put, song
from survey.reviewing import decide

import dunnock
from dunnock.training.listening import invented


def test_an_accepted_window_does_not_give_its_species_the_boxes_of_another(stand_in, tmp_path, monkeypatch):
    monkeypatch.setattr(invented, "FRESH_SCENES", 10)
    rate = 32000
    low = song("low", rate=rate)
    cricket = 0.05 * np.sin(2 * np.pi * 13000 * np.arange(len(low)) / rate)
    files = put(tmp_path / "audio/both.wav", low + cricket, rate), put(tmp_path / "audio/high.wav", song("high"))
    survey = dunnock.analyze("birdnet-3", files, tmp_path / "survey", workers=1)
    before = survey.detections()
    decide(survey.folder, before[~before["label"].str.endswith("Low Whistler")])
    assert dunnock.train(survey.folder).listed_classes == ("Avis acuta_High Whistler",)
