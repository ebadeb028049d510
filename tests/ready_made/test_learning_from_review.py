import numpy as np
import pytest
from made_birds import put, song

import dunnock
from dunnock.arrays import BOX_COLUMNS
from dunnock.labels.decisions import add_decisions
from dunnock.survey.learning.run import learn
from dunnock.survey.learning.teaching import rescored, teaching_queue
from dunnock.training.listening import invented

LOW, HIGH = "Avis gravis_Low Whistler", "Avis acuta_High Whistler"


def test_a_ready_made_model_unlearns_what_was_rejected_and_keeps_its_other_species(stand_in, tmp_path, monkeypatch):
    monkeypatch.setattr(invented, "FRESH_SCENES", 10)
    files = [put(tmp_path / "audio" / f"{bird}.wav", song(bird)) for bird in ("low", "high")]
    survey = dunnock.analyze("birdnet-3", files, tmp_path / "survey", workers=1)
    table = survey.detections().rename(columns={"probability": "score"})
    queue = teaching_queue(survey, table)
    assert set(queue["label"]) == set(table["label"]) == {LOW, HIGH}
    assert dunnock.search(files[0], survey)["low_hz"].notna().tolist() == [True]

    def decide(proposed, verdict, label):
        rows = queue[(queue["label"] == proposed) & (queue["row"] >= 0)]
        seen = {f"seen_{name}": rows[name] for name in BOX_COLUMNS}
        add_decisions(survey.folder, rows.assign(verdict=verdict, proposed=proposed, label=label, **seen))
        return learn(survey)

    for path in (decide(LOW, "rejected", "noise"), decide(HIGH, "accepted", HIGH)):
        model = dunnock.load_model(path)
        assert model.keeps_species and set(model.analyze(files)["label"]) == {HIGH}
        assert np.array_equal(rescored(survey, table, path) > 0.25, table["label"] == HIGH)


@pytest.mark.parametrize(("verdict", "label"), [("rejected", "noise"), ("relabelled", "frog")])
def test_refuting_one_species_leaves_the_other_of_its_window_as_it_was(stand_in, tmp_path, monkeypatch, verdict, label):
    monkeypatch.setattr(invented, "FRESH_SCENES", 10)
    file = put(tmp_path / "audio" / "both.wav", song("low") + np.roll(song("high"), 3600))
    survey = dunnock.analyze("birdnet-3", file, tmp_path / "survey", workers=1)
    before = survey.detections()
    rows = before[before["label"] == LOW]
    seen = {f"seen_{name}": rows[name] for name in BOX_COLUMNS}
    add_decisions(survey.folder, rows.assign(verdict=verdict, proposed=LOW, label=label, **seen))
    for model in (dunnock.load_model(learn(survey)), dunnock.train(survey.folder, set={"recipe.distant_copies": 0})):
        best = model.analyze(file).groupby("label")["probability"].max()
        assert LOW not in best
        assert best[HIGH] == pytest.approx(before["probability"][before["label"] == HIGH].max(), abs=1e-3)
