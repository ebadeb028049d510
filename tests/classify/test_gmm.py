import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import check_estimator

from dunnock.classify.gmm import GmmClassifier
from dunnock.classify.scorers.gmm import GmmScorer
from dunnock.errors import UsageError


def test_is_a_scikit_learn_estimator():
    check_estimator(GmmClassifier(), on_skip=None)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scores_are_log_likelihoods(dtype):
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(40), 9)
    weights[0, 1:] = 0
    means, variances = 1000 + rng.normal(size=(9, 40, 5)), rng.uniform(0.05, 2, (9, 40, 5))
    values = (1000 + rng.normal(size=(700, 5)) * rng.choice([1, 30], (700, 1))).astype(dtype)
    expected = logsumexp(norm.logpdf(values[:, None, None], means, variances**0.5).sum(axis=3), b=weights, axis=2)
    np.testing.assert_allclose(GmmScorer(weights, means, variances).scores(values), expected, rtol=1e-4, atol=1e-4)


def test_fits_as_well_as_scikit_learn():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(6, 4)) * 4
    values = centres[rng.integers(6, size=4000)] + rng.normal(size=(4000, 4)) * [1, 0.5, 2, 1]
    ours = GmmClassifier(8, outlier_share=0).fit(values, np.arange(4000) % 2).class_scores(values[1::2])[:, 0]
    theirs = GaussianMixture(8, covariance_type="diag", random_state=0).fit(values[::2]).score(values[1::2])
    assert ours.mean() > theirs - 0.05


def test_a_small_constant_class_gets_one_component_with_the_floor_as_its_variance():
    values = np.vstack([np.random.default_rng(0).normal(size=(2000, 2)), np.full((5, 2), 3.0)])
    classifier = GmmClassifier(variance_floor=1e-3, outlier_share=0).fit(values, [0] * 2000 + [1] * 5)
    assert list((classifier.scorer_.weights > 0).sum(axis=1)) == [32, 1]
    np.testing.assert_allclose(classifier.scorer_.variances[1, 0], 1e-3 * values.var(axis=0))
    assert list(classifier.predict([[3.0, 3.0], [0.0, 0.0]])) == [1, 0]


def test_one_stray_frame_does_not_outvote_a_syllable():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(0, 0.05, 500), rng.normal(3, 1, 500)][:, None]
    scores = GmmClassifier(1).fit(values, np.arange(1000) // 500).class_scores([[0.0]] * 10 + [[6.0]])
    assert scores.sum(axis=0).argmax() == 0


@pytest.mark.parametrize(
    "damage", [{"weights": np.zeros((2, 3))}, {"variances": np.zeros((2, 3, 4))}, {"means": np.zeros((2, 3))}]
)
def test_damaged_mixtures_are_refused(damage):
    sound = {"weights": np.ones((2, 3)) / 3, "means": np.zeros((2, 3, 4)), "variances": np.ones((2, 3, 4))}
    with pytest.raises(UsageError):
        GmmScorer(**sound | damage)
