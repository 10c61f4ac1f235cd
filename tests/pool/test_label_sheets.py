import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st

from geome import GeomeError
from geome.files import write_csv
from geome.io.table import read_sheet
from geome.pool.labels import match_ids, resolve_labels

SAMPLES = ["GSM1", "GSM2", "GSM3", "GSM4"]
LABELS = ["tumour", "normal", "tumour", None]
ROWS = "GSM3,tumour\nGSM2,normal\nGSM1,tumour\n"


def data(samples=SAMPLES, **columns):
    return AnnData(np.zeros((len(samples), 1)), obs=pd.DataFrame(columns, index=samples))


def listed(labels):
    return [None if pd.isna(name) else name for name in labels]


@pytest.fixture
def sheet(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
        return tmp_path / "sheet.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "sample,label\n" + ROWS,
        ROWS,
        ",0\n" + ROWS,
        '"x"\n' + ROWS,
        "\ufeffGEO accession;Diagnosis\r\n" + ROWS.replace(",", " ; ").replace("\n", "\r\n"),
        "My labels\nMade by,Ann\n\nSample ID,dx\n,\n" + ROWS + "GSM4,n/a\nGSM9,other\n",
        "class,LABEL,id\nx,tumour,gsm1\nx,normal,GSM2\nx,Tumour ,GSM3\nx,tumour,GSM1\nx\n",
        "sample,patient,condition\n" + ROWS.replace(",", ",p1,"),
    ],
)
def test_every_saved_form_gives_the_same_labels(sheet, text):
    labels = resolve_labels(data(), sheet(text))
    assert labels.index.tolist() == SAMPLES
    assert listed(labels) == LABELS
    assert labels.cat.categories.tolist() == ["normal", "tumour"]


def test_a_sheet_is_text_under_its_header(sheet):
    table = read_sheet(sheet("Title\n\n;probe;gène;gène;\n;007;NA;1,0;\n;8\n", "cp1252"))
    assert table.to_dict("list") == {
        "probe": ["007", "8"],
        "gène": ["NA", ""],
        "gène.1": ["1,0", ""],
    }


def test_labels_are_found_beside_the_values_in_one_workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame(np.ones((30, 3))).to_excel(book, sheet_name="values")
        pd.DataFrame({"sample": [2, 1], "label": ["b", "a"]}).to_excel(book, sheet_name="samples")
    assert listed(resolve_labels(data(["001", "002"]), tmp_path / "a.xlsx")) == ["a", "b"]


def test_a_merged_label_belongs_to_each_of_its_rows(tmp_path):
    rows = pd.MultiIndex.from_arrays([["a", "a", "b", "b"], SAMPLES], names=["label", "sample"])
    pd.DataFrame({"age": 50}, rows).to_excel(tmp_path / "a.xlsx", merge_cells=True)
    assert listed(resolve_labels(data(), tmp_path / "a.xlsx")) == ["a", "a", "b", "b"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1, 1.0, "1.0", np.nan], ["1", "1", "1", None]),
        (["none", "NA", " ", "unknown"], ["none", None, None, None]),
        (["a  b", "A b", "a b.", "a b"], ["a b"] * 4),
        (["AA", "Aa", "aa", "-"], ["AA", "Aa", "aa", None]),
        (["+", "-", "1.1", "1.10"], ["+", "-", "1.1", "1.10"]),
        ([True, False, pd.NA, None], ["True", "False", None, None]),
    ],
)
def test_cells_become_classes(cells, expected):
    assert listed(resolve_labels(data(dx=cells), "DX")) == expected


def test_series_and_mappings_go_by_id_and_levels_keep_their_order():
    series = pd.Series(LABELS, SAMPLES, pd.CategoricalDtype(["tumour", "other", "normal"]))[::-1]
    assert listed(resolve_labels(data(), series)) == LABELS
    assert listed(resolve_labels(data(), series.to_dict())) == LABELS
    assert resolve_labels(data(), series).cat.categories.tolist() == ["tumour", "normal"]


