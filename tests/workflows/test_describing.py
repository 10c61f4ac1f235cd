import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import geome
from geome.io.h5ad import write_pooled


@pytest.fixture
def adata():
    values = np.random.default_rng(0).normal(size=(24, 100))
    values[20] = values[1]
    values[:12, :10] = values[12:, 80:] = values[0, 10:64] = np.nan
    obs = {
        "study": ["<b>A</b>"] * 12 + ["B"] * 12,
        "title": [f"{kind} {i}" for i in range(12) for kind in ("tumour", "normal")],
        "state": ["<script>\x1b[2J"] * 7 + ["well"] * 4 + [None] * 13,
        "age": range(24),
    }
    return AnnData(values, obs=pd.DataFrame(obs, index=[f"s{i}" for i in range(24)]))


def test_the_tables(adata):
    found = geome.describe(adata)
    assert found.studies["genes"].tolist() == [90, 80]
    assert found.studies["missing"].tolist() == pytest.approx([0.05, 0])
    assert found.overlap.to_numpy().tolist() == [[90, 70], [70, 80]]
    assert found.shared_genes == 70
    counts = found.labels.set_index(["study", "column", "value"])["samples"]
    assert counts["B"].to_dict() == {("title", "tumour *"): 6, ("title", "normal *"): 6}
    assert counts["<b>A</b>"]["state"].tolist() == [7, 4, 1]
    assert found.other_columns["column"].tolist() == ["age", "age"]
    assert found.duplicates[["first", "second"]].to_numpy().tolist() == [["s1", "s20"]]


def test_users_text_stays_text(adata):
    found = geome.describe(adata)
    page = found._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>A</b>" not in page
    assert "\x1b" not in str(found)


def test_data_with_no_descriptions():
    assert "no column could be a label" in str(geome.describe(AnnData(np.ones((1, 1)))))


def test_the_command(adata, geome_command, tmp_path):
    write_pooled(adata, tmp_path / "a.h5ad")
    shown = " ".join(geome_command("describe", "a.h5ad").stdout.split())
    assert "24 samples, 100 genes" in shown
    assert "B: columns that could be labels column samples value title 6 tumour *" in shown
    assert "s1 <b>A</b> s20 B 1.0" in shown
    assert "no such file" in geome_command("describe", "b.h5ad").stderr
