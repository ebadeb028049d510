"""BirdNET 2.4 itself, against its whole network under LiteRT."""

import numpy as np
import pytest
from dunnock.describe.birdnet import files, networks
from made_birds import song

import dunnock
from dunnock.audio.clip import Clip
from dunnock.describe.backbone.embedding import EmbeddingDescription
from dunnock.errors import UsageError

RATE = 48000


def whole_network(weights, samples):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        str(weights), num_threads=1, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, samples[None])
    interpreter.invoke()
    return interpreter.get_tensor(545)[0], interpreter.get_tensor(546)[0]


def test_embeddings_and_scores_are_birdnets_own(weights):
    samples = np.resize(song("high", rate=RATE), 3 * RATE)
    embedding, logits = whole_network(weights, samples)
    box = np.array([[1.4, 1.5, 5500, 6500]])
    assert EmbeddingDescription().describe(Clip(samples, RATE), box).values[0] == pytest.approx(
        embedding / np.linalg.norm(embedding), abs=1e-4
    )
    model = dunnock.load_model("birdnet")
    assert len(model.classes) == 6522 and "non-commercial" in model.training["notice"]
    rows = model.analyze(samples, rate=RATE, threshold=0).groupby("label")["probability"].max()
    theirs = logits[[model.classes.index(label) for label in rows.index]]
    assert np.log(rows / (1 - rows)).to_numpy() == pytest.approx(theirs, abs=0.2)  # Rounding to bytes costs this.
    assert model.classes[logits.argmax()] in rows.index


def test_the_range_model_knows_where_and_when(weights):
    model = dunnock.load_model("birdnet")
    may, january = (set(model.limited(lat=52.2, lon=0.1, week=week).possible_classes) for week in (19, 2))
    assert "Prunella modularis_Dunnock" in may & january
    assert "Apus apus_Common Swift" in may - january
    assert "Cardinalis cardinalis_Northern Cardinal" not in may


def test_another_file_is_not_taken_for_the_weights(weights, tmp_path):
    (tmp_path / "other.tflite").write_bytes(b"not a network")
    for other in (tmp_path / "other.tflite", files.range_model("2.4").path):
        with pytest.raises(UsageError, match=r"not BirdNET 2\.4"):
            networks._Version2(other)


def test_the_makers_package_takes_the_stand_in_for_version_3(stand_in, monkeypatch):
    monkeypatch.undo()
    birdnet = pytest.importorskip("birdnet")
    (stand_in / "labels.txt").write_text("a_A\nb_B\nc_C")
    loaded = birdnet.load_custom(
        "acoustic", "3.0", "onnx", stand_in / "acoustic.onnx", stand_in / "labels.txt", check_validity=False
    )
    backend = loaded.backend_type(loaded.model_path, "CPU", False, **loaded.backend_kwargs)
    backend.load()
    ours = networks._Version3(loaded.model_path)
    window = np.resize(song("low", rate=loaded.get_sample_rate()), loaded.get_segment_size_samples())
    assert (ours.rate, ours.embedding_size) == (loaded.get_sample_rate(), backend.encode(window[None]).shape[1])
    scores = 1 / (1 + np.exp(-ours.logits(ours.hear(window)[None], np.arange(3))))
    assert scores == pytest.approx(backend.predict(window[None]), abs=1e-4)
