from dataclasses import replace

import numpy as np
import pytest
from made_birds import RATE, song, write_birds
from scipy.spatial.distance import cdist, pdist
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC

import dunnock
from dunnock.classify.dag_svm import DagSvm
from dunnock.classify.likeness import class_distances, likeness_tree
from dunnock.classify.scorers.dag_svm import branch_sides
from dunnock.errors import UsageError


def two_families(seed=0):
    """Classes 0 and 2 are alike, and less so 1 and 3."""
    targets = np.arange(160) % 4
    centres = np.array([[0, 0], [9, 9], [0, 2], [9, 13]])
    return centres[targets] + np.random.default_rng(seed).standard_normal((160, 2)), targets


def test_distances_are_the_root_of_the_energy_distance():
    values, targets = two_families()
    first, second = (scale(values)[targets == target] / 2**0.5 for target in (0, 3))
    energy = 2 * cdist(first, second).mean() - pdist(first).mean() - pdist(second).mean()
    assert class_distances(values, targets)[0, 3] == pytest.approx(energy**0.5)


def test_the_most_alike_join_first():
    branches, distances = likeness_tree(*two_families())
    assert branch_sides(branches) == [([0], [2]), ([1], [3]), ([0, 2], [1, 3])] and (np.diff(distances) > 0).all()


def test_the_hierarchy_decides_from_the_root_as_libsvm_would():
    (values, targets), tests = two_families(), two_families(1)[0]
    model = DagSvm(hierarchy=True).fit(values, targets)
    goes_second = []
    for (first, second), (cost, width) in zip(branch_sides(model.branches_), model.settings_, strict=True):
        own = np.isin(targets, first + second)
        peer = make_pipeline(StandardScaler(), SVC(C=cost, gamma=0.25 / width**2))
        goes_second.append(peer.fit(values[own], np.isin(targets[own], second)).predict(tests))
    expected = np.where(goes_second[2], np.where(goes_second[1], 3, 1), np.where(goes_second[0], 2, 0))
    np.testing.assert_array_equal(model.predict(tests), expected)
    assert ((model.class_scores(tests) > 0).sum(axis=1) == 1).all()
    order = np.random.default_rng(0).permutation(len(values))
    shuffled = DagSvm(hierarchy=True).fit(values[order], targets[order])
    np.testing.assert_array_equal(shuffled.class_scores(tests), model.class_scores(tests))
    for broken in ([[0, 2], [1, 3]], [[0, 2], [1, 2], [4, 5]], [[0, 5], [1, 3], [2, 4]]):
        with pytest.raises(UsageError, match="do not fit"):
            replace(model.scorer_, branches=np.array(broken))


def test_a_model_that_decides_along_the_hierarchy_is_saved_whole(tmp_path):
    model = dunnock.train(write_birds(tmp_path), recipe="svm-mfcc", set={"classifier.hierarchy": True})
    model.save(tmp_path / "model")
    loaded = dunnock.load_model(tmp_path / "model")
    assert loaded.scorer.branches.tolist() == [[0, 1]]
    assert loaded.identify(song("low"), rate=RATE)["label"].item() == "low"
