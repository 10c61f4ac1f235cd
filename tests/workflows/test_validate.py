import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geome
from geome.io.h5ad import write_pooled
from geome.report.statistics import NotApplicableError

NOISE, FEW = "like noise or a scrambled array", "too few of the model's genes"


@pytest.fixture(scope="module")
def pooled():
    return geome.simulate(samples=24, genes=400, classes=3, effect=1.5, missing=0)


@pytest.fixture(scope="module")
def model(pooled):
    return geome.train(pooled[pooled.obs["study"] != "simulated-3"], "label")


@pytest.fixture
def cohort(pooled):
    return pooled[pooled.obs["study"] == "simulated-3"].copy()


def spoiled(adata):
    """Scramble the last two samples, and all but empty the one before."""
    adata = adata.copy()
    adata.X[-2:] = np.random.default_rng(0).permuted(adata.X[-2:], axis=1)
    adata.X[-3, 20:] = np.nan
    return adata


def saved(result, folder):
    """Give the strict JSON, and the words of the page."""
    result.save(folder)
    page = (folder / "report.html").read_text()
    words = re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", page).replace("&#39;", "'")
    assert "Missing figure" not in words
    assert not re.search(r"\bnan\b|(?<!=)\bNone\b(?! was)", words + str(result))
    return json.loads((folder / "metrics.json").read_text(), parse_constant=pytest.fail), words


def test_the_figures_are_those_of_the_calls_and_are_worded_as_external(model, cohort, tmp_path):
    from sklearn.metrics import balanced_accuracy_score

    labels = cohort.obs["label"].copy()
    labels.iloc[:4] = labels.iloc[::-1].iloc[:4].to_numpy()
    result = model.evaluate(cohort, labels)
    metrics, words = saved(result, tmp_path)
    assert isinstance(result, geome.Evaluation)
    expected = balanced_accuracy_score(labels, model.predict(cohort)["predicted"])
    assert 0.5 < metrics["balanced_accuracy"] == pytest.approx(expected)
    assert result.genes.index.equals(model.signature.index)
    assert "external cohort" in words
    assert not re.search(
        r"(?i)\bfolds?\b|stabil|cross-valid|held.out|in-sample", f"{words}{result}"
    )
    assert "fold" not in pd.read_csv(tmp_path / "predictions.csv")


@pytest.mark.parametrize("told", ["nothing", "mixed", "known", "force"])
def test_no_label_changes_a_call(model, cohort, told):
    cohort, labels = spoiled(cohort), cohort.obs["label"]
    options = {"nothing": {}, "known": {"known": labels[:3]}}.get(told, {told: True})
    calls = model.predict(cohort, **options)
    for given in (labels, labels.sample(frac=1, random_state=0).set_axis(labels.index)[::2]):
        result = model.evaluate(cohort, given, **options)
        pd.testing.assert_frame_equal(result.calls, calls)
        scored = given.index.difference(labels.index[: 3 * (told == "known")], sort=False)
        pd.testing.assert_frame_equal(
            result.predictions[calls.columns], calls.loc[scored], check_names=False
        )


def test_known_and_unlabelled_samples_are_left_out_and_named(model, cohort):
    labels = cohort.obs["label"]
    result = model.evaluate(cohort, labels[:-1].str.upper(), known=labels[:2])
    assert result.predictions["true"].tolist() == labels[2:-1].tolist()
    assert result.metrics["external"]["known"] == labels.index[:2].tolist()
    assert f"1 sample with no label: {labels.index[-1]}" in str(result)


def test_a_cohort_that_lacks_a_class_is_scored_on_the_others(model, cohort, tmp_path):
    absent = model.classes[0]
    result = model.evaluate(cohort[cohort.obs["label"] != absent], "label", mixed=True)
    metrics, words = saved(result, tmp_path)
    assert metrics["chance"] == 0.5
    assert metrics["by_class"][absent]["sensitivity"] is None
    assert absent in result.confusion.columns
    assert f"No scored sample is {absent}" in words
    assert "--mixed misleads" in words


@pytest.mark.parametrize("samples", [1, 8])
@pytest.mark.parametrize(("name", "missing"), [("case", "specificity"), ("control", "sensitivity")])
def test_a_cohort_of_one_class_gives_one_rate(name, missing, samples, tmp_path):
    pooled = geome.simulate(samples=20, genes=200, effect=3)
    is_new = pooled.obs["study"] == "simulated-3"
    cohort = pooled[is_new & (pooled.obs["label"] == name)][:samples]
    result = geome.train(pooled[~is_new], "label").evaluate(cohort, "label")
    metrics, words = saved(result, tmp_path)
    assert metrics[missing] is metrics["auc"] is None
    assert f"100% of {name} samples called rightly" in words
    assert "cannot show that the model tells the classes apart" in words


