import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st

import geome
from geome.pool.sex import stated_sex

SYMBOLS = ["XIST", "RPS4Y1", "DDX3Y"]


def study(samples=24, genes=600, men=10, seed=0, names=SYMBOLS):
    """Arrays of one tissue, of which the first are men's."""
    rng = np.random.default_rng(seed)
    values = rng.normal(8, 2, genes) + rng.normal(0, 0.4, (samples, genes))
    values[men:, 0] += 4
    values[:men, 1:3] += 4
    obs = pd.DataFrame(index=[f"s{i}" for i in range(samples)])
    obs["Sex"] = np.where(np.arange(samples) < men, "M", "F")
    var = pd.DataFrame(index=[*names, *(f"g{i}" for i in range(3, genes))])
    return AnnData(values, obs=obs, var=var)


def problems(adata):
    found = geome.describe(adata).quality["problem"]
    return found[found != ""].to_dict()


def test_bad_arrays_are_named_and_do_not_vouch_for_each_other():
    adata, rng = study(), np.random.default_rng(1)
    adata.X[2] = rng.permutation(adata.X[2])
    adata.X[3:5, 3:] += rng.normal(0, 1.5, 597)
    adata.X[5], adata.X[6] = 0.1, np.nan
    adata.X[7, 200:] = np.nan
    before = adata.X.copy()
    expected = {"s2": "scrambled", "s3": "outlying", "s4": "outlying", "s5": "flat", "s6": "flat"}
    assert problems(adata) == expected
    np.testing.assert_array_equal(adata.X, before)


def test_a_scrambled_array_is_found_among_three():
    adata = study(samples=3)
    adata.X[1] = adata.X[1, ::-1]
    assert problems(adata) == {"s1": "scrambled"}


def test_a_sample_is_judged_within_its_own_batch():
    adata = study(samples=26, men=0)
    adata.obs["study"] = ["a", "b"] + ["c"] * 24
    adata.X[0] = adata.X[0, ::-1]
    assert problems(adata) == {}


def test_centred_genes_are_not_taken_for_scrambled_arrays():
    adata = study()
    adata.X -= adata.X.mean(axis=0)
    assert problems(adata) == {}


@given(st.sampled_from([1, 2, 4, 8, 40]), st.sampled_from([3, 60, 600]), st.integers(0, 1000))
def test_sound_studies_raise_no_alarm(samples, genes, seed):
    found = problems(study(samples, genes, men=seed % (samples + 1), seed=seed))
    assert found == {}


@pytest.mark.parametrize(
    "names",
    [
        SYMBOLS,
        ["Xist", "Ddx3y", "Eif2s3y"],
        ["7503", "6192", "8653"],
        ["ENSG00000229807.13", "ENSG00000129824.16", "ENSG00000067048"],
    ],
)
def test_a_wrong_sex_and_a_mixture_are_named(names):
    adata = study(names=names)
    adata.obs.loc[["s0", "s20"], "Sex"] = ["female", "Male"]
    adata.X[1, 0] += 4
    adata.X[2, 1:3] -= 4  # A man's tumour that lost Y is no woman's.
    assert problems(adata) == {
        "s0": "stated female, looks male",
        "s1": "stated male, shows both sexes",
        "s20": "stated male, looks female",
    }


def test_one_man_among_women_is_found_but_a_loss_of_xist_is_no_man():
    adata = study(men=1)
    adata.obs["Sex"] = "F"
    adata.X[5, 0] -= 4
    assert problems(adata) == {"s0": "stated female, looks male"}


def test_the_y_genes_serve_where_xist_is_not_measured():
    adata = study()
    adata.X[:, 0] = np.nan
    adata.obs.loc["s0", "Sex"] = "F"
    assert problems(adata) == {"s0": "stated female, looks male"}


def test_the_stated_sex_is_read_as_submitters_write_it():
    obs = pd.DataFrame(
        {
            "gender:ch1": ["Female", None, None, "1"],
            "patient_sex": [None, " m", None, None],
            "traits": ["", "", "age: 3; Sex: male", ""],
            "unisex ward": "f",
        }
    )
    assert stated_sex(obs).tolist() == ["female", "male", "male", ""]


def test_the_tutorials_two_samples(mirror):
    assert problems(geome.fetch("GSE55235", "GSE55457")) == {
        "GSM1337309": "stated male, looks female",
        "GSM1337333": "stated male, shows both sexes",
    }
