import pickle

import numpy as np
import pandas as pd
import pytest
from reference import plain
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from geome import GeomeError, KernelClassifier, MEClassifier
from geome.methods.gene_statistics import gene_scaling, rank_genes, standardize_samples
from geome.methods.kernels import KERNELS, kernel_stacks
from geome.methods.svm import C_GRID, class_signs, fit_stack, parameter_grid


def study(samples=30, genes=80, classes=2, *, effect=2.0, seed=0):
    random = np.random.default_rng(seed)
    codes = np.arange(samples) % (classes + 1) % classes
    x = random.normal(size=(samples, genes))
    x[:, :24] += effect * (np.arange(genes)[:24] % classes == codes[:, None])
    x[random.random(x.shape) < 0.1] = np.nan
    return x, codes


@parametrize_with_checks([MEClassifier(), *map(KernelClassifier, KERNELS[:-1])])
def test_conforms_to_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("genes", [1, 2, 25, 300])
@pytest.mark.parametrize(("g", "cost"), [(1, 0.5), (1 / 32, 0.01), (8, 3)])
def test_agrees_with_the_plain_way(genes, g, cost):
    x, codes = study(26, 300, effect=1)
    x[1] = x[25] = x[0]
    model = MEClassifier(genes, g=g, C=cost, standardize=False).fit(x[:20], codes[:20])
    chosen = plain.rank_genes(x[:20], codes[:20] == 1)[:genes]
    assert model.selected_genes_.tolist() == chosen.tolist()
    expected = plain.me_decisions(x[:20, chosen], codes[:20] == 1, x[20:, chosen], g=g, c=cost)
    np.testing.assert_allclose(model.decision_function(x[20:]), expected, atol=1e-2 * min(cost, 1))


def test_the_linear_kernel_is_a_balanced_svm_with_a_midway_threshold():
    x, codes = study()
    model = KernelClassifier("linear", genes=80, standardize=False).fit(x, codes)
    kernel = np.nan_to_num(x) @ np.nan_to_num(x).T
    kernel /= plain.pair_mean(plain.squared_distances(kernel))
    svc = SVC(kernel="precomputed", C=0.5, class_weight="balanced", tol=1e-6).fit(kernel, codes)
    values = svc.decision_function(kernel)
    expected = values - (values[codes == 0].mean() + values[codes == 1].mean()) / 2
    np.testing.assert_allclose(model.decision_function(x), expected, atol=1e-4)


def test_several_gene_counts_are_averaged():
    x, codes = study()
    each = [MEClassifier(count).fit(x, codes).decision_function(x) for count in (25, 80, 80)]
    values = MEClassifier().fit(x, codes).decision_function(x)
    np.testing.assert_allclose(values, np.mean(each, axis=0), atol=2e-3)


