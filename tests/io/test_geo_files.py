import gzip
import re

import GEOparse
import numpy as np
import pandas as pd
import pytest
from geo_files import (
    CASES,
    VALUES,
    dataset_text,
    family_text,
    frame,
    matrix_text,
    platform_text,
    zipped,
)
from hypothesis import given
from hypothesis import strategies as st

from geome.errors import GeomeError
from geome.io import geo_text
from geome.io.geo_files import is_geo_file, read_batches, read_platform
from geome.io.geoparse import from_geoparse, is_geoparse

TEXTS = {
    "matrix": matrix_text(characteristics_ch1="heat: 37°C"),
    "family": family_text(characteristics_ch1="heat: 37°C"),
    "dataset": dataset_text().replace("day 3", "37°C"),
}
SAVINGS = {
    "gzip twice": lambda text: gzip.compress(zipped(text)),
    "two gzip members": lambda text: zipped(text[:100]) + zipped(text[100:]),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Latin-1": lambda text: text.encode("latin-1"),
    "no last line end": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "padded by a spreadsheet": lambda text: text.replace('"', "").replace("\n", "\t\t\n").encode(),
    "empty rows": lambda text: re.sub(r"(!\w+_end)", r"\t\t\n\1", text).encode(),
    "quoted numbers": lambda text: re.sub(r"\t(\d+\.\d+)", r'\t"\1"', text).encode(),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("geo") / "download"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_same(batch, other):
    pd.testing.assert_frame_equal(frame(batch), frame(other), check_exact=True)
    pd.testing.assert_frame_equal(batch.obs, other.obs)


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("saving", SAVINGS)
def test_however_it_was_saved(saved, kind, saving):
    [clean] = read_batches(saved(TEXTS[kind]))
    assert "37°C" in clean.obs.iloc[0].to_list()
    path = saved(SAVINGS[saving](TEXTS[kind]))
    assert is_geo_file(path)
    assert_same(*read_batches(path), clean)


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("chunk", [20, 33, 64])
def test_wherever_the_chunks_fall(saved, monkeypatch, kind, chunk):
    [whole] = read_batches(saved(TEXTS[kind]))
    monkeypatch.setattr(geo_text, "_CHUNK", chunk)
    assert_same(*read_batches(saved(TEXTS[kind])), whole)


def test_matrix_of_many_blocks(saved):
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 8000)))
    values = values.rename(index="GSM{}".format, columns=str)
    pd.testing.assert_frame_equal(frame(*read_batches(saved(matrix_text(values)))), values)


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("pack", [str.encode, zipped])
def test_every_truncation_is_refused_or_harmless(saved, kind, pack):
    data = pack(TEXTS[kind])
    [whole] = read_batches(saved(data))
    for length in range(len(data)):
        try:
            [batch] = read_batches(saved(data[:length]))
        except GeomeError:
            continue
        assert_same(batch, whole)


def corrupted(data, random):
    at, size = random.integers(len(data)), random.choice([1, 1, 3, 40])
    new = [random.bytes(size), b"", data[at : at + size] * 2, b"\t", b"\n"][random.integers(5)]
    return data[:at] + new + data[at + size :]


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("pack", [str.encode, zipped])
def test_corruption_never_crashes_or_loses_a_sample(saved, kind, pack):
    data, random, refused = pack(TEXTS[kind]), np.random.default_rng(0), 0
    [whole] = read_batches(saved(data))
    for _ in range(200):
        try:
            batches = read_batches(saved(corrupted(data, random)))
        except GeomeError:
            refused += 1
            continue
        assert sum(len(batch.obs) for batch in batches) == len(whole.obs)
        if pack is zipped:  # Plain text has no checksum to show a changed digit.
            assert_same(*batches, whole)
    assert refused > 20


def test_table_without_markers_is_held_to_its_stated_length(saved):
    old = re.sub(r"!dataset_table.*\n", "", dataset_text())
    old = old.replace("!dataset_title", "!dataset_maximum_probes = 3\n!dataset_title")
    assert read_batches(saved(old))[0].X.shape == (2, 3)
    with pytest.raises(GeomeError, match="incomplete"):
        read_batches(saved(old[: old.index("p3_at")]))


@given(st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=6), min_size=1, max_size=5))
def test_samples_are_joined_on_probe_and_occurrence(saved, listings):
    tables = {
        f"GSM{sample}": pd.Series(np.arange(len(probes)) + 10.0 * sample, index=probes)
        for sample, probes in enumerate(listings)
    }
    values = frame(*read_batches(saved(family_text(tables))))
    for gsm, table in tables.items():
        for probe in set(values.columns):
            found, given = list(values.loc[gsm, [probe]]), list(table[table.index == probe])
            assert found[: len(given)] == given
            assert np.isnan(found[len(given) :]).all()


def test_characteristics_are_merged_and_none_is_lost(saved):
    text = matrix_text(title=["x", "y"], characteristics_ch1=["Cell  Type: B", "cell type:null"])
    text = text.replace(
        "!Sample_title", '!Sample_characteristics_ch1\t"Study: a"\t"age: NA"\n!Sample_title'
    )
    [batch] = read_batches(saved(text))
    assert batch.obs.fillna("-").to_dict("list") == {
        "title": ["x", "y"],
        "source": ["-", "-"],
        "study_characteristic": ["a", "-"],
        "cell type": ["B", "null"],
    }


