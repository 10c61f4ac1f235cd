from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import plain
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from geome import GeomeError
from geome.methods import kernels, svm
from geome.methods.kernels import KERNELS
from geome.methods.svm import C_GRID, NOISE_GRID, fold_decisions, parameter_grid

CODES = (np.arange(20) < 8).astype(int)


@pytest.fixture
def x():
    random = np.random.default_rng(0)
    values = random.normal(size=(20, 60))
    values[:, :10] += CODES[:, None]
    values[random.random(values.shape) < 0.1] = np.nan
    return values


def decide(x, codes=CODES, test=(3, 15), **settings):
    kernel = settings.setdefault("kernel", "me")
    grid = {"genes": [8, 30], "noises": [0.1], "costs": [0.01, 1, 10]}
    return fold_decisions(
        x, codes, test, **{"parameters": parameter_grid(kernel)} | grid | settings
    )


def by_definition(kernel, x, parameter):
    filled = np.nan_to_num(x)
    if kernel in {"linear", "polynomial"}:
        return (filled @ filled.T + 1) ** parameter
    distances = (
        plain.squared_distances(filled @ filled.T) if kernel == "rbf" else plain.knnd(x, 0.1)
    )
    s = np.exp(-distances / (parameter * plain.pair_mean(distances)))
    shift = min(0, np.linalg.eigvalsh(s)[0]) * np.eye(len(s))
    return {"rbf": s, "ekm": s.T @ s, "saigo": s - shift}[kernel]


def test_the_grids_are_the_papers():
    assert (parameter_grid("me"), NOISE_GRID) == (plain.G_GRID, plain.NOISE_GRID)
    assert pytest.approx(plain.C_GRID) == C_GRID


def test_me_agrees_with_the_plain_sweep(x):
    genes, noises = [1, 4, 5, 60], [0, 0.2]
    ours = decide(x, test=[3], genes=genes, noises=noises, costs=C_GRID)[..., 0, 0]
    expected = plain.sweep_fold(x, CODES == 1, 3, genes, noises)
    # A large C magnifies the tolerance of both kernels.
    np.testing.assert_allclose(ours[..., :4], expected[..., :4], atol=5e-3)
    np.testing.assert_allclose(ours, expected, atol=0.05, rtol=0.02)


@pytest.mark.parametrize("kernel", KERNELS[:-1])
@pytest.mark.parametrize("svd", [None, 0.85])
def test_the_other_kernels_agree_with_their_definitions(x, kernel, svd):
    parameters, train = parameter_grid(kernel)[::3], np.delete(np.arange(20), [3, 15])
    ours = decide(x, kernel=kernel, parameters=parameters, svd=svd)
    order = plain.rank_genes(x[train], CODES[train] == 1)
    for i, k in np.ndindex(2, len(parameters)):
        chosen = x[:, order[: (8, 30)[i]]]
        if svd:
            pca = PCA(svd, svd_solver="full")
            chosen = pca.inverse_transform(pca.fit_transform(np.nan_to_num(chosen)))
        matrix = by_definition(kernel, chosen, parameters[k])
        matrix /= plain.pair_mean(plain.squared_distances(matrix))
        for m, cost in enumerate([0.01, 1, 10]):
            svc = SVC(kernel="precomputed", C=cost, tol=1e-6)
            svc.fit(matrix[np.ix_(train, train)], CODES[train])
            expected = svc.decision_function(matrix[np.ix_([3, 15], train)])
            np.testing.assert_allclose(ours[i, 0, k, m, :, 0], expected, atol=5e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_left_out_labels_change_nothing(x, kernel):
    flipped = CODES.copy()
    flipped[[3, 15]] ^= 1
    np.testing.assert_array_equal(decide(x, flipped, kernel=kernel), decide(x, kernel=kernel))


def test_many_classes_get_a_column_each(x):
    codes = np.arange(20) % 3
    values = decide(x + 3 * (np.arange(60) % 3 == codes[:, None]), codes, [0, 1, 2])
    assert values.shape == (2, 1, 11, 3, 3, 3)
    assert values[1, 0, 4, 1].argmax(axis=1).tolist() == [0, 1, 2]


def test_training_samples_of_one_class_call_that_class(x):
    assert (decide(x, test=np.flatnonzero(CODES)) < 0).all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("value", [0.0, 3.3, np.nan])
def test_data_with_nothing_in_them_call_the_larger_class(kernel, value):
    assert (decide(np.full((20, 5), value), kernel=kernel) < 0).all()


def test_threads_and_the_size_of_a_stack_change_nothing(x, monkeypatch):
    alone = [decide(x, test=[i]) for i in range(6)]
    monkeypatch.setattr(kernels, "_VALUES_A_STACK", 1)
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda i: decide(x, test=[i]), range(6)))
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kernel": "sigmoid"}, "no kernel"),
        ({"genes": [0]}, "genes must"),
        ({"genes": [2.5]}, "genes must"),
        ({"noises": [1]}, "noise must"),
        ({"costs": [0]}, "C must"),
        ({"parameters": [-1]}, "g must"),
        ({"kernel": "polynomial", "parameters": [1.5]}, "degree"),
        ({"svd": 90}, "svd must"),
        ({"test": range(20)}, "every sample"),
    ],
)
def test_refuses_bad_settings(x, settings, cause):
    with pytest.raises(GeomeError, match=cause):
        decide(x, **settings)


def test_tuning_weighs_the_classes_equally(monkeypatch):
    codes = np.repeat([0, 1], [16, 4])
    # One gene calls the large class always. Two find all of the small one, and make more errors.
    by_count = np.array([np.zeros(20, int), np.arange(20) >= 10])

    def calls(x, codes, test, **settings):
        return by_count[:, None, None, None, test]

    monkeypatch.setattr(svm, "_calls", calls)
    start = svm.Setting([1, 2], 0.0, 1.0, 1.0)
    assert svm.tune(np.zeros((20, 2)), codes, kernel="linear", start=start).counts == [2]
