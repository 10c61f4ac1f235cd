import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geome
from geome.pool.duplicates import find_duplicates


def arrays(classes, genes=600, separation=1.0, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(8, 2, genes) + rng.normal(0, separation, (max(classes) + 1, genes))
    return centres[classes] + rng.normal(size=(len(classes), genes))


def pairs(values, batches=None):
    found = find_duplicates(values, np.zeros(len(values)) if batches is None else batches)
    return list(zip(found["first"], found["second"], strict=True))


@pytest.mark.parametrize(
    "renormalise",
    [lambda x: x, lambda x: x * 0.3 + 2, lambda x: x.argsort().argsort() / 50, lambda x: x.round()],
)
def test_a_renormalised_array_is_found(renormalise):
    values = arrays(np.arange(30) % 2)
    values[20] = renormalise(values[3])
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
    before = values.copy()
    assert pairs(values) == [(3, 20)]
    assert 0.95 < find_duplicates(values, np.zeros(30))["correlation"].item() < 1.0001
    np.testing.assert_array_equal(values, before)


def test_an_array_is_found_in_a_study_with_other_genes_processing_and_classes():
    rng = np.random.default_rng(1)
    values = arrays([0] * 25 + [1] * 20 + [0] * 5)
    values[49] = values[2]
    values[25:] = values[25:] * 0.7 + rng.normal(0, 2, 600) + rng.normal(0, 0.1, (25, 600))
    values[25:, :200] = values[:25, 500:] = np.nan
    assert pairs(values, np.repeat(["a", "b"], 25)) == [(2, 49)]


def test_a_whole_study_submitted_twice():
    values = arrays(np.arange(10) % 2)
    found = pairs(np.vstack([values, values + 1]), np.repeat([0, 1], 10))
    assert found == [(i, i + 10) for i in range(10)]


def test_many_copies_do_not_hide_each_other_even_on_few_genes():
    values = arrays([0] * 20, genes=10)
    values[1:6] = values[0]
    assert pairs(values) == [(0, i) for i in range(1, 6)]


@given(
    st.sampled_from([1, 2, 4, 6, 12, 60]),
    st.sampled_from([1, 3, 20, 60, 800]),
    st.sampled_from([0, 1, 3, 10]),
    st.integers(1, 3),
    st.integers(0, 1000),
)
def test_no_alarm_on_few_genes_or_tight_classes(samples, genes, separation, studies, seed):
    classes = [2, *np.arange(samples - 1) % 2] * studies  # One class is rare.
    values = arrays(classes, genes, separation, seed)
    assert pairs(values, np.repeat(range(studies), samples)) == []


def test_no_alarm_on_samples_that_are_flat_or_empty():
    values = arrays([0] * 24)
    values[:2], values[2:4] = 1, np.nan
    assert pairs(values, np.arange(24) // 12) == []


def test_of_the_real_sets_only_srbct_repeats_arrays(shared):
    found = {}
    for path in (shared / "data").glob("*/*.csv.gz"):
        table = pd.read_csv(path, index_col=0).T
        if some := pairs(table.to_numpy(float)):
            found[path.name] = [tuple(table.index[list(pair)]) for pair in some]
    assert found == {"khan.csv.gz": [("k10", "k73"), ("k18", "k19")]}


@pytest.mark.parametrize(("samples", "copied"), [(10, 10), (40, 20), (300, 300)])
def test_faint_copies_vouch_for_each_other(samples, copied):
    rng = np.random.default_rng(2)
    values = arrays(np.arange(2 * samples) % 2, genes=1500)
    values[samples : samples + copied] = values[:copied] + rng.normal(0, 1.5, (copied, 1500))
    values[samples:] += rng.normal(0, 2, 1500)
    found = pairs(values, np.repeat([0, 1], samples))
    assert found == [(i, i + samples) for i in range(copied)]


def test_a_real_study_beside_its_rma_copy(shared, mirror):
    mas5 = geome.fetch("GSE781", ids="symbol")
    mas5 = mas5[mas5.obs["platform"] == "GPL96"].to_df()
    rma = pd.read_csv(shared / "collections/kidney_tumour/GSE781.csv.gz", index_col=0).T
    both = pd.concat([mas5, rma])
    found = pairs(both.to_numpy(), np.repeat([0, 1], [len(mas5), len(rma)]))
    assert sorted((both.index[i], both.index[j]) for i, j in found) == sorted(
        zip(rma.index, rma.index, strict=True)
    )