def test_one_sheet_gives_labels_and_groups(sheet):
    path = sheet("sample,label,Patient ID\n" + ROWS.replace("\n", ",7\n"))
    assert listed(resolve_labels(data(), path, role="group")) == ["7", "7", "7", None]
    with pytest.raises(GeomeError, match="which column holds the groups"):
        resolve_labels(data(), sheet("sample,label\n" + ROWS), role="group")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,label\n" + ROWS + "gsm2,tumour\n", r"GSM2 \(normal and tumour\)"),
        ("sample,label\na,x\n", "names none of the samples. It has a; the data has GSM1"),
        ("sample,dx,sex\nGSM1,a,f\n", "Beside the sample ids it has: dx, sex"),
        ("sample,label,Label\nGSM1,a,b\n", "cannot tell which column"),
        ("sample,label\nGSM1,\n", "gives no sample a label"),
        ("sample,label\nGSM1,a\nGSM2,b,c\n", "line 3: it has 3 cells"),
        ('sample,label\nGSM1,"a\nGSM2,b\n', "line 2: a quotation mark"),
    ],
)
def test_a_faulty_sheet_is_named(sheet, text, message):
    with pytest.raises(GeomeError, match=rf"sheet\.csv.*{message}"):
        resolve_labels(data(), sheet(text))


def test_row_numbers_are_not_taken_for_sample_ids(sheet):
    rows = ",case,label\n1,3,c\n2,1,a\n3,2,b\n"
    assert listed(resolve_labels(data(["1", "2", "3"]), sheet(rows))) == ["a", "b", "c"]
    with pytest.raises(GeomeError, match="could be in any of row, case"):
        resolve_labels(data(["1", "2", "3"]), sheet("row" + rows))


def test_an_unknown_column_lists_the_known():
    with pytest.raises(GeomeError, match=r"'disease' is neither a file nor a column.*are: dx"):
        resolve_labels(data(dx=LABELS), "disease")


@pytest.mark.parametrize("label", [LABELS, np.array(LABELS), pd.Series(LABELS)])
def test_nothing_is_matched_by_position(label):
    with pytest.raises(GeomeError, match="sample id"):
        resolve_labels(data(["1", "2", "3", "4"]), label)


@given(
    st.lists(
        st.sampled_from(["=A1", "-1", "'+x", "a,b", 'c"d', "é;e", "None"]), min_size=4, max_size=4
    ),
    st.permutations(range(4)),
)
def test_a_written_sheet_is_read_back_in_any_order(tmp_path_factory, names, order):
    path = tmp_path_factory.mktemp("sheet") / "a.csv"
    samples = ["@1", "NA", "a b", "007"]
    write_csv(pd.DataFrame({"sample": samples, "label": names}).iloc[order], path, index=False)
    assert listed(resolve_labels(data(samples), path)) == names


@pytest.mark.parametrize(
    ("samples", "ids"),
    [
        (["X1.a", "PT.2", "s3"], ["1-a", "PT 2", "s3"]),
        (["1-a", "PT 2", "s3"], ["X1.a", "PT.2", "s3"]),
        (["X001", "X002", "X003"], ["1", "2", "3"]),
        (["GSM1_a.CEL.gz", "GSM11_b.CEL.gz", "GSM3"], ["GSM1", "GSM11", "GSM3"]),
        (["/x/1.sorted.bam", "C:\\y\\2.CEL", "b_S3_L001_R1_001.fastq.gz"], ["1", "2", "b"]),
        (["a1", "a2", "a10"], ["a1.CEL", "a2.CEL", "a10.CEL"]),
        (["KD1.AVG_Signal", "KD2.AVG_Signal", "KD10.AVG_Signal"], ["KD1", "KD2", "KD10"]),
        ([f"out/P-{i}/Aligned.out.bam" for i in "123"], ["P-1", "P-2", "P-3"]),
    ],
)
def test_ids_that_r_or_a_file_name_changed_are_matched(sheet, samples, ids):
    rows = [f"{name},{label}\n" for name, label in zip(ids, "xyz", strict=True)][::-1]
    for header in ("sample,label\n", ""):
        assert listed(resolve_labels(data(samples), sheet(header + "".join(rows)))) == list("xyz")


