import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from dunnock.classify.svm.smo import padded, solve_path

COSTS = np.array([0.01, 0.3, 1, 10, 1000])


@pytest.mark.parametrize("seed", range(12))
def test_every_cost_on_the_path_agrees_with_libsvm(seed):
    random = np.random.default_rng(seed)
    rows = [2, 3, 16, 17, 150, 300][seed % 6]
    signs = np.r_[1, -1, random.choice([-1, 1], rows - 2, p=[0.7, 0.3])]
    values = random.standard_normal((rows, 6)) + random.random() * signs[:, None]
    if seed > 6:
        values[1] = values[0]  # The same sound under both labels.
    kernel = rbf_kernel(values, gamma=random.choice([0.05, 0.3, 3]))
    betas, biases = solve_path(
        np.pad(kernel, ((0, 0), (0, padded(rows) - rows))), signs, COSTS, tolerance=1e-4, steps=10**6
    )
    for cost, beta, bias in zip(COSTS, betas, biases, strict=True):
        expected = SVC(C=cost, kernel="precomputed", tol=1e-5).fit(kernel, signs).decision_function(kernel)
        np.testing.assert_allclose(kernel @ beta + bias, expected, atol=3e-3)
        assert abs(beta.sum()) < 1e-9 * cost and (beta * signs >= 0).all() and (beta * signs <= cost).all()


def test_a_kernel_of_the_wrong_shape_never_reaches_the_loop():
    with pytest.raises(ValueError, match="shape"):
        solve_path(np.eye(3), np.array([1, -1, 1]), COSTS, tolerance=1e-3, steps=9)
