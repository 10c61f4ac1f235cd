"""Invented tables of kinds that users have reported, each with its right result.

Their genes are real, so the tests need the mirror's gene tables and platforms.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

import geome
from geome.pool.labels import resolve_labels

TABLES = Path(__file__).parent / "tables"
EXPECTED = json.loads((TABLES / "expected.json").read_text())
del EXPECTED["_about"]


def labels_in_training(data, label):
    labels = resolve_labels(data, label)
    assert list(geome.train(data, label).classes) == list(labels.cat.categories)
    return labels


CALLS = SimpleNamespace(fetch=geome.fetch, label=geome.label, train=labels_in_training)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_known_table_gives_its_result(name, mirror, monkeypatch):
    monkeypatch.chdir(TABLES)
    expected = EXPECTED[name]
    refusal = expected.get("refusal") or expected.get("or_refusal")
    try:
        result = eval(expected["call"], {"geome": CALLS})
    except geome.GeomeError as error:
        if not refusal:
            raise
        message = str(error)
    else:
        assert "refusal" not in expected
        check(result, expected)
        return
    assert all(any(word in message for word in words) for words in refusal)


def check(result, expected):
    if "class_counts" in expected:
        assert result.value_counts().to_dict() == expected["class_counts"]
        return
    texts = expected.get("samples_contain", [""] * expected.get("n_samples", result.n_obs))
    assert all(text in name for text, name in zip(texts, result.obs_names, strict=True))
    assert result.n_vars == expected.get("n_genes", result.n_vars)
    for cell in expected.get("cells", []):
        value = result.to_df()[cell["gene"]].iloc[cell["sample"]]
        assert value == pytest.approx(cell["value"], abs=0.002)
    if "scale" in expected:
        assert result.uns["geome"]["decisions"]["scale"].tolist() == [expected["scale"]]
