import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import plain

from geome import GeomeError
from geome.methods import gene_statistics
from geome.methods.gene_statistics import (
    gene_scaling,
    rank_genes,
    standardize_genes,
    standardize_samples,
)

LAYOUTS = st.sampled_from([np.ascontiguousarray, np.asfortranarray])


def table(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(18, 40))
    x[random.random(x.shape) < 0.2] = np.nan
    return x


@given(st.integers(0, 999), st.integers(2, 16), LAYOUTS)
def test_two_classes_rank_as_the_plain_way(seed, positives, layout):
    x, positive = table(seed), np.arange(18) < positives
    x[:, 5], x[:, 9], x[:, 30] = 0, np.nan, x[:, 20]
    expected = plain.rank_genes(x, positive)
    assert rank_genes(layout(x), positive).tolist() == expected.tolist()
    assert rank_genes(layout(x), positive, 7).tolist() == expected[:7].tolist()


@given(st.integers(0, 999), st.integers(1, 50))
def test_many_classes_take_turns(seed, count):
    x, codes = table(seed), np.arange(18) % 4
    turns = np.transpose([plain.rank_genes(x, codes == code) for code in range(4)]).ravel()
    assert rank_genes(x, codes, count).tolist() == list(dict.fromkeys(turns))[:count]


def test_left_out_samples_count_for_nothing():
    x, codes = table(0), np.arange(18) % 3 - 1
    kept = codes >= 0
    assert rank_genes(x, codes).tolist() == rank_genes(x[kept], codes[kept]).tolist()


def test_a_perfect_gene_ranks_first_and_a_constant_one_last():
    codes = np.arange(18) % 3 // 2
    order = rank_genes(np.c_[np.full(18, 0.1), table(0), 0.1 + codes], codes)
    assert (order[0], order[-1]) == (41, 0)


@given(st.integers(0, 999), st.sampled_from([0, 1e8]), LAYOUTS)
def test_scaling_skips_missing_values_whatever_the_origin(seed, origin, layout):
    x = table(seed)
    for scale, axis in ((standardize_genes, 0), (standardize_samples, 1)):
        expected = (x - np.nanmean(x, axis, keepdims=True)) / np.nanstd(x, axis, keepdims=True)
        np.testing.assert_allclose(scale(layout(x + origin)), expected, atol=1e-6)


def test_a_gene_that_training_could_not_scale_is_not_magnified_in_new_samples():
    scaling = gene_scaling([[0.1, np.nan], [0.1, np.nan], [0.1, np.nan]])
    np.testing.assert_array_equal(scaling.apply([[1.1, 7]]), [[1, np.nan]])


@pytest.mark.parametrize("order", "CF")
def test_single_precision_and_short_calls_give_the_same_moments(order, monkeypatch):
    x, codes = table(0).astype(np.float32), np.arange(18) % 3
    whole = gene_statistics.class_moments(x.astype(float), codes)
    monkeypatch.setattr(gene_statistics, "_VALUES_A_CALL", 1)
    np.testing.assert_allclose(
        gene_statistics.class_moments(np.asarray(x, order=order), codes), whole
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("row", [0, 17])
def test_refuses_infinity(order, row):
    x = np.asarray(table(0), order=order)
    x[row, 3] = -np.inf
    with pytest.raises(GeomeError, match="infinite"):
        standardize_genes(x)


def test_refuses_labels_of_another_length():
    with pytest.raises(GeomeError, match="3 labels"):
        rank_genes(table(0), [0, 1, 0])
