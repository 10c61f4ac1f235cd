from pathlib import Path

import pytest
from pool_files import table

from geome.io.h5ad import read_pooled

pytestmark = pytest.mark.usefixtures("ncbi")


def test_the_output_is_named_after_the_sources_and_replaces_nothing(geome_command):
    table("a.csv", ["GENEA", "GENED", "NOVEL"], shift=123)
    table("b.csv", ["GENEA"], ["t1", "t2"])
    done = geome_command("fetch", "a.csv", "b.csv")
    assert done.returncode == 0
    printed = " ".join(done.stdout.split())
    assert "a 2 linear values floored at 1, then log2 0" in printed
    assert "a 3 2 0 1 2 row names" in printed
    assert printed.endswith("Wrote a_b.h5ad")
    assert read_pooled("a_b.h5ad").X[0, 0] == 7
    assert "Wrote a_b-2.h5ad" in geome_command("fetch", "a_b.h5ad").stdout


def test_options_for_all_sources_and_for_one(geome_command):
    table("a.csv", ["GENEA"], shift=3)
    table("b.csv", ["GENEA"], ["t1", "t2"], shift=3)
    options = "--scale", "linear", "--scale", "b.csv=log2", "--study", "lab", "--ids", "symbol"
    assert geome_command("fetch", "a.csv", "b.csv", *options, "-o", "p.h5ad").returncode == 0
    pooled = read_pooled("p.h5ad")
    assert list(pooled.to_df()["GENEA"][::2]) == [3, 8]
    assert set(pooled.obs["study"]) == {"lab"}
    twice = geome_command("fetch", "a.csv", "--scale", "ln", "--scale", "log2")
    assert twice.returncode
    assert "both given" in twice.stderr


@pytest.mark.parametrize("output", ["in.h5ad", "in.h5ad/out.h5ad", "out.csv", "."])
def test_a_bad_output_is_refused_before_any_download(geome_command, ncbi, output):
    Path("in.h5ad").write_text("earlier")
    done = geome_command("fetch", "GSE1", "in.h5ad", "-o", output)
    assert (done.returncode, ncbi.requests) == (1, [])
    assert done.stderr.startswith("geome: Cannot write")
    assert Path("in.h5ad").read_text() == "earlier"


def test_an_unknown_accession_leaves_the_earlier_output(geome_command):
    Path("out.h5ad").write_text("earlier")
    done = geome_command("fetch", "GSE1", "-o", "out.h5ad")
    assert done.returncode == 1
    assert "GSE1 was not found" in done.stderr
    assert Path("out.h5ad").read_text() == "earlier"
