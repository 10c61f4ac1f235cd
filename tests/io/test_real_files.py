"""Real GEO files, against a description of them and against a naive reader."""

import gzip
import json
import re

import GEOparse
import numpy as np
import pandas as pd
import pytest
from geo_files import fetch_bulk, frame

from geome.errors import GeomeError
from geome.io.geo import fetch_batches, fetch_platform
from geome.io.geo_files import read_batches, read_platform
from geome.io.geoparse import from_geoparse, is_geoparse

REFUSED = {
    "GSE105845": "sequencing",
    "GSM2795971": "sequencing",
    "GSE99709": "sequencing",
    "GSE2122": "SAGE",
    "GSE28383": "no data table",
    "GSE98737": "incomplete",
}
PLATFORMS = {"GPL20814", "GPL4133", "GPL4134", "GPL96", "GPL97", "GPL2529"}


def naive_samples(path):
    data = path.read_bytes()
    text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode("latin-1")
    for record in re.split(r"\n\^SAMPLE = ", "\n" + text.replace("\r\n", "\n"))[1:]:
        table = record.partition("!sample_table_begin\n")[2].partition("\n!sample_table_end")[0]
        header, *rows = (line.split("\t") for line in table.split("\n") if line)
        at = header.index("VALUE")
        texts = {row[0]: "".join(row[at : at + 1]).strip().lower() for row in rows}
        numbers = {probe: float(text) for probe, text in texts.items() if text not in ("", "null")}
        yield record.partition("\n")[0], numbers


def check_platform(platform, table):
    assert len(platform.table) == table["n_rows"]
    assert [name.removesuffix(".1").removesuffix(".2") for name in platform.table] == table[
        "columns"
    ][1:]
    row = [platform.table.index[0], *platform.table.iloc[0]]
    assert [cell[:60] for cell in row[: len(table["first_row"])]] == [
        c[:60] for c in table["first_row"]
    ]


def check_study(path, described):
    batches = read_batches(path)
    tables = described.get("tables", {})
    if "n_probes" in described:
        values = frame(batches[0])
        assert values.shape == (described["n_samples"], described["n_probes"])
        assert values.isna().sum().sum() == described["n_missing"]
        for sample, probe, value in described["cells"]:
            np.testing.assert_equal(values.loc[sample, probe], np.nan if value is None else value)
    elif path.name.startswith("GDS"):
        [table] = tables.values() or [described["unmarked_table"]]
        values, first = frame(batches[0]), table["first_row"]
        assert (list(values.index), values.shape[1]) == (table["columns"][2:], table["n_rows"])
        assert list(values[first[0]])[: len(first) - 2] == [float(cell) for cell in first[2:]]
    else:
        rows = {gsm: row for batch in batches for gsm, row in frame(batch).iterrows()}
        assert len(rows) == described["n_samples"]
        for gsm, numbers in naive_samples(path):
            assert rows[gsm].dropna().to_dict() == numbers, (path, gsm)
        for batch in batches:
            if batch.uns["platform"] in tables:
                check_platform(batch.uns["platform_table"], tables[batch.uns["platform"]])


def test_every_file_reads_as_described(shared):
    for name, described in json.loads((shared / "geo" / "expected.json").read_text()).items():
        if not isinstance(described, dict):
            continue
        path = shared / "geo" / name
        accession = re.split("[._]", path.name)[0]
        if accession in REFUSED:
            with pytest.raises(GeomeError, match=REFUSED[accession]):
                read_batches(path)
        elif accession in PLATFORMS:
            check_platform(read_platform(path), *described["tables"].values())
        else:
            check_study(path, described)


@pytest.mark.parametrize("series", ["GSE19161", "GSE51280"])
def test_matrix_equals_soft(shared, series):
    folder = shared / "geo/mirror/geo/series" / f"{series[:5]}nnn" / series
    [matrix] = read_batches(folder / "matrix" / f"{series}_series_matrix.txt.gz")
    [soft] = read_batches(folder / "soft" / f"{series}_family.soft.gz")
    pd.testing.assert_frame_equal(frame(matrix), frame(soft), check_like=True, check_exact=True)
    pd.testing.assert_frame_equal(matrix.obs, soft.obs, check_like=True)


def test_dataset_is_half_of_its_series(mirror):
    u133a, u133b = fetch_batches(" gse781 ")
    [dataset] = fetch_batches("GDS507")
    assert [batch.uns["platform"] for batch in (u133a, dataset)] == ["GPL96", "GPL97"]
    assert dataset.uns["study"] == "GSE781"
    pd.testing.assert_frame_equal(frame(dataset), frame(u133b), check_like=True)
    assert dataset.obs["title"].to_dict() == u133b.obs["title"].to_dict()
    assert dataset.obs["disease state"].value_counts().to_dict() == {"RCC": 9, "normal": 8}


@pytest.mark.parametrize(
    ("platform", "probes", "route"),
    [("GPL97", 22645, "annot"), ("GPL96", 22283, "acc.cgi"), ("GPL9717", 658, "family")],
)
def test_each_route_to_a_platform(mirror, platform, probes, route):
    found = fetch_platform(platform, series="GSE19161")
    assert (found.accession, len(found.table), found.organism) == (platform, probes, "Homo sapiens")
    assert re.match(rf"https://\w+\.ncbi\.nlm\.nih\.gov/.*{route}", found.origin.address)


def test_bulk_file(mirror, shared):
    name = "gene/DATA/ARCHIVE/gene2unigene"
    assert fetch_bulk(name) == (shared / "geo/mirror" / name).read_bytes()


@pytest.mark.parametrize("name", ["GSE50664", "GSE14618", "GDS472"])
def test_geoparse_objects_give_what_their_files_give(shared, name):
    path = shared / "geo/files/Gemma" / f"{name}.soft.gz"
    parsed = GEOparse.get_GEO(filepath=str(path), silent=True)
    assert is_geoparse(parsed)
    for theirs, ours in zip(from_geoparse(parsed), read_batches(path), strict=True):
        assert (theirs.uns["study"], theirs.uns["platform"]) == (
            ours.uns["study"],
            ours.uns["platform"],
        )
        pd.testing.assert_frame_equal(frame(theirs), frame(ours))
        pd.testing.assert_frame_equal(theirs.obs, ours.obs)
        if ours.uns["platform_table"]:
            genes = ours.uns["platform_table"].table.filter(["GENE", "ENTREZ_GENE_ID"])
            table = theirs.uns["platform_table"].table
            pd.testing.assert_frame_equal(table[genes.columns], genes)