def test_the_interval_counts_patients(model, cohort):
    cohort.obs["patient"] = cohort.obs["label"].astype(str) + np.resize(["1", "2"], 24)
    grouped, apart = (model.evaluate(cohort, "label", group=g).metrics for g in (None, "none"))
    assert (grouped["groups"], apart["groups"]) == (6, 24)
    assert grouped["interval"][0] < apart["interval"][0] - 0.1


def test_a_training_study_is_not_called_external(model, pooled):
    result = model.evaluate(pooled[pooled.obs["study"] != "simulated-1"], "label")
    assert result.metrics["external"]["shared_studies"] == ["simulated-2"]
    assert "trained on simulated-2, so this is not an external validation" in str(result)
    assert "external cohort" not in result._repr_html_()


def test_bad_labels_are_refused(model, cohort):
    with pytest.raises(geome.GeomeError, match="gout is not one of the model's classes"):
        model.evaluate(cohort, ["gout", *cohort.obs["label"][1:]])
    with pytest.raises(geome.GeomeError, match="none is left to score"):
        model.evaluate(cohort, "label", known="label")


def test_every_figure_draws_or_says_why_not(model, cohort):
    result = model.evaluate(cohort[cohort.obs["label"] == model.classes[1]], "label")
    for name in ("roc", "mama_profile"):
        with pytest.raises(NotApplicableError):
            getattr(geome.plot, name)(result)
    assert "Weight" in geome.plot.signature(result).get_xlabel()
    assert [x.get_text() for x in geome.plot.heat_map(result).get_xticklabels()] == [
        model.classes[1]
    ]


@pytest.mark.parametrize("frozen", [True, False])
def test_declines_are_counted_by_reason_and_can_be_forced(model, pooled, cohort, frozen, tmp_path):
    evaluate, data = (model.evaluate, cohort) if frozen else (geome.evaluate, pooled)
    few, *scrambled = data.obs_names[-3:]
    expected = {NOISE: {"count": 2, "samples": scrambled}, FEW: {"count": 1, "samples": [few]}}
    result = evaluate(spoiled(data), "label")
    metrics, words = saved(result, tmp_path)
    assert (metrics["declined"], metrics["declines"], metrics["forced"]) == (3, expected, {})
    for text in (str(result), words):
        assert f"2 samples ({NOISE}): {', '.join(scrambled)}; 1 sample ({FEW}): {few}" in text
    forced = evaluate(spoiled(data), "label", force=True)
    metrics, words = saved(forced, tmp_path)
    assert (metrics["declined"], metrics["declines"], metrics["forced"]) == (0, {}, expected)
    assert forced.predictions["predicted"].notna().all()
    assert "Would have declined 2 samples" in words


def test_a_cohort_that_is_all_declined_scores_nothing(model, cohort, tmp_path):
    cohort.X = np.random.default_rng(0).permuted(cohort.X, axis=1)
    metrics, _ = saved(model.evaluate(cohort, "label"), tmp_path)
    assert (metrics["declined"], metrics["balanced_accuracy"]) == (24, 0)


def test_the_command_writes_a_folder_or_the_calls(geome_command, model, pooled, cohort):
    model.save("m.geome")
    write_pooled(cohort, "new.h5ad")
    predict = ("predict", "m.geome", "new.h5ad")
    geome_command(*predict, "-o", "plain.csv")
    assert "Balanced accuracy" in geome_command(*predict, "--label", "label", "-o", "c.CSV").stdout
    assert Path("c.CSV").read_text() == Path("plain.csv").read_text()
    assert not Path("new-validation").exists()
    for folder, output in (("new-validation", ()), ("other", ("-o", "other"))):
        assert geome_command(*predict, "--label", "label", *output).returncode == 0
        assert "geome predict m.geome" in Path(folder, "report.html").read_text()
    assert "--label" in geome_command(*predict, "--positive", "case").stderr

    cohort.obs["label"].to_csv("labels.csv")
    sheet = Path("labels.csv").read_text()
    assert geome_command(*predict, "--label", "labels.csv", "-o", "labels.csv").returncode
    assert Path("labels.csv").read_text() == sheet

    write_pooled(spoiled(pooled), "all.h5ad")
    printed = geome_command("evaluate", "all.h5ad", "--label", "label", "--force").stdout
    assert "Would have declined" in printed
