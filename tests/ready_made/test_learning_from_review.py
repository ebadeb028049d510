import numpy as np
import pytest
from made_birds import put, song
from survey.reviewing import decide

import dunnock
from dunnock import backbones
from dunnock.review.learning.active_learning import active_learning_queue, rescored
from dunnock.review.learning.run import learn
from dunnock.training.extraction import invented

LOW, HIGH = "Avis gravis_Low Whistler", "Avis acuta_High Whistler"
CRICKET = "Insectum perenne_Steady Cricket"


def test_a_ready_made_model_unlearns_what_was_rejected_and_keeps_its_other_species(stand_in, tmp_path, monkeypatch):
    monkeypatch.setattr(invented, "FRESH_SCENES", 10)
    files = [put(tmp_path / "audio" / f"{bird}.wav", song(bird)) for bird in ("low", "high")]
    survey = dunnock.analyze("birdnet-3", files, tmp_path / "survey", workers=1)
    table = survey.detections().rename(columns={"probability": "score"})
    queue = active_learning_queue(survey, table)
    assert set(queue["label"]) == set(table["label"]) == {LOW, HIGH}
    assert dunnock.search(files[0], survey)["low_hz"].notna().tolist() == [True]

    def teach(proposed, label):
        decide(survey.folder, queue[(queue["label"] == proposed) & (queue["row"] >= 0)], label)
        return learn(survey)

    for path in (teach(LOW, "noise"), teach(HIGH, None)):
        model = dunnock.load_model(path)
        assert model.keeps_species and set(model.analyze(files)["label"]) == {HIGH}
        assert np.array_equal(rescored(survey, table, path) > 0.25, table["label"] == HIGH)


@pytest.mark.parametrize("label", ["noise", "frog"])
def test_refuting_one_species_leaves_the_other_of_its_window_as_it_was(stand_in, tmp_path, monkeypatch, label):
    monkeypatch.setattr(invented, "FRESH_SCENES", 10)
    file = put(tmp_path / "audio" / "both.wav", song("low") + np.roll(song("high"), 3600))
    survey = dunnock.analyze("birdnet-3", file, tmp_path / "survey", workers=1)
    before = survey.detections()
    decide(survey.folder, before[before["label"] == LOW], label)
    for model in (dunnock.load_model(learn(survey)), dunnock.train(survey.folder, set={"recipe.distant_copies": 0})):
        best = model.analyze(file).groupby("label")["probability"].max()
        assert LOW not in best
        assert best[HIGH] == pytest.approx(before["probability"][before["label"] == HIGH].max(), abs=1e-3)


def test_accepting_a_window_does_not_give_its_species_the_boxes_of_another(stand_in, tmp_path, monkeypatch):
    monkeypatch.setattr(invented, "FRESH_SCENES", 10)
    rate = 32000
    low = song("low", rate=rate)
    cricket = 0.05 * np.sin(2 * np.pi * 13000 * np.arange(len(low)) / rate)
    files = put(tmp_path / "audio/both.wav", low + cricket, rate), put(tmp_path / "audio/high.wav", song("high"))
    survey = dunnock.analyze("birdnet-3", files, tmp_path / "survey", workers=1)
    before = survey.detections()
    assert before["low_hz"][before["label"] == CRICKET].isna().tolist() == [True]
    decide(survey.folder, before[before["label"].isin([CRICKET, HIGH])])
    assert dunnock.train(survey.folder).listed_classes == (HIGH,)
    assert dunnock.load_model(learn(survey)).analyze(files)["label"].tolist() == before["label"].tolist()


def test_a_reviewer_without_birdnet_is_offered_the_detections(stand_in, tmp_path, monkeypatch, caplog):
    files = [put(tmp_path / "audio" / f"{bird}.wav", song(bird)) for bird in ("low", "high")]
    survey = dunnock.analyze("birdnet-3", files, tmp_path / "survey", workers=1)
    table = survey.detections().rename(columns={"probability": "score"})
    monkeypatch.setenv("DUNNOCK_BIRDNET_WEIGHTS", str(tmp_path / "audio"))
    backbones._instance.cache_clear()
    assert sorted(active_learning_queue(survey, table)["row"]) == list(range(len(table)))
    assert "DUNNOCK_BIRDNET_WEIGHTS" in caplog.text
    decide(survey.folder, survey.detections())
    assert dunnock.report(survey.folder).is_file()
