from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pool_files import annotated, table
from scipy import sparse

from geome import GeomeError, fetch
from geome.io import h5ad as pooled
from geome.io.h5ad import UNNAMED_STUDY, as_pooled, read_pooled, write_pooled

VERSION_1 = Path(__file__).parent / "pooled-format-1.h5ad"


def test_a_file_of_format_1_keeps_opening():
    """Never write this file again: it stands for those that users have."""
    adata = as_pooled(VERSION_1)
    np.testing.assert_array_equal(adata.X, [[5, 6], [5.5, 6.5], [7, np.nan]])
    assert adata.obs["study"].to_dict() == {"GSM1": "GSE1", "GSM2": "GSE1", "t1": "lab"}
    assert list(adata.obs["er/pr"][:2]) == ["+/+", "+/-"]
    assert adata.var["entrez"].to_dict() == {"Hs.9001": "101", "Hs.9002": "102 /// 103"}
    record = adata.uns["geome"]
    assert (record["format_version"], record["ids"]) == (2, "unigene")
    assert list(record["decisions"]["technology"]) == ["", ""]
    assert list(record["decisions"]["scale"]) == ["log2", "linear"]
    assert list(record["sources"].columns) == ["study", "platform", "address", "sha256"]
    np.testing.assert_array_equal(fetch(VERSION_1, offline=True).X, adata.X)


def test_format_1_in_memory_is_brought_up_to_date_and_not_changed():
    adata = anndata.read_h5ad(VERSION_1)
    for current in (as_pooled(adata), fetch(adata, offline=True)):
        assert list(current.uns["geome"]["decisions"]["technology"]) == ["", ""]
    assert "technology" not in adata.uns["geome"]["decisions"]


def test_a_file_of_format_2_keeps_opening():
    """Never write this file again either."""
    adata = as_pooled(VERSION_1.with_name("pooled-format-2.h5ad"))
    assert adata.to_df().round(6).to_dict("list") == {"GeneID:108": [3], "Hs.9001": [2]}
    assert list(adata.var["symbol"]) == ["HLA-X", "GENEA"]
    assert list(adata.uns["geome"]["decisions"]["technology"]) == ["sequencing"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(st.text("a/._ µ", max_size=3), unique=True, max_size=4))
@example(["a/b", "a_b", "_index", "", ".", ".."])
def test_any_column_name_survives(tmp_path, names):
    adata = annotated(["g"], **{name: [name + "x", None] for name in names})
    write_pooled(adata, tmp_path / "a.h5ad")
    obs = read_pooled(tmp_path / "a.h5ad").obs
    assert list(obs.columns) == list(adata.obs.columns) == names
    assert list(obs.iloc[0]) == [name + "x" for name in names]
    assert obs.iloc[1].isna().all()


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fill_the_disk(self, path, **options):
        Path(path).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "a.h5ad").write_text("earlier")
    monkeypatch.setattr(anndata.AnnData, "write_h5ad", fill_the_disk)
    with pytest.raises(GeomeError, match="No space left"):
        write_pooled(annotated(["g"]), tmp_path / "a.h5ad")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_bad_files_are_refused_by_name(tmp_path):
    (tmp_path / "cut.h5ad").write_bytes(VERSION_1.read_bytes()[:5000])
    (tmp_path / "empty.h5ad").touch()
    with h5py.File(tmp_path / "foreign.h5ad", "w") as file:
        file["weights"] = [1, 2]
    for name in ("cut.h5ad", "empty.h5ad", "foreign.h5ad", "absent.h5ad"):
        with pytest.raises(GeomeError, match=f"Cannot read .*{name}"):
            read_pooled(tmp_path / name)


def test_a_newer_format_is_refused(tmp_path):
    adata = annotated(["g"])
    adata.uns["geome"] = {"format_version": 3}
    write_pooled(adata, tmp_path / "a.h5ad")
    for source in (adata, tmp_path / "a.h5ad"):
        for use in (as_pooled, fetch):
            with pytest.raises(GeomeError, match="Upgrade geome"):
                use(source)


def test_as_pooled_takes_any_anndata_and_copies_only_if_it_must():
    adata = annotated(["a", "b"], study=["x", None])
    assert np.shares_memory(as_pooled(adata).X, adata.X)
    assert list(as_pooled(adata).obs["study"]) == ["x", UNNAMED_STUDY]
    assert list(adata.obs) == ["study"]
    adata.X = sparse.csr_matrix(adata.X.astype("float32"))
    dense = as_pooled(adata[1:])
    assert (dense.X.tolist(), dense.X.dtype) == ([[5.5, 6.5]], np.float64)


@pytest.mark.filterwarnings("ignore:.*names are not unique")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: annotated(["a", "a"]), "repeats the gene names a"),
        (lambda: annotated(["a"], ["s", "s"]), "repeats the sample names s"),
        (lambda: annotated(["a"])[:0], "is empty"),
        (lambda: anndata.AnnData(np.full((1, 1), np.nan)), "is empty"),
        (lambda: anndata.AnnData(np.full((1, 1), -np.inf)), "infinite values, in 0"),
        (pd.DataFrame, "not a DataFrame"),
    ],
)
def test_as_pooled_refuses(make, message):
    with pytest.raises(GeomeError, match=message):
        as_pooled(make())


def test_the_limit_of_size_holds_for_the_union(tmp_path, monkeypatch):
    monkeypatch.setattr(pooled, "MOST_POOLED_VALUES", 11)
    sources = table(tmp_path / "a.csv", ["A1", "B1"]), annotated(["A1", "C1"], ["t1", "t2"])
    with pytest.raises(GeomeError, match="4 samples x 3 genes, above the limit"):
        fetch(sources, ids="native")
