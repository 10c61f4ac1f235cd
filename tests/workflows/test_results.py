import pytest

import geome
from geome import GeomeError


@pytest.fixture(scope="module")
def results():
    pooled = geome.simulate(studies=2, samples=10, genes=200)
    evaluation = geome.evaluate(pooled, "label", method="discriminant")
    return evaluation, geome.sweep(pooled, "label", kernels="linear", genes=5)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("step", [1, -1])
def test_one_kind_of_result_replaces_the_other_whole(results, tmp_path, step):
    first, second = results[::step]
    folder = first.save(tmp_path / "both", report=False)
    (folder / "report.html").write_text("the first's page")
    (folder / "notes.csv").write_text("mine")
    second.save(folder, report=False)
    alone = contents(second.save(tmp_path / "alone", report=False))
    assert contents(folder) == alone | {"notes.csv": b"mine"}


def test_a_users_file_with_the_name_of_a_table_is_safe(results, tmp_path):
    evaluation, swept = results
    (evaluation.save(tmp_path, report=False) / "table.csv").write_text("mine")
    before = contents(evaluation.save(tmp_path, report=False))
    assert before["table.csv"] == b"mine"
    with pytest.raises(GeomeError, match=r"your table\.csv"):
        swept.save(tmp_path, report=False)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("text", ['{"balanced_accuracy": 0.9}', "[1]", "notes"])
def test_another_programs_metrics_are_safe(results, tmp_path, text):
    (tmp_path / "metrics.json").write_text(text)
    with pytest.raises(GeomeError, match=r"your metrics\.json"):
        results[0].save(tmp_path, report=False)
