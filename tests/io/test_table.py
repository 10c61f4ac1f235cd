import datetime
import gzip
import hashlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from openpyxl import Workbook, load_workbook

from geome import GeomeError
from geome.io import cells
from geome.io.table import read_table

CLEAN = "gene,s1,s2,s3\nTP53,1.5,2.25,-3\nNA,4,,6.5\n007,7.125,8,1e3\n"
GENES = ["TP53", "NA", "007"]
VALUES = np.array([[1.5, 4, 7.125], [2.25, np.nan, 8], [-3, 6.5, 1000]])
LINES = CLEAN.splitlines()


def each_line(header, row):
    return "\n".join([header.format(LINES[0]), *map(row.format, LINES[1:])]) + "\n"


SAVED_FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "R write.csv": '"","s1","s2","s3"\n"TP53",1.5,2.25,-3\n"NA",4,NA,6.5\n"007",7.125,8,1e3\n',
    "R write.table": '"s1" "s2" "s3"\n"TP53" 1.5 2.25 -3\n"NA" 4 NA 6.5\n"007" 7.125 8 1e3\n',
    "R row numbers": "\n".join(f"{i or ''},{line}" for i, line in enumerate(LINES)),
    "short header": CLEAN.removeprefix("gene,"),
    "titles": "Table S1, as sent\nExported by:,Ann\n\n# a, b, c, d\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names above": ",tumour,tumour,normal\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n  \n"),
    "empty columns": each_line(",{},,", ",{},,"),
    "trailing separator": each_line("{}", "{},"),
    "spaces": CLEAN.replace(",", " , "),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "total and footnote": CLEAN + "Total,1,2,3\nAll values are log2,,,\nBy Ann\n",
    "annotation": each_line("{},Description,Entrez Gene ID,Mean", '{},"a, b",7157,2.5'),
    "GCT 1.2": "#1.2\n3\t3\nName\tDescription\ts1\ts2\ts3\n"
    + "\n".join(line.replace(",", ",12,", 1) for line in LINES[1:]).replace(",", "\t"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="my.study.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options).batch()

    return read


def assert_clean(batch):
    assert batch.obs_names.tolist() == ["s1", "s2", "s3"]
    assert batch.var_names.tolist() == GENES
    np.testing.assert_array_equal(batch.X, VALUES)


def save_workbook(path, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_clean_result(read, form):
    assert_clean(read(SAVED_FORMS[form], genes_in="rows"))


def test_the_file_names_the_study_and_is_its_origin(read):
    batch = read(SAVED_FORMS["gzip"], "my.study.CSV.gz")
    assert batch.uns["study"] == "my.study"
    assert batch.uns["origins"][0].sha256 == hashlib.sha256(SAVED_FORMS["gzip"]).hexdigest()


def test_gene_annotation_is_kept_for_mapping(read):
    table = read(SAVED_FORMS["annotation"]).var
    assert table.loc["NA"].to_dict() == {"Description": "a, b", "Entrez Gene ID": "7157"}


def test_row_numbers_of_a_filtered_table_are_not_entrez_ids(read):
    assert read(",gene,a,b\n2,TP53,1.5,2\n9,MYC,3,4\n").var_names.tolist() == ["TP53", "MYC"]
    batch = read(",about,a,b\n2,some,1.5,2\n9,other,3,4\n", genes_in="rows")
    assert batch.var_names.tolist() == ["2", "9"]


def test_an_unfamiliar_column_of_ids_is_no_sample(read):
    rows = "".join(f"G{i},{i * 7},{i}.5,{i}.25\n" for i in range(12))
    assert read("gene,LL,a,b\n" + rows).obs_names.tolist() == ["a", "b"]


def test_a_rounded_sample_that_is_named_like_the_others_is_a_sample(read):
    rows = "".join(f"G{i},{i * 7},{i}.5,{i}.25\n" for i in range(12))
    assert read("gene,s1,s2,s3\n" + rows).obs_names.tolist() == ["s1", "s2", "s3"]


def test_a_sample_with_no_values_is_left_out(read):
    assert_clean(read(each_line("{},s4", "{},NA")))


def test_traits_of_samples_in_rows_are_no_genes(read):
    rows = "".join(f"s{i},{'ab'[i % 2]},00{i},{i}.5,{i}.25,{i % 2}\n" for i in range(10))
    batch = read("sample,dx,patient,TP53,MAX,relapsed\n" + rows)
    assert batch.var_names.tolist() == ["TP53", "MAX"]
    assert batch.X[3].tolist() == [3.5, 3.25]
    assert batch.obs.loc["s3", ["dx", "patient", "relapsed"]].tolist() == ["b", "003", "1"]


def test_rows_of_classes_are_no_genes(read):
    batch = read(CLEAN.replace("TP53", "dx,a,a,b\nlabel,0,0,1\nTP53"))
    assert_clean(batch)
    assert batch.obs.loc["s3", ["dx", "label"]].tolist() == ["b", "1"]


def test_gct_13_has_annotation_on_both_edges(read):
    text = "#1.3\n2,2,1,2\nid,n,s1,s2\ndx,na,a,b\nyears,na,50,61\ng1,5,1.5,2\ng2,6,3,4\n"
    batch = read(text.replace(",", "\t"), "x.gct")
    assert batch.X.tolist() == [[1.5, 3], [2, 4]]
    assert batch.obs.loc["s2", ["dx", "years"]].tolist() == ["b", "61"]


@pytest.mark.parametrize(
    ("genes", "samples"),
    [
        (["1007_s_at", "1053_at"], ["a", "b", "c"]),
        (["7157", "1956"], ["GSM1", "GSM2", "GSM3"]),
        (["TP53", "EGFR", "BRCA1", "MYC", "CD4"], [f"T{i}" for i in range(300)]),
        ([f"x{i}" for i in range(1200)], ["1087.1", "1033", "7"]),
    ],
)
def test_the_gene_axis_is_found_either_way_round(read, genes, samples):
    values = np.random.default_rng(0).normal(size=(len(samples), len(genes)))
    table = pd.DataFrame(values, samples, genes)
    for saved in (table, table.T):
        batch = read(saved.to_csv())
        assert (batch.var_names.tolist(), batch.obs_names.tolist()) == (genes, samples)
        np.testing.assert_array_equal(batch.X, values)


@pytest.mark.parametrize("header", ["gene,s1", ",s1", "s1"])
def test_a_single_sample(read, header):
    batch = read(f"{header}\n1007_s_at,1.5\n1053_at,2.5\n")
    assert (batch.obs_names.tolist(), batch.X.tolist()) == (["s1"], [[1.5, 2.5]])


@pytest.mark.parametrize("number", ["1,234.5", "1.234,5", "1\N{NO-BREAK SPACE}234,5"])
def test_thousands(read, number):
    assert read(f"gene;a;b\nA;{number};7\n").X.ravel().tolist() == [1234.5, 7]


def test_the_log_of_zero_is_floored(read):
    assert read("gene,a,b\nA,-Inf,2\nB,1.5,3\n").X.tolist() == [[1.5, 1.5], [2, 3]]


LONG = "gene,a,b\n" + "".join(f"G{i % 7},1.5,2.5\n" for i in range(300))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + CLEAN.replace("6.5", "about 6"), "line 5: 'about 6' in column 's3'"),
        (LONG + "\nG1,1.5,#DIV/0!\n", "line 303: '#DIV/0!' in column 'b'"),
        (LONG + "G1,Inf,2\n", "line 302: 'Inf'"),
        (LONG + 'G1,"1,5",2\n', "line 302: '1,5'"),
        (LONG + "G1,1.5", "line 302: it has 2 cells.*cut short"),
        (LONG + "G1,x,1.5,2\n", "line 302: it has 4 cells"),
        (LONG + '"G1,1,2\nG2,1,2\nG3",1,2\n', "line 302: a quotation mark"),
        ("gene,a,b\nA,(1.5),2\nB,(2.5),3\n", r"line 2: '\(1.5\)'"),
        ("gene\ta\tb\nA\t1,234\t523\n", "line 2: '1,234' may have decimals or thousands"),
        ("gene,a\n" + "".join(f"A,52{i}\nB,1.23{i}\n" for i in range(6)), "thousands"),
        ("gene\ta\n" + "".join(f"G\t{i}.125\n" for i in range(1, 20)) + "G\t7,5", "21: '7,5'"),
        ("gene,a,b\nA,1,low\nB,2,low\nC,3,4.5\n", "line 2: 'low' in column 'b'"),
        (",a,b\nc,1,2\nd,3,4\n", "cannot tell whether the genes.*--genes-in"),
        ("gene,a,a\nA,1,2\n", "sample names repeat: a"),
        ("gene,a,,b\nA,1,2,3\n", "no sample name"),
        ("TP53,1.5,2\nMYC,2.5,3\n", "Add a row of names"),
        ("Length,TPM\n500,1.5\n300,2.5\n", "no column of gene or sample ids"),
        ("1007_s_at,about 2\n1053_at,2.5\n1_at,3.5\n", "line 1: 'about 2'"),
        ("a,b\n1.5,2\n2.5,3\n", "no column of gene or sample ids"),
        (SAVED_FORMS["GCT 1.2"].replace("3\t3", "4\t3"), "states 4 rows, but 3 follow"),
        (SAVED_FORMS["GCT 1.2"].replace("3\t3", "3\t4"), "states 4 samples"),
        (SAVED_FORMS["gzip"][:-9], "is incomplete"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\x0d\x01\x02", "not a table"),
        ("gene,a,b\n", "no rows of numbers"),
        ("", "is empty"),
    ],
    ids=lambda value: repr(value[-25:]),
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(GeomeError, match=rf"my\.study\.csv.*{message}"):
        read(content)


def test_the_limit_of_size_holds_for_what_a_gzip_unpacks_to(read, monkeypatch):
    monkeypatch.setattr(cells, "MOST_BYTES", 1000)
    with pytest.raises(GeomeError, match="holds more than"):
        read(gzip.compress(LONG.encode()))


def test_a_workbook(tmp_path):
    rows = [[None, "gene", 1, 2], [None, 7157, 0.1, 2], [None, datetime.date(2024, 3, 1), None, 4]]
    path = save_workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=[["Title"], [], *rows])
    batch = read_table(path).batch()
    assert batch.var_names.tolist() == ["7157", "2024-03-01"]
    assert batch.obs_names.tolist() == ["1", "2"]
    np.testing.assert_array_equal(batch.X, [[0.1, np.nan], [2, 4]])


