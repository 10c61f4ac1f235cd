import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geome import GeomeError
from geome.models.summaries import TrainingSet, batch_numbers
from geome.validation import dataset
from geome.validation.dataset import LabelledData
from geome.validation.folds import (
    calibration_folds,
    choose_scheme,
    make_folds,
    shuffle_within_studies,
)
from geome.validation.groups import linked_groups

NO_PAIRS = np.empty((0, 2), int)


def design(codes, studies="a", platforms="p", declared=np.nan, pairs=NO_PAIRS, classes=None):
    codes = np.asarray(codes)
    samples = pd.DataFrame({"study": studies, "platform": platforms}, index=range(len(codes)))
    declared = pd.Series(declared, samples.index)
    groups = linked_groups(declared, pairs)
    batches, count = batch_numbers(samples), codes.max() + 1
    return LabelledData(
        TrainingSet(np.empty((len(codes), 0)), codes, batches, count, groups),
        pd.Index(classes or range(codes.max() + 1)),
        samples,
        pd.DataFrame(),
        dataset.unpaired_chips(samples, declared),
        {},
    )


def random_design(seed):
    random = np.random.default_rng(seed)
    n = random.integers(12, 40)
    declared = random.integers(0, n, n).astype(float)
    declared[random.random(n) < random.choice([0, 0.5, 1])] = np.nan
    return design(
        random.permutation(np.arange(n) % 3),
        studies=random.permutation(np.arange(n) % 3).astype(str),
        platforms=random.integers(0, random.integers(1, 4), n).astype(str),
        declared=declared,
        pairs=random.integers(0, n, (2, 2)),
    )


def assert_no_tissue_on_both_sides(data, fold):
    assert not set(data.groups[fold.train]) & set(data.groups[fold.test])
    for row in fold.test[data.unpaired[fold.test]]:
        same_study = fold.train[data.studies[fold.train] == data.studies[row]]
        assert (data.training.batches[same_study] == data.training.batches[row]).all()


@given(st.integers(0, 10**6), st.sampled_from(["study", "loo", 2, 5]))
def test_every_sample_is_tested_once_against_other_tissue(seed, scheme):
    data = random_design(seed)
    folds = make_folds(data, scheme)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(data.groups)))
    for fold in [*folds, *calibration_folds(data)]:
        assert_no_tissue_on_both_sides(data, fold)
    if scheme == "study":
        assert len(folds) == 3
        assert not any(set(data.studies[f.train]) & set(data.studies[f.test]) for f in folds)


def test_k_folds_share_out_each_class():
    data = design([0] * 15 + [1] * 5)
    for fold in make_folds(data, 5):
        assert np.bincount(data.training.codes[fold.test]).tolist() == [3, 1]
    assert list(make_folds(data, 5, seed=1)[0].test) != list(make_folds(data, 5)[0].test)


def test_declared_groups_let_a_studys_platforms_train_each_other():
    chips = ["A"] * 4 + ["B"] * 4
    unknown = design([0, 0, 1, 1] * 2, platforms=chips)
    assert make_folds(unknown, "loo")[0].train.tolist() == [1, 2, 3]
    known = design([0, 0, 1, 1] * 2, platforms=chips, declared=[0, 1, 2, 3] * 2)
    first = make_folds(known, "loo")[0]
    assert (first.test.tolist(), first.train.tolist()) == ([0, 4], [1, 2, 3, 5, 6, 7])


def test_duplicates_chain_with_declared_groups():
    groups = linked_groups(pd.Series(["x", "x", None, None, "y"]), np.array([[1, 2]]))
    assert groups[0] == groups[1] == groups[2]
    assert len(set(groups)) == 3


@given(st.integers(0, 10**6))
def test_a_shuffle_keeps_each_studys_classes_and_moves_labels(seed):
    data = design(np.r_[[0] * 15, [1] * 5, [0] * 5, [1] * 15], studies=["a"] * 20 + ["b"] * 20)
    shuffled = shuffle_within_studies(data, seed)
    assert (shuffled[:20].sum(), shuffled[20:].sum()) == (5, 15)
    assert (shuffled != data.training.codes).any()


def test_a_shuffle_gives_twins_one_label():
    data = design(np.repeat([0, 1], 10), declared=np.repeat(np.arange(10), 2))
    shuffled = shuffle_within_studies(data, 0)
    assert (shuffled[::2] == shuffled[1::2]).all()


@pytest.mark.parametrize(
    ("samples", "studies", "expected"), [(20, 2, "study"), (100, 1, "loo"), (101, 1, 10)]
)
def test_auto_scheme(samples, studies, expected):
    data = design(np.arange(samples) % 2, studies=(np.arange(samples) // 2 % studies).astype(str))
    assert choose_scheme(data, "auto") == expected


@pytest.mark.parametrize("cv", ["study", 1, 11, -2, "often", 2.5])
def test_impossible_schemes_are_refused(cv):
    with pytest.raises(GeomeError):
        choose_scheme(design(np.arange(10) % 2), cv)


@pytest.mark.parametrize(
    ("classes", "positive"),
    [
        (["carcinoma", "normal"], "carcinoma"),
        (["Healthy_control", "RA"], "RA"),
        (["metastatic", "non-metastatic"], "metastatic"),
        (["ER+", "ER-"], "ER+"),
        (["ALL", "AML"], "AML"),
        ([0, 1], 1),
    ],
)
def test_the_positive_class_is_not_the_control(classes, positive):
    assert classes[design([0, 1], classes=classes).positive_class()] == positive