def test_genes_are_scaled_by_the_training_samples():
    x, codes = study()
    moved = 7 + x * np.linspace(0.1, 9, 80)
    scaled = gene_scaling(x[:20]).apply(x)
    expected = MEClassifier(standardize=False).fit(scaled[:20], codes[:20])
    values = MEClassifier().fit(moved[:20], codes[:20]).decision_function(moved[20:])
    np.testing.assert_allclose(values, expected.decision_function(scaled[20:]), atol=2e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_learns_many_named_classes_and_calls_each_sample_alone(kernel):
    x, codes = study(60, classes=3, effect=3)
    labels = np.array(["control", "OA", "RA"])[codes]
    model = KernelClassifier(kernel, genes=(12, 24)).fit(x[:40], labels[:40])
    assert model.score(x[40:], labels[40:]) >= 0.9
    alone = np.concatenate([model.decision_function(sample[None]) for sample in x[40:]])
    together = pickle.loads(pickle.dumps(model)).decision_function(x[40:])
    np.testing.assert_allclose(alone, together, atol=1e-10)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("positives", [8, 5])
def test_leave_one_out_on_noise_is_near_chance_at_every_setting(kernel, positives):
    random, codes = np.random.default_rng(0), (np.arange(16) < positives).astype(int)
    balanced = 0
    for _ in range(20):
        x = random.normal(size=(16, 60))
        for train, test in LeaveOneOut().split(x):
            chosen = x[:, rank_genes(x[train], codes[train], 20)]
            (stack,) = kernel_stacks(
                kernel, chosen[train], counts=[20], noise=0.05, parameters=parameter_grid(kernel)
            )
            fitted = fit_stack(stack, class_signs(codes[train], 2), C_GRID, tol=1e-5)
            right = (fitted.decisions(chosen[test]) > 0) == codes[test]
            balanced += right / (codes == codes[test]).sum() / 2 / 20
    assert balanced.min() > 0.35
    assert balanced.max() < 0.6


def test_a_small_cost_does_not_turn_class_counts_into_accuracy():
    codes, random = np.arange(20) % 2, np.random.default_rng(0)
    model = MEClassifier(20, C=0.01)
    calls = [
        cross_val_predict(model, random.normal(size=(20, 60)), codes, cv=LeaveOneOut())
        for _ in range(6)
    ]
    assert 0.3 < np.mean(np.equal(calls, codes)) < 0.65


@pytest.mark.parametrize("kernel", KERNELS)
def test_tuning_finds_the_few_genes_that_matter_and_fits_with_its_choice(kernel):
    random, codes = np.random.default_rng(0), np.arange(30) % 2
    x = random.normal(size=(30, 600))
    x[:, :2] += 5 * codes[:, None]
    tuned = KernelClassifier(kernel, genes=(2, 600), tune=True).fit(x, codes)
    assert tuned.best_params_["genes"] == 2
    assert ("noise" in tuned.best_params_) == (kernel in {"ekm", "saigo", "me"})
    fixed = KernelClassifier(kernel, **tuned.best_params_).fit(x, codes)
    np.testing.assert_array_equal(tuned.decision_function(x), fixed.decision_function(x))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("codes", [[0, 1], [0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 1, 2]])
@pytest.mark.parametrize("value", [None, 4.0, np.nan])
def test_the_smallest_and_emptiest_studies_give_finite_scores(kernel, codes, value):
    x = study(len(codes))[0] if value is None else np.full((len(codes), 80), value)
    model = KernelClassifier(kernel, genes=3, tune=True).fit(x, codes)
    assert np.isfinite(model.decision_function(np.r_[x, np.full((1, 80), np.nan)])).all()


def test_works_on_a_frame_in_a_pipeline_and_a_search():
    x, codes = study()
    frame = pd.DataFrame(x).add_prefix("gene ")
    steps = make_pipeline(FunctionTransformer(standardize_samples), MEClassifier(20))
    search = GridSearchCV(steps, {"meclassifier__g": [0.5, 1]}, cv=3).fit(frame, codes)
    assert search.best_score_ > 0.9


def test_refuses_too_many_samples_before_any_work():
    x = np.broadcast_to(0.0, (3001, 1_000_000))
    with pytest.raises(GeomeError, match=r"at most 3,000 samples.*linear, rbf or mama"):
        MEClassifier().fit(x, np.arange(3001) % 2)


@pytest.mark.parametrize(
    "settings",
    [{"kernel": "me", "g": 0}, {"genes": ()}, {"noise": 5}, {"C": -1}, {"width": 0}, {"kernel": 1}],
)
def test_refuses_bad_settings(settings):
    with pytest.raises(GeomeError):
        KernelClassifier(**settings).fit(*study())


def test_refuses_one_class_and_infinite_values():
    x, codes = study()
    with pytest.raises(GeomeError, match="one class, tumour"):
        MEClassifier().fit(x, ["tumour"] * 30)
    with pytest.raises(GeomeError, match="infinite"):
        MEClassifier().fit(x, codes).predict(np.full((1, 80), -np.inf))


def test_refuses_a_polynomial_that_overflows():
    x, codes = study()
    with pytest.raises(GeomeError, match="overflows"):
        KernelClassifier("polynomial", degree=20, standardize=False).fit(1e9 * x, codes)
