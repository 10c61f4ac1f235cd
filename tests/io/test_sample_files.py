"""Files as sequencing pipelines write them, through the public functions."""

import gzip
from pathlib import Path

import numpy as np
import pytest

import geome
from geome import GeomeError

GENES = [f"ENSG{number:011}.{number % 7 + 1}" for number in range(1, 61)]
COUNTS = np.random.default_rng(0).poisson(np.geomspace(2, 9000, len(GENES)), (3, len(GENES)))
STAR_SUMMARY = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]

#: Each pipeline's file name, the lines above its genes, a gene's line, and the lines below.
PIPELINES = {
    "HTSeq": ("{}.htseq.counts.gz", "", "{gene}\t{n}", "__no_feature\t90000\n__ambiguous\t70\n"),
    "HTSeq with symbols": ("{}.txt", "", "{gene}\tSYM{i}\t{n}", "__no_feature\t\t90000\n"),
    "HTSeq, saved again": ("{}.csv", "", "{gene},{n},", ""),
    "STAR": (
        "{}_ReadsPerGene.out.tab",
        "".join(f"{name}\t90000\t90000\t90000\n" for name in STAR_SUMMARY),
        "{gene}\t{n}\t{half}\t{i}",
        "",
    ),
    "featureCounts": (
        "{}/counts.txt",
        '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"\n'
        "Geneid\tChr\tStart\tEnd\tStrand\tLength\tAligned.out.bam\n",
        "{gene}\tchr1;chr1;chr1\t10;20;{i}\t15;25;{i}\t+;+;+\t{length}\t{n}",
        "",
    ),
    "GDC": (
        "id-{0}/{0}.rna_seq.augmented_star_gene_counts.tsv",
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\t"
        "stranded_second\ttpm_unstranded\tfpkm_unstranded\tfpkm_uq_unstranded\n"
        + "".join(f"{name}\t\t\t90000\t90000\t90000\t\t\t\n" for name in STAR_SUMMARY),
        "{gene}\tSYM{i}\tprotein_coding\t{n}\t{half}\t{i}\t{tpm}\t{fpkm}\t{fpkm}",
        "",
    ),
    "salmon": (
        "{}/quant.genes.sf",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\n",
        "{gene}\t{length}\t{length}.25\t{tpm}\t{n}.000",
        "",
    ),
    "RSEM": (
        "{}.genes.results",
        "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n",
        "{gene}\tENST1,ENST2,ENST{i}\t{length}.00\t{length}.25\t{n}.00\t{tpm}\t{fpkm}",
        "",
    ),
    "GEO's sample table": (
        "{}.txt",
        "ID_REF\tVALUE\tABS_CALL\tDETECTION P-VALUE\n",
        "{gene}\t{n}\tP\t0.0{i}",
        "",
    ),
}


