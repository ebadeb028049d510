import copy
import dataclasses
import io
import json
import math
import os
import pickle
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from made_birds import RATE, song, trained, write_birds

import dunnock
from dunnock.audio.clip import Clip
from dunnock.errors import ModelError, UsageError
from dunnock.model import file as model_file
from dunnock.model.overview import class_table, overview
from dunnock.training.recipes import RECIPES

OWN_RECIPES = [name for name in RECIPES if not name.startswith("birdnet")]
# Between them these hold every kind of stage.
DISTINCT_RECIPES = [name for name in OWN_RECIPES if not name.startswith("svm-") or name == "svm-mixture"]
ODD_VALUES = [None, True, -1, 0, 2.5, 1e-9, 10**9, 1e300, math.nan, math.inf, "", "x", [], [1], {}, {"notes": {}}]
ODD_ARRAYS = [
    lambda array: array[:-1],
    lambda array: array[..., :-1],
    lambda array: array[:0],
    lambda array: array[None],
    lambda array: array.T,
    lambda array: array.ravel()[0],
    lambda array: -array,
    lambda array: array * 0,
    lambda array: array * np.nan,
    lambda array: array * 1e200,
    *(lambda array, kind=kind: array.astype(kind) for kind in ("?", "i1", "f2", "c8", "U4", ">f8", "m8[s]")),
]


@pytest.fixture
def made(tmp_path_factory):
    return lambda recipe="svm-mfcc": trained(recipe, tmp_path_factory.getbasetemp())


def unpack(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("model.json")), members


