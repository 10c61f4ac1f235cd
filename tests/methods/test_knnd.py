import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from reference import plain

from geome import GeomeError, knnd
from geome.methods.knnd import knnd_stack

VALUES = st.sampled_from([0.0, 1.0, 2.0, np.nan, 1e-160, 1e50]) | st.floats(-10, 10)


@pytest.mark.parametrize("genes", [1, 2, 7, 100, 300])
@pytest.mark.parametrize("noise", [0, 0.05, 0.2, 0.99])
def test_agrees_with_the_plain_way(genes, noise):
    random = np.random.default_rng(genes)
    x = random.normal(size=(12, genes))
    x[random.random(x.shape) < 0.2] = np.nan
    x[1] = x[0]
    np.testing.assert_allclose(knnd(x, noise), plain.knnd(x, noise), rtol=1e-12)


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=15), elements=VALUES), st.data())
def test_ties_and_extremes_are_summed_exactly(x, data):
    noise = data.draw(st.floats(0, 0.99))
    np.testing.assert_allclose(knnd(x, noise), plain.knnd(x, noise), rtol=1e-12, atol=1e-300)


def test_gaps_that_differ_in_the_last_digit_are_told_apart():
    x = np.array([np.zeros(40), 1 + np.finfo(float).eps * (np.arange(40) % 5)])
    for noise in np.linspace(0, 0.9, 19):
        np.testing.assert_allclose(knnd(x, noise), plain.knnd(x, noise), rtol=1e-14)


def test_the_papers_example_keeps_72_of_100_genes():
    assert knnd([np.zeros(100), np.ones(100)], 0.15)[0, 1] == 72


def test_a_stack_in_short_calls_equals_its_counts_one_by_one(monkeypatch):
    monkeypatch.setattr("geome.methods.knnd._GAPS_A_CALL", 1)
    x = np.random.default_rng(0).normal(size=(9, 30))
    stack = knnd_stack(x[:6], x[6:], counts=[30, 4], noise=0.1)
    np.testing.assert_allclose(stack, [plain.knnd(x[:, :m], 0.1)[6:, :6] for m in (30, 4)])


def test_takes_a_data_frame_of_whole_numbers():
    assert knnd(pd.DataFrame([[0, 0], [3, 4]]), 0)[0, 1] == 25


@pytest.mark.parametrize(
    ("x", "noise", "cause"),
    [
        ([1, 2], 0, "rows and columns"),
        (np.empty((3, 0)), 0, "rows and columns"),
        ([["a"]], 0, "numbers"),
        ([[-np.inf]], 0, "infinite"),
        ([[1]], 5, "share"),
        ([[1]], np.nan, "share"),
        ([[1]], "0.1", "share"),
    ],
)
def test_refuses_bad_input(x, noise, cause):
    with pytest.raises(GeomeError, match=cause):
        knnd(x, noise)
