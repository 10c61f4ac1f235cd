import numpy as np
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import geome
from geome.io.h5ad import as_pooled
from geome.pool.annotate import average_columns
from geome.pool.scale import SCALES, guess_scale, log2_values, sample_scales, to_log2

RANDOM = np.random.default_rng(0)
LOGS = RANDOM.normal(7.5, 2, 3000) + RANDOM.normal(0, 0.4, (8, 3000))
LOG_RATIOS = RANDOM.normal(0, 0.8, (8, 3000))
NOISE = RANDOM.normal(0, 1, LOGS.shape)

KINDS = {
    "intensities": (2**LOGS, "linear"),
    "background subtracted": (2**LOGS - 150 + 50 * NOISE, "linear"),
    "dim intensities": (2 ** (LOGS - 5), "linear"),
    "counts, half of them zero": (np.floor(2 ** (1.5 * LOGS - 11)), "counts"),
    "rounded intensities": (np.round(2**LOGS + 20), "linear"),
    "rounded intensities, cut at zero": (np.round(2 ** (LOGS / 2 + 5) - 300).clip(0), "linear"),
    "logs of many low genes plus one": (np.log2(2 ** (1.5 * LOGS - 11) + 1), "log2"),
    "logs scaled to 0..1": ((LOGS - LOGS.min()) / np.ptp(LOGS), "log2"),
    "shares of a total": (2**LOGS / (2**LOGS).sum(axis=1, keepdims=True), "ratio"),
    "ratios": (2**LOG_RATIOS, "ratio"),
    "tight ratios": (2 ** (LOG_RATIOS / 10), "ratio"),
    "ratios with some zeros": (np.where(NOISE > 1.5, 0, 2**LOG_RATIOS), "ratio"),
    "divided by the chip's median": (2 ** (LOGS - 7.5), "ratio"),
    "logs": (LOGS, "log2"),
    "logs with negatives": (LOGS - 4, "log2"),
    "logs of counts plus one": (np.maximum(1.5 * LOGS - 10, 0), "log2"),
    "high logs": (LOGS + 25, "log2"),
    "logs with a stray 9999": (np.where(np.arange(3000) == 7, 9999, LOGS), "log2"),
    "log10": (LOGS * np.log10(2), "log10"),
    "log ratios": (LOG_RATIOS, "log2"),
    "log ratios with gaps": (np.where(NOISE > 0, np.nan, LOG_RATIOS), "log2"),
    "z-scores": (NOISE, "log2"),
    "centred intensities": (2**LOGS - (2**LOGS).mean(axis=0), "centred"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_study_and_each_of_its_samples_get_the_right_scale(kind):
    values, scale = KINDS[kind]
    assert set(sample_scales(values)) == {scale}
    assert {guess_scale(sample[None]) for sample in values} == {scale}


def test_unbalanced_dyes_still_give_ratios():
    assert guess_scale(2 ** (LOG_RATIOS + 0.9), channels=2) == "ratio"
    assert guess_scale(LOG_RATIOS + 0.9, channels=2) == "log2"
    assert guess_scale(LOGS, channels=2) == "log2"


def test_a_dataset_names_the_base_of_its_logs():
    assert guess_scale(LOG_RATIOS, "log10 ratio") == "log10"
    assert guess_scale(LOG_RATIOS, "log e ratio") == "ln"
    assert guess_scale(2**LOGS, "log2 ratio") == "linear"


@pytest.mark.parametrize("genes", [30, 3000])
def test_logged_and_unlogged_arrays_in_one_batch_are_told_apart(genes):
    mixed = np.vstack([LOGS[:7], 2 ** LOGS[7:]])[:, :genes]
    assert list(sample_scales(mixed)) == ["log2"] * 7 + ["linear"]


@pytest.mark.parametrize(
    ("scale", "values"),
    [("linear", 2 ** (LOGS + 5)), ("ratio", 2 ** (LOGS + 5)), ("ln", (LOGS + 5) * np.log(2))],
)
def test_conversion_recovers_the_logs(scale, values):
    np.testing.assert_allclose(to_log2(values, scale)[0], LOGS + 5)


@given(arrays(float, (3, 5), elements=st.floats(width=32)), st.sampled_from(list(SCALES)))
def test_no_value_becomes_missing_or_infinite_or_depends_on_another_sample(values, scale):
    before = values.copy()
    logs = to_log2(values, scale)[0]
    np.testing.assert_array_equal(values, before)
    np.testing.assert_array_equal(np.isfinite(logs), ~np.isnan(values))
    np.testing.assert_array_equal(logs[:1], to_log2(values[:1], scale)[0])


@given(
    arrays(float, (3, 6), elements=st.floats(-9, 9) | st.just(np.nan)),
    st.permutations([0, 0, 0, 1, 2, -1]) | st.permutations([0, 1, 2, -1, -1, -1]),
)
def test_a_gene_is_the_mean_of_its_measured_probes(values, codes):
    probes = np.ma.masked_invalid(values)
    means = [probes[:, np.equal(codes, gene)].mean(axis=1).filled(np.nan) for gene in range(3)]
    np.testing.assert_allclose(average_columns(values, np.array(codes), 3).T, means, atol=1e-12)


@pytest.mark.parametrize(
    "values",
    [
        np.vstack([LOGS[:7], 2 ** LOGS[7:]]),
        np.random.default_rng(1).poisson(4 ** (LOGS - 5)).astype(float),
        2**LOG_RATIOS,
        LOGS * np.log10(2),
        LOGS,
    ],
    ids=["one unlogged", "counts", "ratios", "log10", "log2"],
)
def test_a_plain_anndata_gets_the_values_that_fetch_gives(values):
    plain = AnnData(values.copy())
    plain.var_names = [f"g{i}" for i in range(plain.n_vars)]
    fetched = geome.fetch(plain, ids="native")[plain.obs_names, plain.var_names]
    np.testing.assert_allclose(log2_values(as_pooled(plain)), fetched.X, atol=1e-4)
    np.testing.assert_array_equal(plain.X, values)


def test_a_few_genes_with_small_values_are_not_taken_for_ratios():
    values = 2 ** LOG_RATIOS[:, :10]
    np.testing.assert_array_equal(log2_values(as_pooled(AnnData(values))), values)