def pack(path, header, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in {"model.json": json.dumps(header), **members}.items():
            archive.writestr(name, content)
    return path


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def places(node, above=()):
    """The keys that lead to each value in a JSON tree."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield (*above, key)
        yield from places(value, (*above, key))


def changed(header, place, value):
    node = header = copy.deepcopy(header)
    for key in place[:-1]:
        node = node[key]
    node[place[-1]] = value
    return header


def is_refused(path):
    """A damaged file is refused by name, or else it is still a model that works."""
    try:
        model = dunnock.load_model(path)
    except ModelError as error:
        assert str(path) in str(error)
        return True
    overview(model), class_table(model)
    scored = model.score_chunk(Clip(song("low")[: RATE // 2], RATE))
    chances = np.vstack([scored.probabilities, model.recording_probabilities([scored])])
    assert np.isfinite(scored.boxes).all() and ((chances >= 0) & (chances <= 1)).all()
    return False


@pytest.mark.parametrize("recipe", OWN_RECIPES)
def test_a_reloaded_model_gives_the_same_scores_and_the_same_file(made, recipe, tmp_path):
    model, path = made(recipe)
    loaded = dunnock.load_model(path)
    samples = np.r_[song("low"), song("high")]
    before, after = (each.score_chunk(Clip(samples, RATE)) for each in (model, loaded))
    assert len(before[0]) >= 12
    np.testing.assert_equal(after, before)
    tables = [each.analyze(samples, rate=RATE, threshold=0) for each in (model, loaded)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("recipe", DISTINCT_RECIPES)
def test_the_same_data_and_seed_give_the_same_bytes_from_any_folder(made, recipe, tmp_path):
    dunnock.train(write_birds(tmp_path), recipe=recipe).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == made(recipe)[1].read_bytes()


def test_a_failed_save_leaves_the_old_model_and_nothing_else(made, tmp_path, monkeypatch):
    path = tmp_path / "birds.dunnock"
    path.write_bytes(b"old")
    with pytest.raises(UsageError, match="already exists"):
        made()[0].save(path)

    def disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        made()[0].save(path, overwrite=True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_stage_of_the_users_own_is_not_saved(made, tmp_path):
    own = dataclasses.make_dataclass("OwnDetector", [])()
    with pytest.raises(ModelError, match="OwnDetector"):
        dataclasses.replace(made()[0], detector=own).save(tmp_path / "own")
    assert not list(tmp_path.iterdir())


def test_a_model_that_could_not_be_loaded_is_not_saved(made, tmp_path):
    with pytest.raises(ModelError, match="class_bands_hz"):
        dataclasses.replace(made()[0], class_bands_hz=np.full((2, 2), np.nan)).save(tmp_path / "nan")


@pytest.mark.parametrize("notes", [{}, {"counts": 1, "calibrated_on": []}, {"counts": {"low": [1]}}])
def test_damaged_notes_do_not_stop_info(made, notes):
    model = dataclasses.replace(made()[0], training=notes)
    assert "svm-mfcc" in overview(model)
    assert list(class_table(model)["label"]) == ["high", "low"]


def test_nothing_is_ever_unpickled(made, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    header, members = unpack(made()[1])
    assert all(np.load(io.BytesIO(content), allow_pickle=False).dtype.kind in "fiu" for content in members.values())
    pickled = members | {"class_bands_hz.npy": npy(np.array([MakesAFolder()]))}
    assert is_refused(pack(tmp_path / "inside", header, pickled))
    (tmp_path / "whole").write_bytes(pickle.dumps(MakesAFolder()))
    assert is_refused(tmp_path / "whole")
    assert not (tmp_path / "ran").exists()


def test_foreign_and_newer_files_are_refused_with_the_cause(made, tmp_path):
    header, members = unpack(made()[1])
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(made()[1].read_bytes()[:-100])
    np.savez(tmp_path / "arrays.npz", np.ones(3))
    for path, cause in {
        tmp_path / "absent": "No such file",
        tmp_path: "expected a model file",
        tmp_path / "empty": "not a Dunnock model",
        tmp_path / "cut": "damaged",
        tmp_path / "arrays.npz": "a zip file, but not a Dunnock model",
        pack(tmp_path / "keras", {"format": "layers-model"}, {}): "not a Dunnock model",
        pack(tmp_path / "next", {**header, "format_version": 99}, members): "newer Dunnock .* upgrade",
        pack(tmp_path / "stage", changed(header, ("model", "scorer", "stage"), "oak"), members): "'oak'.* upgrade",
    }.items():
        with pytest.raises(ModelError, match=cause) as refusal:
            dunnock.load_model(path)
        assert str(refusal.value).startswith(f"{path}: ")


def test_an_oversized_file_is_refused_without_unpacking_it(made, tmp_path, monkeypatch):
    header, members = unpack(made()[1])
    monkeypatch.setattr(model_file, "MAX_UNPACKED_BYTES", 8 << 20)
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 2)})
    often = changed(header, ("model", "classes"), [{"array": "a.npy"}] * 100)
    paths = {
        pack(tmp_path / "large", header, members | {"a.npy": bytes(9 << 20)}, zipfile.ZIP_DEFLATED): "limit is 8 MiB",
        pack(tmp_path / "claim", header, members | {"class_bands_hz.npy": claim.getvalue()}): "shorter than it claims",
        pack(tmp_path / "often", often, members | {"a.npy": npy(np.zeros(1 << 16))}): "damaged",
    }
    tracemalloc.start()
    try:
        for path, cause in paths.items():
            with pytest.raises(ModelError, match=cause):
                dunnock.load_model(path)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_changed_bytes_never_give_a_different_model(made, tmp_path):
    whole, rng, refused = made()[1].read_bytes(), np.random.default_rng(0), 0
    for trial in range(300):
        damaged = bytearray(whole)
        # The zip's directory, at the end, has no checksum.
        damaged[rng.integers(-700 if trial % 2 else -len(whole), 0)] ^= 1 << rng.integers(8)
        (tmp_path / "damaged").write_bytes(damaged)
        if is_refused(tmp_path / "damaged"):
            refused += 1
        else:
            assert (
                dunnock.load_model(tmp_path / "damaged").scorer.vectors.tobytes() == made()[0].scorer.vectors.tobytes()
            )
    assert refused > 150


@pytest.mark.parametrize("recipe", DISTINCT_RECIPES)
def test_odd_fields_give_a_model_error_or_a_working_model(made, recipe, tmp_path):
    header, members = unpack(made(recipe)[1])
    cases = [(place, value) for place in places(header) for value in ODD_VALUES]
    chosen = np.random.default_rng(0).permutation(len(cases))[:120]
    assert sum(is_refused(pack(tmp_path / "odd", changed(header, *cases[at]), members)) for at in chosen) > 40


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("recipe", DISTINCT_RECIPES)
def test_odd_arrays_give_a_model_error_or_a_working_model(made, recipe, tmp_path):
    header, members = unpack(made(recipe)[1])
    cases, refused = [(name, change) for name in members for change in ODD_ARRAYS], 0
    for at in np.random.default_rng(0).permutation(len(cases))[:50]:
        name, change = cases[at]
        with np.errstate(all="ignore"):
            content = npy(change(np.load(io.BytesIO(members[name]))))
        refused += is_refused(pack(tmp_path / "odd", header, members | {name: content}))
    assert refused > 25


def test_numpy_numbers_as_settings_are_saved(tmp_path):
    settings = {"costs": np.logspace(0, 1, 2), "widths": range(1, 3), "folds": np.int64(2), "seed": np.uint8(3)}
    dunnock.train(write_birds(tmp_path), recipe="svm-mfcc", snr_db=np.float32(10), **settings).save(tmp_path / "m")
    notes = dunnock.load_model(tmp_path / "m").training
    assert [notes["classifier"][name] for name in ("costs", "widths", "folds")] == [[1, 10], [1, 2], 2]
    assert (notes["seed"], notes["noise_snr_db"]) == (3, [10])


def test_a_model_too_large_for_the_memory_is_not_called_damaged(made, monkeypatch):
    def exhausted(content):
        raise MemoryError

    path = made()[1]
    monkeypatch.setattr(model_file, "_read_array", exhausted)
    with pytest.raises(ModelError, match="not enough free memory"):
        dunnock.load_model(path)
