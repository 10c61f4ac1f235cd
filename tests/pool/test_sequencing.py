"""Reads and qPCR cycles, as tables and by accession."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from geo_files import matrix_text, zipped
from hypothesis import given
from hypothesis import strategies as st
from pool_files import first_sample, series

import geome
from geome import GeomeError, fetch
from geome.pool.scale import to_log2

RANDOM = np.random.default_rng(0)
MEANS = 2 ** RANDOM.normal(4, 4, 2000)
COUNTS = RANDOM.poisson(MEANS * RANDOM.uniform(0.5, 2, (6, 1))).astype(float)
CPM = COUNTS / COUNTS.sum(axis=1, keepdims=True) * 1e6
CYCLES = RANDOM.normal(26, 3, (6, 40)).round(2)
COUNTS_FILE = "/geo/rnaseq_counts/GSEnnn/GSE1_raw_counts_GRCh38.p13_NCBI.tsv.gz"
SUPPLEMENT = "ftp://ftp.ncbi.nlm.nih.gov/geo/series/GSEnnn/GSE1/suppl/GSE1_{}"


def study(values, rows=None, **obs):
    rows = rows or [f"G{number}" for number in range(values.shape[1])]
    samples = pd.DataFrame(obs, index=[f"s{number}" for number in range(len(values))])
    return AnnData(np.array(values, float), samples, pd.DataFrame(index=rows))


def decided(pooled):
    return pooled.uns["geome"]["decisions"][["scale", "technology"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        (COUNTS, "counts"),
        (COUNTS * np.where(np.arange(2000) % 3, 1, 1.013), "counts"),
        (CPM, "tpm"),
        (CPM * 0.4, "tpm"),
        (np.log2(CPM.clip(1)), "log2"),
    ],
    ids=["counts", "estimated counts", "TPM", "FPKM", "logs"],
)
def test_every_form_of_the_same_reads_gives_the_same_values(values, scale):
    for rows in (slice(None), slice(2, 3)):
        pooled = fetch(study(values[rows]), ids="native")
        assert decided(pooled) == [[scale, "sequencing"]]
        np.testing.assert_allclose(pooled.X, np.log2(CPM[rows].clip(1)), atol=0.02)


@given(st.floats(0.01, 100), st.sampled_from(["counts", "tpm"]))
def test_depth_changes_nothing(depth, scale):
    np.testing.assert_allclose(to_log2(COUNTS * depth, scale)[0], to_log2(COUNTS, scale)[0])


def test_a_few_genes_of_tpm_keep_their_units():
    assert first_sample(fetch(study(np.array([[4, 16]])), ids="native", scale="tpm")) == {
        "G0": 2,
        "G1": 4,
    }


def test_the_rows_of_one_gene_add_up_and_unmapped_reads_count(ncbi):
    rows = ["GENEA", "OLDA", "GENED", "NOVEL"]
    pooled = fetch(study(np.array([[3, 5, 0, 999_992]]), rows), ids="entrez", scale="counts")
    assert first_sample(pooled) == pytest.approx({"101": 3, "104": 0})


def test_an_arrays_probes_are_never_reads():
    probes = [f"{number}_at" for number in range(2000)]
    assert decided(fetch(study(COUNTS, probes), ids="native")) == [["linear", "array"]]


def test_a_failed_library_is_not_taken_for_logs():
    pooled = fetch(study(np.vstack([COUNTS, np.minimum(COUNTS[0] // 200, 40)])), ids="native")
    assert decided(pooled) == [["counts", "sequencing"]]


def test_an_anndata_of_counts_is_called_as_if_fetched():
    labels = ["a", "b"] * 6
    counts = RANDOM.poisson(MEANS * np.where(np.arange(2000) < 200, [[1], [3]] * 6, 1))
    model = geome.train(fetch(study(counts, label=labels), ids="native"), "label")
    direct, fetched = (
        model.predict(d) for d in (study(counts), fetch(study(counts), ids="native"))
    )
    pd.testing.assert_frame_equal(direct, fetched)
    assert list(direct["predicted"]) == labels


def test_the_technology_outlasts_pooling_again(ncbi):
    pooled = fetch(study(np.array([[3, 4]]), ["GENEA", "GENED"]), scale="counts")
    assert decided(fetch(pooled, ids="symbol")) == [
        ["counts", "sequencing"],
        ["log2", "sequencing"],
    ]


def test_cycles_are_turned_round_where_they_show_themselves():
    for mark in (40, 999):
        cycles = np.where(CYCLES > 30, mark, CYCLES)
        pooled = fetch(study(cycles), ids="native")
        assert decided(pooled) == [["ct", "qPCR"]]
        np.testing.assert_allclose(pooled.X, np.where(CYCLES > 30, 0, 40 - CYCLES))


def test_cycles_that_may_be_logs_are_refused_until_the_user_says():
    for use in (lambda data: fetch(data, ids="native"), lambda data: geome.train(data, "label")):
        with pytest.raises(GeomeError, match=r"qPCR cycles.*--scale ct"):
            use(study(CYCLES, label=["a", "b"] * 3))
    np.testing.assert_allclose(fetch(study(CYCLES), ids="native", scale="ct").X, 40 - CYCLES)
    np.testing.assert_allclose(fetch(study(CYCLES), ids="native", scale="log2").X, CYCLES)


def test_a_source_that_says_qpcr_gives_cycles_or_a_refusal(ncbi):
    def plate(values):
        table = pd.DataFrame(values, [f"GSM{n}" for n in range(6)]).rename(columns="G{}".format)
        return series("GSE1", table, series=[("type", "Expression profiling by RT-PCR")])

    assert decided(fetch(plate(CYCLES), ids="native")) == [["ct", "qPCR"]]
    study(CYCLES - 22).to_df().T.rename_axis("gene").to_csv("liver_dCt.csv")
    for differences in (plate(CYCLES - 22), "liver_dCt.csv"):
        with pytest.raises(GeomeError, match="qPCR cycles"):
            fetch(differences, ids="native")


def test_cells_are_refused_by_name(ncbi):
    named = study(COUNTS[:2])
    named.obs_names = ["AAACCTGAGAAGGCCT-1", "AAACCTGAGACAGACC-1"]
    Path("10x").mkdir()
    Path("10x/matrix.mtx.gz").touch()
    for source in (named, study(RANDOM.poisson(0.1, (100, 5000))), "10x", "10x/matrix.mtx.gz"):
        with pytest.raises(GeomeError, match="single-cell"):
            fetch(source, ids="native")


@pytest.fixture
def sequenced(ncbi):
    """Publish GSE1, a series of three sequenced samples."""

    def publish(about=(), **attributes):
        empty = pd.DataFrame(index=["GSM1", "GSM2", "GSM3"])
        attributes = {
            "type": "SRA",
            "title": list("abc"),
            "organism_ch1": "Homo sapiens",
        } | attributes
        text = matrix_text(empty, "GPL9", about, **attributes)
        ncbi.files["/geo/series/GSEnnn/GSE1/matrix/GSE1_series_matrix.txt.gz"] = zipped(text)
        return text

    return publish


def test_ncbis_counts_meet_their_samples_by_gsm(ncbi, sequenced, capsys):
    text = sequenced()
    ncbi.files[COUNTS_FILE] = zipped("GeneID\tGSM3\tGSM1\n101\t2\t8\n104\t999998\t999992\n")
    pooled = fetch("GSE1")
    assert pooled.to_df()["Hs.9001"].to_dict() == pytest.approx({"GSM1": 3, "GSM3": 1})
    assert list(pooled.obs["title"]) == ["a", "c"]
    assert decided(pooled) == [["counts", "sequencing"]]
    assert "no counts at NCBI): GSM2" in capsys.readouterr().err
    assert pooled.uns["geome"]["sources"]["address"].str.endswith(COUNTS_FILE).any()
    np.testing.assert_array_equal(fetch("GSE1", offline=True).X, pooled.X)
    Path("GSE1.txt").write_text(text)
    with pytest.raises(GeomeError, match=r"give the series' accession \(GSE1\)"):
        fetch("GSE1.txt")


def test_counts_that_are_cut_short_are_refused(ncbi, sequenced):
    sequenced()
    ncbi.files[COUNTS_FILE] = zipped("GeneID\tGSM1\n101\t100\n104\t10")
    with pytest.raises(GeomeError, match="incomplete"):
        fetch("GSE1")


def test_without_counts_the_authors_tables_are_listed(sequenced):
    sequenced([("supplementary_file", SUPPLEMENT.format(n)) for n in ("tpm.csv.gz", "tracks.bw")])
    with pytest.raises(GeomeError, match=r"(?s)no counts.*give its path.*https:.*tpm\.csv\.gz$"):
        fetch("GSE1")


@pytest.mark.parametrize(
    ("about", "attributes", "assay"),
    [
        ([], {"library_source": "transcriptomic single cell"}, "single-cell"),
        ([("title", "A single-cell atlas of the lung")], {}, "single-cell"),
        ([("supplementary_file", SUPPLEMENT.format("barcodes.tsv.gz"))], {}, "single-cell"),
        ([], {"library_strategy": "ChIP-Seq"}, "ChIP-Seq"),
    ],
)
def test_other_sequencing_is_refused_by_name(sequenced, about, attributes, assay):
    sequenced(about, **attributes)
    with pytest.raises(GeomeError, match=assay):
        fetch("GSE1")


def test_a_real_sequencing_series_pools_with_arrays(mirror):
    pooled = fetch("GSE164073", "GSE55235")
    assert pooled.n_obs == 48
    assert decided(pooled) == [["counts", "sequencing"], ["linear", "array"]]
    assert np.isfinite(pooled.X[:18]).all(axis=0).sum() > 15_000
    means = pooled.to_df().groupby(pooled.obs["study"]).mean().dropna(axis=1)
    assert means.T.corr().iloc[0, 1] > 0.5
