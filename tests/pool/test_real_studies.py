import numpy as np
import pandas as pd
import pytest

from geome import fetch, read
from geome.io import geo
from geome.io.geo_files import read_platform
from geome.pool.gene_columns import ColumnJudge, name_rank
from geome.pool.gene_tables import NO_GENES
from geome.pool.scale import guess_scale

pytestmark = pytest.mark.usefixtures("mirror")


def test_two_series_pool_onto_unigene():
    pooled = fetch("GSE55235", "GSE55457")
    assert pooled.n_obs == 63
    assert pooled.n_vars > 12_000
    assert np.isfinite(pooled.X).all()
    # The lowest cluster alone would merge these two.
    assert {"A2M", "HDAC1"} <= set(pooled.var["symbol"])
    batch = geo.fetch_batches("GSE55235")[0]
    genes = geo.fetch_platform("GPL96").table["ENTREZ_GENE_ID"].reindex(batch.var_names)
    expected = np.log2(batch.X[:, genes == "7157"].clip(1)).mean(axis=1)
    np.testing.assert_allclose(pooled[:30, pooled.var["symbol"] == "TP53"].X[:, 0], expected)


def test_gse781_pools_both_chips_and_can_join_them():
    pooled = fetch("GDS507", "GSE781")
    assert pooled.obs["platform"].value_counts().to_dict() == {"GPL96": 17, "GPL97": 17}
    assert pooled.obs["disease state"].count() == 17
    joined = fetch(pooled, join_chips=True)
    assert joined.shape == (17, pooled.n_vars)
    assert np.isfinite(joined.X).all()
    assert (pooled.obs.groupby("arrays")["source"].nunique() == 1).all()


@pytest.mark.parametrize("ids", ["symbol", "unigene"])
def test_the_bladder_tables_pool(shared, ids):
    pooled = fetch(sorted(shared.glob("data/bladder/*.csv.gz")), ids=ids)
    assert (pooled.n_obs, pooled.obs["study"].nunique()) == (225, 6)
    assert (~np.isnan(pooled.X)).any(axis=0).all()
    assert pooled.to_df().groupby(pooled.obs["study"]).count().all().sum() > 2000
    assert pooled[:, pooled.var["symbol"] == "A2M"].to_df().loc["GSM2505"].item() == 10.8455


@pytest.mark.parametrize(
    ("folder", "scale"),
    [
        *[(folder, "log2") for folder in ("bladder", "prostate")],
        *[(folder, "linear") for folder in ("golub", "gcm", "oral")],
        ("srbct", "ratio"),
    ],
)
def test_real_tables_and_each_of_their_samples_get_the_right_scale(shared, folder, scale):
    paths = list(shared.glob(f"data/{folder}/*.csv.gz"))
    assert paths
    for path in paths:
        assert list(fetch(path, ids="native").uns["geome"]["decisions"]["scale"]) == [scale]
        assert {guess_scale(sample[None]) for sample in read(path).X} == {scale}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("GEOparse/GPL4133.txt", ("GENE", "GENE_SYMBOL", "UNIGENE_ID")),
        ("GEOparse/soft_ex_family.txt", (None, "Gene_Sym", None)),
        ("Gemma/GPL222_family.soft.gz", (None, None, "UNIGENE_ID")),
        ("Gemma/GSE13949.soft.gz", ("gene_assignment", "gene_assignment", None)),
        ("Gemma/GSE1623_family.soft.txt.gz", ("LOCUSLINK", "Gene Symbol", "UNIGENE")),
        ("Gemma/GSE26927.soft.gz", (None, "SYMBOL", None)),
        ("Gemma/GSE3434_family.soft.gz", (None, "Gene_Sym", "UNIGENE")),
        ("Gemma/GSE50664.soft.gz", ("GENE", "GENE_SYMBOL", "UNIGENE_ID")),
        ("../mirror/geo/query/GPL96.txt.gz", ("ENTREZ_GENE_ID", "Gene Symbol", None)),
        (
            "../mirror/geo/platforms/GPLnnn/GPL97/annot/GPL97.annot.gz",
            ("Gene ID", "Gene symbol", "UniGene ID"),
        ),
        (
            "../mirror/geo/series/GSE12nnn/GSE12080/soft/GSE12080_family.soft.gz",
            (None, "ORF", "UNIGENE_ID"),
        ),
    ],
)
def test_real_platforms_gene_columns(shared, name, expected):
    platform = read_platform(shared / "geo" / "files" / name)
    found = ColumnJudge(platform.organism, NO_GENES).find(platform.table)
    names = {column.kind: column.name for column in found}
    assert tuple(map(names.get, ("entrez", "symbol", "unigene"))) == expected


def test_accessions_lead_to_the_same_genes_as_entrez_ids():
    by_gene, by_sequence = (
        fetch("GDS507", gene_column=c) for c in ("Gene ID", "GenBank Accession")
    )
    both = by_gene.var_names.intersection(by_sequence.var_names)
    assert len(both) > 0.85 * by_gene.n_vars
    assert np.isclose(by_gene[:, both].X, by_sequence[:, both].X).all(axis=0).mean() > 0.7


def test_the_survey_of_column_names(shared):
    survey = pd.read_csv(shared / "geo" / "platform-columns.tsv.gz", sep="\t", index_col=0)
    names = survey.iloc[:, 0].str.split("|").explode()
    common = names.value_counts().loc[lambda counts: counts >= 5].index
    for kind, pattern in (
        ("entrez", "entrez|locuslink"),
        ("symbol", "symbol"),
        ("unigene", "^unig"),
    ):
        promising = common[common.str.contains(pattern, case=False)]
        refused = {name for name in promising if name_rank(name, kind) is None}
        assert len(promising) >= 5
        assert all("related" in name.lower() for name in refused), refused
    for name in ("RANGE_GB", "PT_ACC", "SPOT_ID", "Gene Title", "SEQUENCE", "Clone plate ID"):
        kinds = ("entrez", "symbol", "unigene", "accession", "clone")
        assert {name_rank(name, kind) for kind in kinds} == {None}