@pytest.mark.parametrize(
    ("samples", "ids"),
    [
        (["P1_tumour", "P1_normal", "P2_tumour", "P2_normal"], ["P1", "P2"]),
        (["P1_relapse", "P2_relapse", "P3"], ["P1", "P2", "P3"]),
        (["a.1", "b"], ["a-1", "a 1", "b"]),
        (["GSM1", "GSM1.CEL", "b"], ["GSM1.CEL", "GSM1_x", "c"]),
        (["GSM1_a", "GSM1_b"], ["GSM1"]),
        (["CD4+"], ["CD4-"]),
        (["ctl_1", "ctl_2"], ["1", "2"]),
    ],
)
def test_ids_in_doubt_are_not_matched(samples, ids):
    assert match_ids(ids, samples) == [name if name in samples else None for name in ids]


@given(st.lists(st.text("aX01-. ", min_size=1, max_size=4), min_size=1, max_size=8, unique=True))
def test_an_id_that_is_there_matches_only_itself(ids):
    assert match_ids(ids[::-1], ids) == ids[::-1]


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("dose", ["1,000", "1", "1.000", "1,0"], ["1,000", "1", "1.000", "1"]),
        ("mouse", ["WT", "het", "NULL", "NA"], ["WT", "het", "NULL", None]),
        ("p53_genotype", ["a", "b", "null", ""], ["a", "b", "null", None]),
        ("gstm1", ["intact", "null", "null", ""], ["intact", "null", "null", None]),
        ("dx", ["tumour", "normal", "null", "NULL"], ["tumour", "normal", None, None]),
        ("dx", ["tumour", "NULL", "NULL", ""], ["tumour", None, None, None]),
    ],
)
def test_thousands_and_the_null_genotype_are_classes(column, cells, expected):
    assert listed(resolve_labels(data(**{column: cells}), column)) == expected


@pytest.mark.parametrize("third", ["b a b a", "0 1 0 1", "B\tA\tB\tA\t\n\n", "x y x y"])
def test_a_cls_file_goes_by_position(tmp_path, third):
    (tmp_path / "lab.cls").write_text(f"4 2 1\r\n# b a\r\n{third}")
    assert resolve_labels(data(), tmp_path / "lab.cls").str.lower().tolist() == list("baba")
    pooled = data(["s0", *SAMPLES], study=["other", *["lab"] * 4])
    assert listed(resolve_labels(pooled, tmp_path / "lab.cls").str.lower()) == [None, *"baba"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 2 1\n# a b\n1 1 0 0", "cannot tell which of a, b"),
        ("3 2 1\n# a b\na b b", "lists 3, and the data has 4"),
        ("4 2 1\n# a b\na b b", "states 4 samples and lists 3"),
        ("#numeric\n#age\n1 2 3 4", "not a CLS file of classes"),
        ("", "not a CLS file of classes"),
    ],
)
def test_a_faulty_cls_file_is_named(tmp_path, text, message):
    (tmp_path / "a.cls").write_text(text)
    with pytest.raises(GeomeError, match=rf"a\.cls.*{message}"):
        resolve_labels(data(), tmp_path / "a.cls")


def test_mage_tab_gives_its_factor_and_not_its_dye(sheet):
    header = "Source Name,Characteristics[individual],Label,Assay Name,Array Data File,"
    rows = [f"src{i},p{i // 2},biotin,GSM{i},GSM{i}.CEL,{'ab'[i % 2]}\n" for i in (4, 3, 2, 1)]
    path = sheet((header + "Factor Value[compound]\n" + "".join(rows)).replace(",", "\t"))
    assert listed(resolve_labels(data(), path)) == list("baba")
    assert listed(resolve_labels(data(), path, role="group")) == ["p0", "p1", "p1", "p2"]
