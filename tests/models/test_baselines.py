import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from study_arrays import balanced_accuracy

from geome.models import baselines
from geome.models.catalog import Method
from geome.models.classifier import Classifier, CombinedBatches
from geome.models.summaries import Summaries, TrainingSet

ALL = ["elastic-net", "linear-svm", "shrunken-centroids", "random-forest", "top-pairs", "mama"]


def draw(counts, *, gap, seed=0):
    """Of 800 genes, 0 to 4 rise in class 1 and 5 to 9 fall."""
    codes = np.repeat([0, 1], counts)
    values = np.random.default_rng(seed).normal(size=(len(codes), 800))
    values[:, :10] += gap / 2 * np.outer(2 * codes - 1, np.repeat([1, -1], 5))
    return values + np.linspace(4, 12, 800)[np.arange(800) * 337 % 800], codes


def fitted(name, values, codes):
    summaries = Summaries.of(TrainingSet(values, codes, np.zeros_like(codes), 2))
    return Classifier.fit(Method(name), CombinedBatches.of(summaries))


@pytest.mark.parametrize("name", [*ALL, "me", "rbf"])
def test_the_genes_that_matter_come_first_and_weigh_the_way_they_move(name):
    classifier = fitted(name, *draw([20, 20], gap=4))
    first = classifier.genes[:4]
    assert set(first) <= set(range(10))
    assert np.sign(classifier.weights()[1, :4]).tolist() == np.where(first < 5, 1, -1).tolist()


@pytest.mark.parametrize("name", ALL)
def test_the_rare_class_is_called_too(name):
    values, codes = draw([100, 100], gap=4, seed=1)
    scores = fitted(name, *draw([50, 10], gap=4)).score(values, -np.ones_like(codes)).scores
    assert balanced_accuracy(codes, scores.argmax(axis=1)) > 0.85


def test_the_frozen_forest_votes_as_scikit_learns_does():
    values, codes = draw([20, 20], gap=1)
    forest = RandomForestClassifier(
        200, min_samples_leaf=3, class_weight="balanced", random_state=0
    )
    new = draw([10, 10], gap=1, seed=1)[0]
    expected = forest.fit(values, codes).predict_proba(new)
    votes = baselines.Forest.fit(None, values, codes)._scores(new)
    assert votes / votes.sum(axis=1, keepdims=True) == pytest.approx(expected, abs=1e-6)


def test_no_gene_votes_twice_for_a_class():
    pairs = fitted("top-pairs", *draw([20, 20], gap=4)).scorer
    assert [np.unique(pairs.pairs[pairs.pair_codes == code]).size for code in (0, 1)] == [30, 30]