def write(pipeline, sample, counts, folder="run", genes=GENES):
    name, above, line, below = PIPELINES[pipeline]
    lines = [
        line.format(gene=gene, i=i, n=n, half=n // 2, length=900 + i, tpm=n / 8, fpkm=n / 16) + "\n"
        for i, (gene, n) in enumerate(zip(genes, counts, strict=True))
    ]
    path, text = Path(folder, name.format(sample)), (above + "".join(lines) + below).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def write_all(pipeline, folder="run"):
    return [write(pipeline, f"P{i}", counts, folder) for i, counts in enumerate(COUNTS)]


def fetch(*sources, **options):
    """Pool the values as they are."""
    return geome.fetch(*sources, ids="native", **{"scale": "log2"} | options)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_folder_or_its_files_are_one_study_of_counts(pipeline):
    files = write_all(pipeline)
    for name in ("README.txt", "MANIFEST.txt", "samples.csv", "a.txt.summary", "a.bam", ".a.txt"):
        Path("run", name).write_text("not, a\nsample's, file\n")
    table = geome.read("run")
    assert (table.obs_names.tolist(), table.var_names.tolist()) == (["P0", "P1", "P2"], GENES)
    assert table.obs.columns.tolist() == ["study", "platform", "title", "source"]
    np.testing.assert_array_equal(table.X, COUNTS)
    pooled = fetch(files)
    assert pooled.obs["study"].to_dict() == {"P0": "run", "P1": "run", "P2": "run"}
    assert len(pooled.uns["geome"]["sources"]) == 3
    np.testing.assert_array_equal(pooled.to_df()[GENES], fetch("run").to_df()[GENES])
    np.testing.assert_array_equal(geome.read(files[1]).X, COUNTS[1:2])


def test_gene_tables_are_picked_from_a_pipelines_other_files():
    write_all("salmon")
    Path("run/P0/quant.sf").write_text("Name\tTPM\nENST00000000001\t1.5\n")
    Path("run/merged.tsv").write_text("gene\ta\tb\nTP53\t1\t2\n")
    assert geome.read("run").shape == COUNTS.shape


def test_the_signal_is_chosen_in_the_shell_and_the_choice_is_told_once(geome_command):
    files = write_all("RSEM")
    options = ["--ids", "native", "--scale", "log2", "--signal", "tpm", "-o", "a.h5ad"]
    done = geome_command("fetch", *files, *options)
    assert done.stderr.count("read TPM; not read as expression values: transcript_id") == 1
    np.testing.assert_array_equal(fetch("a.h5ad", scale=None).to_df()[GENES], COUNTS / 8)


def test_folders_and_options_set_studies_apart():
    first = write_all("salmon", "a")
    second = [write("salmon", f"Q{i}", counts + 1, "b") for i, counts in enumerate(COUNTS)]
    assert fetch(first + second).obs["study"].tolist() == list("aaabbb")
    named = fetch(first, study={str(first[1]): "x"})
    assert named.obs["study"].to_dict() == {"P0": "a", "P1": "x", "P2": "a"}


def test_files_are_joined_by_gene_and_not_by_row():
    write("HTSeq", "P0", COUNTS[0][:-1], genes=GENES[:-1])
    write("HTSeq", "P1", COUNTS[1][:0:-1], genes=GENES[:0:-1])
    expected = COUNTS[:2].astype(float)
    expected[0, -1] = expected[1, 0] = np.nan
    np.testing.assert_array_equal(geome.read("run").to_df()[GENES], expected)


def test_files_of_other_genes_are_another_study():
    other = write("HTSeq", "Q", COUNTS[0] + 1, genes=[*GENES[:20], *(f"{i}_at" for i in range(40))])
    assert fetch(*write_all("HTSeq"), other).obs["study"].value_counts().tolist() == [3, 1]
    with pytest.raises(GeomeError, match=r"Q\.htseq.* has other genes"):
        fetch("run")


def test_counts_and_tpm_are_not_joined():
    write_all("salmon")
    rows = "".join(f"{gene}\t{i}.5\t{i}.25\n" for i, gene in enumerate(GENES))
    Path("run/P1/quant.genes.sf").write_text("Name\tTPM\tFPKM\n" + rows)
    with pytest.raises(GeomeError, match=r"P1.quant\.genes\.sf has other genes or another measure"):
        geome.read("run")


def test_a_folder_that_is_no_study_is_refused():
    Path("run").mkdir()
    with pytest.raises(GeomeError, match="run is a folder with no tables"):
        geome.read("run")
    files = write_all("HTSeq")
    Path("run/P0.txt").write_bytes(files[0].read_bytes())
    with pytest.raises(GeomeError, match=r"named for one sample: run.P0\.htseq.*run.P0\.txt"):
        geome.read("run")
    Path("run/P0.txt").write_text("gene\ta\tb\nTP53\t1\t2\n")
    with pytest.raises(GeomeError, match=r"P0\.txt holds 2 samples"):
        geome.read("run")
