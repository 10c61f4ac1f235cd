import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from reference import plain
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from geome import GeomeError, knnd
from geome.methods import svm_solver
from geome.methods.svm import class_signs


def problem(seed, genes, metric):
    random = np.random.default_rng(seed)
    codes = (np.arange(25) < random.integers(1, 13)).astype(int)
    x = random.normal(size=(25, genes)) + 0.5 * codes[:, None]
    x[-1] = x[0]  # one sample under both labels
    return pairwise_kernels(x, metric=metric) / genes, codes


@example(326, 1, "linear", True)
@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from(["linear", "rbf"]), st.booleans())
def test_agrees_with_scikit_learn(seed, genes, metric, balanced):
    kernel, codes = problem(seed, genes, metric)
    costs = [10, 0.001, 0.3, 1]
    fit = svm_solver.fit_svms(
        kernel[None], class_signs(codes, 2), costs, balanced=balanced, tol=1e-7
    )
    for k, cost in enumerate(costs):
        weighting = "balanced" if balanced else None
        svc = SVC(kernel="precomputed", C=cost, tol=1e-7, class_weight=weighting).fit(kernel, codes)
        ours = kernel @ fit.weights[0, k, 0]
        np.testing.assert_allclose(ours, svc.decision_function(kernel) - svc.intercept_, atol=1e-3)
        signs, weights = 2 * codes - 1, svc.class_weight_[codes]
        losses = [
            weights @ np.maximum(1 - signs * (ours + bias), 0)
            for bias in (fit.biases[0, k, 0], svc.intercept_[0])
        ]
        assert losses[0] == pytest.approx(losses[1], abs=1e-2)
        # With every weight at a bound, a whole range of biases has that least loss.
        shares = np.abs(svc.dual_coef_[0]) / cost / weights[svc.support_]
        if (np.minimum(shares, 1 - shares) > 1e-6).any():
            assert fit.biases[0, k, 0] == pytest.approx(svc.intercept_[0], abs=1e-3)


def test_a_class_that_training_lacks_is_never_called():
    kernel, codes = problem(0, 5, "rbf")
    fit = svm_solver.fit_svms(kernel[None], class_signs(codes, 3), [1])
    assert not fit.weights[0, 0, 2].any()
    assert fit.biases[0, 0, 2] == -1


def test_pausing_after_every_few_steps_changes_nothing(monkeypatch):
    kernel, codes = problem(0, 5, "rbf")
    arguments = np.array([kernel, 2 * kernel]), class_signs(codes, 2), [0.1, 1, 10]
    whole, placed = svm_solver.fit_svms(*arguments), svm_solver.place(kernel, 1 - kernel[:3])
    monkeypatch.setattr(svm_solver, "_WORK_A_CALL", 500)
    np.testing.assert_array_equal(svm_solver.fit_svms(*arguments).weights, whole.weights)
    np.testing.assert_array_equal(svm_solver.place(kernel, 1 - kernel[:3]), placed)
    monkeypatch.setattr(svm_solver, "_MOST_CALLS", 1)
    with pytest.raises(GeomeError, match="did not converge"):
        svm_solver.fit_svms(*arguments)


@pytest.mark.parametrize("g", [1 / 32, 1, 32])
def test_placement_agrees_with_the_plain_way(g):
    bounds = plain.me_bounds(knnd(np.random.default_rng(0).normal(size=(16, 20)), 0.05), g)
    kernel, new = plain.me_kernel(bounds[:12, :12]), bounds[12:, :12]
    expected = [plain.place(kernel, row) for row in new]
    np.testing.assert_allclose(svm_solver.place(kernel, new), expected, atol=1e-4)
