"""Measure the grouping of patients and the coverage of the 95% intervals.

python benchmarks/guards.py [patients] [grouping] [speed] [coverage] [chance] [collections]
"""

import argparse
import logging
from itertools import combinations, product

import numpy as np
import pandas as pd
from common import COLLECTIONS, collection, core_seconds
from reference import pitfalls

import geome
from geome.methods.likeness import alike_sets
from geome.models.calls import best_codes
from geome.models.catalog import Method
from geome.models.classifier import Classifier, CombinedBatches
from geome.models.summaries import Summaries
from geome.validation.dataset import independent_units, labelled_data
from geome.validation.folds import make_folds
from geome.validation.intervals import Intervals
from geome.validation.metrics import balanced_accuracy

#: The intervals' constants were chosen on seeds below 1,000.
FIRST_SEED = 10_000
METHODS = Method("me"), Method("shrunken-centroids")
STUDY_COUNTS = 2, 3, 5
FURTHER_STUDIES = 12


def show(rows, by):
    print(pd.DataFrame(rows).groupby(by, sort=False).mean().round(3).to_string(), flush=True)


def right_calls(summaries, train, test, methods):
    """Give methods x test samples. Calibration changes no call, so it is skipped."""
    pooled, tested = CombinedBatches.of(summaries, train), summaries.training.take(test)
    fitted = (Classifier.fit(method, pooled) for method in methods)
    scores = (each.score(tested.values, tested.batches).scores for each in fitted)
    return np.array([best_codes(each) == tested.codes for each in scores])


def held_out_studies(data, summaries, rows, methods=METHODS):
    """Leave out each study of some rows, as evaluate does. Give the calls and their intervals."""
    part = data.without_values().take(rows)
    right = np.empty((len(methods), len(rows)), bool)
    for fold in make_folds(part, "study"):
        right[:, fold.test] = right_calls(summaries, rows[fold.train], rows[fold.test], methods)
    return right, Intervals(part.training.codes, independent_units(part), part.studies)


def covered(data, summaries, studies):
    """Evaluate on some studies, and set the intervals against their model's score on the rest."""
    rows, rest = (np.flatnonzero(np.isin(data.studies, studies, invert=i)) for i in (False, True))
    right, intervals = held_out_studies(data, summaries, rows)
    further = right_calls(summaries, rows, rest, METHODS)
    truth, other = (balanced_accuracy(data.training.codes[rest], each) for each in further)
    (low, high), (least, most) = intervals.accuracy(right[0]), intervals.difference(*right[::-1])
    return {
        "error": abs(truth - balanced_accuracy(data.training.codes[rows], right[0])),
        "covered": low <= truth <= high,
        "width": high - low,
        "difference covered": least <= other - truth <= most,
        "difference width": most - least,
    }


def patients(runs):
    rows = []
    for simulate, seed in product(
        (pitfalls.two_biopsies, pitfalls.tumour_and_normal), range(runs // 5)
    ):
        named = simulate(FIRST_SEED + seed)
        unnamed = named.copy()
        del unnamed.obs["patient"]
        settings = {"column": (named, None), "likeness": (unnamed, None), "none": (named, "none")}
        for by, (adata, group) in settings.items():
            metrics = geome.evaluate(adata, "label", group=group, workers=1).metrics
            low, high = metrics["interval"]
            row = {"accuracy": metrics["balanced_accuracy"], "chance inside": low <= 0.5 <= high}
            rows.append({"data": simulate.__name__, "by": by, "groups": metrics["groups"], **row})
    show(rows, ["data", "by"])


def grouping(_runs):
    rows = []
    for name, group in product(COLLECTIONS, ("none", None)):
        data = labelled_data(collection(name), "label", group=group)
        codes, everything = data.training.codes, np.arange(len(data.groups))
        right, intervals = held_out_studies(
            data, Summaries.of(data.training), everything, METHODS[:1]
        )
        low, high = intervals.accuracy(right[0])
        row = {"accuracy": balanced_accuracy(codes, right[0]), "low": low, "high": high}
        rows.append({"name": name, "group": str(group), "groups": len(set(data.groups)), **row})
    show(rows, ["name", "group"])


def speed(_runs):
    values = np.random.default_rng(0).standard_normal((10_000, 20_000), np.float32)
    for samples, size in (300, 300), (10_000, 100), (2_500, 2_500), (10_000, 10_000):
        batches = np.arange(samples).reshape(-1, size)
        seconds = core_seconds(lambda batches=batches: [alike_sets(values, b) for b in batches])
        print(f"{samples:,} x 20,000 in batches of {size:,}: {seconds:.2f} s", flush=True)


def coverage(runs):
    for count, disagreement in product(STUDY_COUNTS, (0, 0.5, 1)):
        rows = []
        for seed in range(FIRST_SEED * count, FIRST_SEED * count + runs):
            adata = pitfalls.studies(seed, count + FURTHER_STUDIES, disagreement=disagreement)
            data = labelled_data(adata, "label", group="none")
            row = covered(data, Summaries.of(data.training), range(count))
            rows.append({"studies": count, "disagreement": disagreement, **row})
        show(rows, ["studies", "disagreement"])


def chance(runs):
    """Studies of 27 samples of one class and 3 of the other, with nothing to learn."""
    rows = []
    for count, seed in product(STUDY_COUNTS, range(runs)):
        adata, place = pitfalls.studies(FIRST_SEED * count + seed, count, effect=0), np.arange(30)
        label = np.concatenate([(place < 3) ^ (study % 2) for study in range(count)])
        data = labelled_data(adata, label, group="none")
        everything = np.arange(len(label))
        right, intervals = held_out_studies(
            data, Summaries.of(data.training), everything, METHODS[:1]
        )
        low, high = intervals.accuracy(right[0])
        rows.append(
            {"studies": count, "above": low > 0.5, "below": high < 0.5, "width": high - low}
        )
    show(rows, "studies")


def collections(_runs):
    """Up to four choices of studies from each collection that has four or more."""
    rows, random = [], np.random.default_rng(FIRST_SEED)
    for name in COLLECTIONS:
        data = labelled_data(collection(name), "label")
        total, summaries = data.studies.max() + 1, Summaries.of(data.training)
        for count in (count for count in STUDY_COUNTS if total >= max(4, count + 1)):
            for studies in random.permutation(list(combinations(range(total), count)))[:4]:
                rest = "one study" if total - count == 1 else "several"
                rows.append({"studies": count, "rest": rest, **covered(data, summaries, studies)})
    show(rows, ["studies", "rest"])
    print(pd.DataFrame(rows).value_counts(["studies", "rest"]).to_string())


if __name__ == "__main__":
    parts = {f.__name__: f for f in (patients, grouping, speed, coverage, chance, collections)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=100, help="simulations for each figure")
    options = parser.parse_args()
    logging.getLogger("geome").setLevel(logging.WARNING)
    for part in options.parts:
        parts[part](options.runs)
