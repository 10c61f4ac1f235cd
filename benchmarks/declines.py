"""How often a model declines other tissues, noise, and its own left-out studies.

    python benchmarks/declines.py

Each collection's model is given every study of the other tissues, ratio arrays aside.
"""

import logging

import numpy as np
import pandas as pd
from common import COLLECTIONS, collection, local_mirror

import geome

RATIOS = {"GSE1827", "GSE3964", "GSE51088", "GSE8842", "Yamanaka", "study8"}
SAMPLES_A_STUDY = 12


def some_of_each_study(pooled, random):
    shuffled = pooled.obs.sample(frac=1, random_state=random)
    rows = shuffled[~shuffled["study"].isin(RATIOS)].groupby("study", observed=True)
    return pooled[rows.head(SAMPLES_A_STUDY).index].copy()


def spoilt(some, random):
    """Give the samples with their genes shuffled, and as normal noise."""
    scrambled, noise = some.copy(), some.copy()
    for row, drawn in zip(scrambled.X, noise.X, strict=True):
        measured = ~np.isnan(row)
        row[measured] = random.permutation(row[measured])
        drawn[measured] = random.normal(
            random.uniform(0, 10), random.uniform(0.5, 3), measured.sum()
        )
    return {"scrambled": scrambled, "noise": noise}


def all_calls():
    random = np.random.default_rng(7)
    pools = {name: collection(name) for name in COLLECTIONS}
    some = {name: some_of_each_study(pooled, random) for name, pooled in pools.items()}
    joints = geome.fetch("GSE55235", ids="symbol")
    for name, pooled in pools.items():
        yield geome.evaluate(pooled, "label").predictions.assign(model=name, given="own study")
        model, tissue = geome.train(pooled, "label"), name.partition("_")[0]
        others = [some[other] for other in COLLECTIONS if not other.startswith(tissue)]
        for given, new in [
            *(("other tissue", each) for each in others),
            *spoilt(some[name], random).items(),
            ("joints", joints),
        ]:
            yield model.predict(new).assign(model=name, given=given)


def main():
    logging.getLogger("geome").setLevel("ERROR")
    with local_mirror():
        calls = pd.concat(all_calls(), ignore_index=True)
    shares = pd.DataFrame(
        {
            "declined": calls["declined"].notna(),
            "for few genes": calls["declined"].fillna("").str.contains("few"),
            "above 0.9": calls["probability"] > 0.9,
        }
    )
    print(
        shares.groupby(calls["given"]).mean().assign(samples=calls["given"].value_counts()).round(4)
    )
    print("\nDeclined, by model")
    print(shares["declined"].groupby([calls["model"], calls["given"]]).mean().unstack().round(2))


if __name__ == "__main__":
    main()
