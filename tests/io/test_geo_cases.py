"""The invented files, each with one fault that users of GEO's tools have met."""

import json

import numpy as np
import pandas as pd
import pytest
from geo_files import CASES, frame

from geome.errors import GeomeError
from geome.io.geo import matrix_names
from geome.io.geo_files import is_geo_file, read_batches, read_platform

EXPECTED = json.loads((CASES / "expected.json").read_text("utf-8"))["cases"]


def cases(outcome):
    names = [name for name, case in EXPECTED.items() if case["outcome"] == outcome]
    return [name for name in names if name != "GPL990035.txt"]  # Its fault is in its genes.


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize("name", cases("parse"))
def test_reads(name):
    case = EXPECTED[name]
    assert is_geo_file(CASES / name)
    [batch] = read_batches(CASES / name)
    assert batch.X.shape == (case["n_samples"], case["n_probes"])
    assert list(batch.obs.index) == case["samples"]
    for sample, probe, value in case["cells"]:
        np.testing.assert_equal(frame(batch).loc[sample, probe], np.nan if value is None else value)
    found = {
        "probes": list(batch.var_names),
        "platform": batch.uns["platform"],
        "n_missing": np.isnan(batch.X).sum(),
        "first_sample_values": list(batch.X[0]),
    }
    assert all(found[key] == case[key] for key in found.keys() & case.keys())
    columns = case.get("characteristics", {}) | case.get("subsets", {})
    columns |= {f"{key}_ch2": texts for key, texts in case.get("characteristics_ch2", {}).items()}
    if "unkeyed_characteristics" in case:
        columns["characteristics"] = case["unkeyed_characteristics"]
    for key, texts in columns.items():
        assert cells(batch.obs[key]) == ["; ".join(t) if type(t) is list else t for t in texts]
    if "characteristics" in case:
        assert set(batch.obs) == {"title", "source", *columns}
    for key, words in case.get("sample_field_contains", {}).items():
        assert cells(batch.obs[key]) == [" ".join(each) for each in words]


@pytest.mark.parametrize("name", cases("refuse"))
def test_refuses_by_cause(name):
    assert is_geo_file(CASES / name)
    with pytest.raises(GeomeError) as refusal:
        read_batches(CASES / name)
    path, _, cause = str(refusal.value).partition(name)
    assert path
    assert any(words in cause for words in EXPECTED[name]["message_names_one_of"])
    assert ("private" in cause) == ("private" in name)


def test_listing_gives_only_the_matrices():
    [name] = cases("list")
    assert matrix_names("GSE9900019", (CASES / name).read_text()) == EXPECTED[name]["files"]


def test_platform_cells_stay_text():
    assert list(read_platform(CASES / "GPL990001.txt").table["ENTREZ_GENE_ID"]) == [
        *("101", "101", "102 /// 103", "104", ""),
    ]
    quoted = read_platform(CASES / "GPL990034.txt").table
    assert list(quoted.index) == ["a1", "a2", "a3", "#4"]
    assert sum(column.endswith(".1") for column in quoted) == 1