def test_attribute_values_are_kept_whole(saved):
    [batch] = read_batches(saved(family_text(title="a=b !ko_1", description="see my_table_end")))
    assert batch.obs.loc["GSM1", ["title", "description"]].to_list() == [
        *("a=b !ko_1", "see my_table_end"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\t1.5\t", "\t1,5\t", "'1,5' in the row 'a_at'"),
        ("\t1.5\t", "\t", "2 cells under 3 headings"),
        ('"ID_REF"\t"GSM1"\t"GSM2"', '"ID_REF"\t"GSM2"\t"GSM1"', "not those of"),
        ('\t"heat: 37°C"\t', "\t", "1 cells for 2 samples"),
        ("\t", ",", "tab-separated"),
        ("!Sample_platform_id", "!Sample_data_row_count\t2000000000\t1\n!Sample_x", "limit"),
    ],
)
def test_faults_in_a_matrix_are_named(saved, old, new, cause):
    with pytest.raises(GeomeError, match=cause):
        read_batches(saved(TEXTS["matrix"].replace(old, new)))


@pytest.mark.parametrize(
    ("series_type", "attributes", "assay"),
    [
        ("Methylation profiling by genome tiling array", {"type": "genomic"}, "methylation"),
        ("Methylation profiling by array", {"type": "RNA"}, "methylation"),
        ("SNP genotyping by SNP array", {"molecule_ch1": "genomic DNA"}, "genotyping"),
        ("Genome variation profiling by array", {"type": "genomic"}, "CGH"),
        ("Genome binding/occupancy profiling by array", {"type": "genomic"}, "ChIP"),
        ("Protein profiling by protein array", {"type": "protein"}, "protein"),
        ("Other", {"type": "SRA"}, "sequencing"),
    ],
)
def test_other_assays_are_refused_by_name(saved, series_type, attributes, assay):
    family = family_text(**attributes).replace("GSE1\n", f"GSE1\n!Series_type = {series_type}\n")
    for text in family, matrix_text(series=[("type", series_type)], **attributes):
        with pytest.raises(GeomeError, match=assay):
            read_batches(saved(text))


def test_genomic_reference_channel_is_still_expression(saved):
    text = matrix_text(molecule_ch1="genomic DNA", molecule_ch2="total RNA", channel_count="2")
    assert read_batches(saved(text))[0].uns["channels"] == 2


def test_mixed_species_get_a_column(saved):
    species = ["Homo sapiens", "Pan troglodytes"]
    [batch] = read_batches(saved(matrix_text(organism_ch1=species)))
    assert list(batch.obs["organism"]) == species


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("GSE1_series_matrix.txt.gz", bytes(100), True),
        ("GSE1_family.soft.gz", b"\x1f\x8b\x08", True),
        ("GSE1_series_matrix.txt", b"ID_REF\tGSM1\na\t1\n!series_matrix_table_end\n", False),
        ("GSE1.csv", b"gene,a\nTP53,1\n", False),
        ("GSE1.xlsx", b"PK\x03\x04\0", False),
        ("mine.csv", b"", False),
    ],
)
def test_users_tables_are_told_from_failed_downloads(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert is_geo_file(tmp_path / name) == expected


def test_platform_with_short_rows_and_latin_1(saved):
    platform = read_platform(saved(platform_text(rows="a\nb\t5 µM\n").encode("latin-1")))
    assert platform.table["GENE"].to_dict() == {"a": "", "b": "5 µM"}


def test_wrong_kind_of_file_is_named(saved, tmp_path):
    with pytest.raises(GeomeError, match="describes a platform"):
        read_batches(saved(platform_text()))
    with pytest.raises(GeomeError, match=r"several platforms \(GPL1, GPL2\)"):
        read_platform(saved(platform_text() + platform_text("GPL2")))
    with pytest.raises(GeomeError, match="incomplete"):
        read_platform(saved(platform_text()[:-25]))
    with pytest.raises(GeomeError, match="Cannot read"):
        read_batches(tmp_path / "absent")


def test_geoparse_series_regains_its_ids(saved):
    parsed = GEOparse.get_GEO(filepath=str(saved(family_text())), geotype="GSE", silent=True)
    [batch] = from_geoparse(parsed)
    pd.testing.assert_frame_equal(frame(batch), VALUES)
    genes = batch.uns["platform_table"].table["GENE"]
    assert genes.to_dict() == {
        "a_at": "101",
        "007": "102",
        "NA": "",
    }
    assert is_geoparse(parsed)
    assert not is_geoparse(VALUES)


def test_matrix_that_geoparse_read_as_empty_is_refused():
    path = str(CASES / "GSE9900001_series_matrix.txt.gz")
    with pytest.raises(GeomeError, match="give the accession or the file"):
        from_geoparse(GEOparse.get_GEO(filepath=path, silent=True))


def test_matrix_with_every_cell_quoted(saved):
    quoted = re.sub(r"[^\t\n]+", r'"\g<0>"', TEXTS["matrix"].replace('"', ""))
    assert_same(*read_batches(saved(quoted)), *read_batches(saved(TEXTS["matrix"])))


def test_a_submitters_log_of_zero_is_missing(saved):
    [batch] = read_batches(saved(matrix_text(VALUES.replace(1.5, -np.inf))))
    pd.testing.assert_frame_equal(frame(batch), VALUES.replace(1.5, np.nan))


def test_samples_keep_their_values_beside_empty_ones_and_other_platforms(saved):
    values = pd.DataFrame({"a": [np.nan, 2, 3, 4]}, index=["GSM1", "GSM2", "GSM3", "GSM4"])
    path = saved(matrix_text(values, platform=["GPL1", "GPL2", "GPL1", "GPL2"]))
    assert {batch.uns["platform"]: frame(batch)["a"].to_dict() for batch in read_batches(path)} == {
        "GPL1": {"GSM3": 3},
        "GPL2": {"GSM2": 2, "GSM4": 4},
    }
