import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st

import geome
from geome import GeomeError
from geome.io.h5ad import write_pooled
from geome.pool.labels import resolve_labels
from geome.pool.rules import description_cells, match_condition

OBS = pd.DataFrame(
    {
        "study": "tumour set",
        "title": ["Tumour_1", "tumour2", "Normal, next to tumour", "lymph-node tumour", "=cmd()"],
        "disease state": ["metastatic", "non-metastatic", "", "not otherwise specified", None],
        "receptor": ["ER+", "ER-", "ER-positive", "head and neck", "osteoarthritis (RA?)"],
        "age": [1, 10.0, -1, "61 years", 0.1],
    },
    index=list("abcde"),
)
RULES = ["tumour=tumour and not normal", "normal=normal"]


@pytest.fixture
def adata():
    return AnnData(np.ones((5, 2)), obs=OBS.copy())


@pytest.mark.parametrize(
    ("condition", "samples"),
    [
        ("TUMOUR", "abcd"),
        ("tumo", ""),
        ("tumo*r", "abcd"),
        ("arthritis", ""),
        ("*arthritis", "e"),
        ("(RA?)", "e"),
        ("t.mour", ""),
        (r"/^tumour.?\d$/", "ab"),
        ("metastatic", "a"),
        ("non metastatic", "b"),
        ("nonmetastatic", "b"),
        ("lymph node", "d"),
        ("ER+", "a"),
        ("ER-", "b"),
        ("age: 1", "a"),
        ("age = -1", "c"),
        ("age >= 10", "bd"),
        ("normal or lymph | ER+", "acd"),
        ("tumour but not normal", "abd"),
        ("tumour not normal and not lymph", "ab"),
        ("title: normal or metastatic", "c"),
        ("title: normal or Disease_State: metastatic", "ac"),
        ("disease state: not metastatic", "bd"),
        ("disease state: not otherwise specified", "d"),
        ("'head and neck' or normal", "cd"),
        ("tumour set", "abcde"),
        ("set", ""),
        ("e", "e"),
    ],
)
def test_what_a_condition_matches(condition, samples):
    assert "".join(match_condition(description_cells(OBS), condition).index) == samples


@given(st.text(alphabet="ab1 .*+-_:=/\\()[]|\"'é", min_size=1).filter(lambda text: text.strip()))
def test_a_copied_cell_matches_itself(cell):
    cells = description_cells(pd.DataFrame({"note": [cell, "zz"]}, index=["y", "z"]))
    assert "y" in match_condition(cells, f"note: {cells.loc['y', 'note']}")


@given(st.lists(st.sampled_from([*"*|:/\"'( ", "or", "and", "not", "age", ">", "1", "tumour"])))
def test_any_condition_gives_matches_or_a_message(words):
    try:
        found = match_condition(description_cells(OBS), " ".join(words))
    except GeomeError:
        return
    assert found.index.isin(OBS.index).all()


def test_the_result_and_the_sheet_both_serve_as_labels(adata, tmp_path):
    rules = {"=t": ["Tumour_1", "tumour2", "lymph"], "normal": "normal"}
    labels = geome.label(adata, rules, drop="lymph node", output=tmp_path / "a.csv")
    assert labels.dropna().to_dict() == {"a": "=t", "b": "=t", "c": "normal"}
    for label in (labels, tmp_path / "a.csv"):
        pd.testing.assert_series_equal(
            resolve_labels(adata, label), labels, check_names=False, check_index_type=False
        )
    assert "e,,tumour set,'=cmd(),no rule matched" in (tmp_path / "a.csv").read_text()
    pd.testing.assert_frame_equal(adata.obs, OBS)


def test_filters_come_before_conflicts(adata):
    rules = ["t=tumour", "other=RA or normal or lymph"]
    labels = geome.label(adata, rules, keep="age > 0", drop=["lymph", "b"])
    assert labels.dropna().to_dict() == {"a": "t", "e": "other"}


@pytest.mark.parametrize(
    ("rules", "filters", "message"),
    [
        (["t=tumour", "n=normal"], {}, "claims 1 of the samples: c.*\n  t, by title: Normal"),
        ("OA=osteoarthr", {}, r"class 'OA' matches no sample.*try osteoarthr\*"),
        ("t=tumor", {}, "did you mean tumour"),
        ("t=normal,lymph", {}, "write 'or'"),
        ("t=tissue: normal", {}, "the columns are: study, title"),
        (RULES, {"drop": "lymf"}, "filter 'lymf' matches no sample"),
        (RULES, {"keep": ["a", "b"]}, "leave no sample"),
        ("t=a or b and not c", {}, "two ways"),
        ("t=tumour or", {}, "Words are missing"),
        ("t=/(/", {}, "not a regular expression"),
        ("tumour", {}, "not a rule"),
        ("NA=tumour", {}, "means no label"),
        ([], {}, "Give a rule"),
    ],
)
def test_a_faulty_rule_is_explained(adata, rules, filters, message):
    with pytest.raises(GeomeError, match=message):
        geome.label(adata, rules, **filters)


def test_the_command_reports_and_keeps_an_edited_sheet(adata, geome_command, tmp_path):
    write_pooled(adata, tmp_path / "a.h5ad")
    command = ["label", "a.h5ad", *RULES, "normal=healthy"]
    shown = " ".join(geome_command(*command).stdout.split())
    assert "normal=normal 1 title: Normal, next to tumour" in shown
    assert "'healthy' is found nowhere" in shown
    assert "No rule matched 1, so they have no label sample study title e" in shown
    assert geome_command(*command).returncode == 0

    sheet = tmp_path / "labels.csv"
    written = sheet.read_text()
    sheet.write_text(edited := written.replace("e,,", "e,normal,"))
    refused = geome_command(*command)
    assert (refused.returncode, sheet.read_text()) == (1, edited)
    assert "--overwrite" in refused.stderr
    geome_command(*command, "--overwrite")
    assert sheet.read_text() == written


def test_one_command_gives_the_synovium_sheet(mirror, shared, geome_command):
    geome_command("fetch", "GSE55235", "GSE55457", "-o", "a.h5ad")
    geome_command("label", "a.h5ad", "control=healthy or normal", "OA=osteoarthr*", "RA=rheumatoid")
    expected = pd.read_csv(shared / "data" / "synovium" / "synovium.samples.csv")
    pd.testing.assert_frame_equal(pd.read_csv("labels.csv").iloc[:, :2], expected)


def test_kidney_normals_mention_carcinoma(mirror):
    kidney = geome.fetch("GSE781")
    with pytest.raises(GeomeError, match="claims 16 of the samples"):
        geome.label(kidney, ["normal=normal", "tumour=carcinoma"])
    labels = geome.label(kidney, ["normal=normal", "tumour=carcinoma and not normal"])
    assert (
        labels.tolist() == kidney.obs["title"].str[0].map({"N": "normal", "C": "tumour"}).tolist()
    )


@pytest.mark.parametrize(
    ("condition", "samples"),
    [
        ("er: positive", "a"),
        ("er: not positive", "b"),
        ("pr: positive", "b"),
        ("er: negative and grade > 2", "b"),
        ("er: negative, PR: positive; grade: 3", "b"),
        ("title: tumour", "a"),
    ],
)
def test_traits_that_are_packed_into_one_cell_are_kept_apart(condition, samples):
    obs = pd.DataFrame(
        {
            "title": ["P1, tissue: tumour", "P2"],
            "er": ["positive, PR: negative; grade: 1", "negative, PR: positive; grade: 3"],
        },
        index=["a", "b"],
    )
    assert "".join(match_condition(description_cells(obs), condition).index) == samples
