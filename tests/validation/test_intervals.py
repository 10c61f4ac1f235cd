import numpy as np
import pytest
from scipy.stats import binomtest

from geome.validation.intervals import Intervals


def share_covering(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("right", [0, 25, 40])
def test_a_frozen_models_interval_is_wilsons(right):
    rows = np.arange(40)
    found = Intervals(rows % 2, rows, cross_validated=False).accuracy(rows < right)
    assert found == pytest.approx(binomtest(right, 40).proportion_ci(method="wilson"), abs=1e-4)


@pytest.mark.parametrize(("sizes", "truth"), [((20, 8), 0.8), ((10,) * 6, 0.7), ((12, 12), 0.95)])
def test_intervals_cover_the_truth_without_being_loose(sizes, truth):
    random = np.random.default_rng(1)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    intervals = Intervals(codes, np.arange(len(codes)))
    found = [intervals.accuracy(random.random(len(codes)) < truth) for _ in range(200)]
    assert share_covering(found, truth) > 0.9
    assert np.ptp(found, axis=1).mean() < 0.4


def test_repeated_arrays_do_not_narrow_an_interval():
    codes, correct, rows = np.arange(80) % 2, np.arange(80) >= 20, np.repeat(np.arange(80), 4)
    once, repeated = Intervals(codes, np.arange(80)), Intervals(codes[rows], rows)
    assert repeated.accuracy(correct[rows]) == pytest.approx(once.accuracy(correct))
    paired = repeated.difference(correct[rows], ~correct[rows])
    assert paired == pytest.approx(once.difference(correct, ~correct))


def test_studies_that_disagree_widen_an_interval_and_many_that_agree_narrow_it():
    rows = np.arange(800)

    def width(studies, correct):
        return np.ptp(Intervals(rows % 2, rows, rows * studies // 800).accuracy(correct))

    even = rows % 8 >= 2
    assert width(4, rows >= 200) > 1.4 * width(4, even)
    assert width(4, even) > 2 * width(20, even)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_intervals_cover_the_mean_of_a_few_large_studies_that_vary(count):
    random, rows = np.random.default_rng(0), np.arange(200 * count)
    intervals = Intervals(rows % 2, rows, rows // 200)
    accuracies, leads = [], []
    for rates in random.uniform(0.6, 1, (200, count)):
        correct = random.random(len(rows)) < rates[rows // 200]
        spoiled = random.random(len(rows)) < random.uniform(0, 0.2, count)[rows // 200]
        accuracies.append(intervals.accuracy(correct))
        leads.append(intervals.difference(correct & ~spoiled, correct))
    assert share_covering(accuracies, 0.8) > 0.92
    assert share_covering(leads, -0.08) > 0.92


def test_calling_each_nearly_one_class_study_as_a_whole_shows_little():
    rows = np.arange(60)
    codes = ((rows % 30 < 3) ^ (rows // 30)).astype(int)
    correct = (rows % 30 >= 6) | (rows % 30 == 0)
    assert Intervals(codes, rows, rows // 30).accuracy(correct)[0] < 0.5
    assert Intervals(rows % 2, rows, rows // 30).accuracy(correct)[0] > 0.5


def test_a_model_of_both_studies_may_beat_the_folds_but_a_frozen_one_gains_nothing():
    rows = np.arange(200)
    folds, frozen = (
        Intervals(rows % 2, rows, rows // 100, cross_validated=each).accuracy(rows % 10 < 6)
        for each in (True, False)
    )
    assert folds[0] == frozen[0]
    assert folds[1] > frozen[1] + 0.05


def test_pairing_detects_a_small_steady_lead_and_agreement_proves_no_equality():
    rows = np.arange(200)
    better, worse, intervals = rows >= 60, rows >= 72, Intervals(rows % 2, rows)
    assert intervals.accuracy(better)[0] < intervals.accuracy(worse)[1]
    assert intervals.difference(better, worse)[0] > 0
    assert intervals.difference(better, better)[1] > 0.01