def test_numbers_typed_as_text_in_a_workbook_join_the_others(tmp_path):
    rows = [["gene", "a"], ["A", "7,25"], ["B", 1.125], ["C", "NA"]]
    batch = read_table(save_workbook(tmp_path / "a.xlsx", data=rows)).batch()
    np.testing.assert_array_equal(batch.X, [[7.25, 1.125, np.nan]])


def test_a_hidden_worksheet_is_not_read(tmp_path):
    old, new = [["gene", "a"], *[["A", 1.5]] * 20], [["gene", "b"], ["A", 2.5]]
    book = load_workbook(save_workbook(tmp_path / "a.xlsx", old=old, new=new))
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").batch().obs_names.tolist() == ["b"]


def test_two_worksheets_of_values_are_not_chosen_between(tmp_path):
    rows = [["gene", "a", "b"], *[["A", 1.5, 2.5]] * 20]
    with pytest.raises(GeomeError, match=r"several worksheets \(raw, logged\)"):
        read_table(save_workbook(tmp_path / "a.xlsx", raw=rows, logged=rows)).batch()


@given(
    arrays(float, (3, 4), elements=st.floats(-1e6, 1e6)),
    st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("\t", ","), (",", ",")]),
    st.booleans(),
)
def test_what_pandas_writes_is_read_exactly(tmp_path_factory, values, notation, transposed):
    values[0, 0] = 0.5
    table = pd.DataFrame(values, ["GSM1", "GSM2", "GSM3"], ["NA", "a,b", "1", 'c"d'])
    path = tmp_path_factory.mktemp("table") / "a.txt"
    (table.T if transposed else table).to_csv(path, sep=notation[0], decimal=notation[1])
    batch = read_table(path).batch()
    assert batch.var_names.tolist() == table.columns.tolist()
    np.testing.assert_array_equal(batch.X, values)


def test_random_damage_gives_a_table_or_a_message(read):
    rng = np.random.default_rng(0)
    forms = [form.encode() if isinstance(form, str) else form for form in SAVED_FORMS.values()]
    refused = 0
    for form in forms * 12:
        at = rng.integers(len(form))
        damage = bytes(rng.choice(list(b'\n\r\t,;" x1.\0\xff'), rng.integers(3)).tolist())
        try:
            batch = read(
                form[:at] + damage + form[at + rng.choice([0, 1, 9, 999]) :], genes_in="rows"
            )
        except GeomeError:
            refused += 1
        else:
            assert batch.X.shape == (len(batch.obs), len(batch.var_names))
    assert 0 < refused < 12 * len(forms)


def test_real_tables_read_as_pandas_reads_them(shared):
    for path in (shared / "data").glob("[gs]*/*.csv.gz"):
        expected = pd.read_csv(path, index_col=0).T
        batch = read_table(path).batch()
        assert batch.obs_names.tolist() == expected.index.tolist()
        np.testing.assert_allclose(batch.X, expected, rtol=1e-12)
