"""From arrays to RNA-seq and back, beside four peers; and what a tenth of the reads changes.

    python benchmarks/sequencing.py [across] [peers] [depth] [treatments] [--lengths FILE]

Balanced accuracy is averaged over the called studies of a collection, and then over collections.
Every call is forced. FILE is a CSV of gene symbols and their lengths.
"""

import argparse
import logging
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import REAL_DATA, collection, collection_files, sheet_of
from cross_study import balanced_accuracy
from reference import peers

import geome

INDEX = pd.read_csv(REAL_DATA / "collections" / "index.csv")
INDEX["sequenced"] = INDEX["technology"].str.startswith("rnaseq")
BOTH = [name for name, rows in INDEX.groupby("collection") if rows["sequenced"].nunique() == 2]
DIRECTIONS = {"arrays to RNA-seq": True, "RNA-seq to arrays": False}
WELL_MEASURED = 1000  # reads, of which a tenth is left


def sides(name, to_sequencing):
    """Give the training studies, and the studies to call."""
    rows = INDEX[INDEX["collection"] == name]
    is_new = rows["sequenced"] == to_sequencing
    return list(rows["study"][~is_new]), list(rows["study"][is_new])


def trained(pooled, studies):
    return geome.train(pooled[pooled.obs["study"].isin(studies).to_numpy()], "label")


def accuracy(model, pooled, study, **told):
    new = pooled[(pooled.obs["study"] == study).to_numpy()].copy()
    true = new.obs.pop("label")
    return balanced_accuracy(model.predict(new, force=True, **told).assign(true=true))


def by_geome(name, to_sequencing):
    pooled, (old, new) = collection(name), sides(name, to_sequencing)
    model = trained(pooled, old)
    for study in new:
        others = trained(pooled, {*old, *new} - {study})
        yield {
            "geome": accuracy(model, pooled, study),
            "geome, mixed": accuracy(model, pooled, study, mixed=True),
            "geome, all other studies": accuracy(others, pooled, study),
        }


def by_peers(name, to_sequencing):
    """ComBat and the meta-score are given each study whole."""
    studies, (old, new) = peers.load(collection_files(name)[0].parent), sides(name, to_sequencing)
    training = [studies[f"{study}.csv.gz"] for study in old]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for file, (values, labels) in studies.items():
            values.T.to_csv(Path(folder, file), compression={"method": "gzip", "compresslevel": 1})
            pd.DataFrame({"label": labels}).to_csv(sheet_of(Path(folder, file)))
        for study in new:
            paths = [Path(folder, f"{one}.csv.gz") for one in (study, *old)]
            script = Path(__file__).parent / "reference" / "combat_glmnet_across.R"
            row = {"combat_glmnet": float(subprocess.check_output(["Rscript", script, *paths]))}
            values, labels = studies[f"{study}.csv.gz"]
            for peer in (peers.meta_score, peers.rank_logistic, peers.top_pairs):
                called = peer(training, values.columns[values.notna().any()])(values)
                calls = pd.DataFrame({"predicted": called, "true": labels})
                row[peer.__name__] = balanced_accuracy(calls)
            yield row


def show_directions(score):
    for direction, to_sequencing in DIRECTIONS.items():
        table = pd.DataFrame({n: pd.DataFrame(score(n, to_sequencing)).mean() for n in BOTH})
        print(f"\n{direction}\n{table.assign(mean=table.mean(axis=1)).round(3).to_string()}")


def depth():
    """Call each study of counts with a model of the arrays: whole, thinned and as CPM."""
    random, rows = np.random.default_rng(0), {}
    for name, found in INDEX[INDEX["scale"] == "counts"].groupby("collection"):
        model = trained(collection(name), sides(name, True)[0])
        for study in found["study"]:
            counts = geome.read(REAL_DATA / "collections" / name / f"{study}.csv.gz")
            thinned, cpm = counts.copy(), counts.copy()
            thinned.X = random.binomial(counts.X.astype(int), 0.1)
            cpm.X = counts.X / counts.X.sum(axis=1, keepdims=True) * 1e6
            logs = [geome.fetch(one, ids="native") for one in (counts, thinned, cpm)]
            calls = [model.predict(one, force=True)["predicted"] for one in logs]
            moves = np.where(counts.X >= WELL_MEASURED, logs[1].X - logs[0].X, np.nan)
            rows[study] = {
                "samples": counts.n_obs,
                "changed by thinning": (calls[0] != calls[1]).sum(),
                "changed as CPM": (calls[0] != calls[2]).sum(),
                "largest shift of a sample": np.abs(np.nanmean(moves, axis=1)).max(),
                "mean move of a gene": np.nanmean(np.abs(moves)),
            }
    print(f"\n{pd.DataFrame(rows).T.round(3).to_string()}")


def treated(pooled, name, treat):
    """Redo the log of each study of counts or FPKM, from its reads per million."""
    pooled = pooled.copy()
    for row in pooled.uns["geome"]["decisions"].query("scale in ('counts', 'tpm')").itertuples():
        reads = geome.read(REAL_DATA / "collections" / name / f"{row.study}.csv.gz").to_df()
        logs = treat(per_million(reads.T.groupby(level=0).sum().T), row.scale)
        own = (pooled.obs["study"] == row.study).to_numpy()
        pooled.X[own] = logs.reindex(columns=pooled.var_names)
    return pooled


def per_million(reads):
    return reads.div(reads.sum(axis=1), axis=0) * 1e6


def treatments(lengths):
    ways = {"floored at 1": lambda x, _: np.log2(x.clip(lower=1))}
    ways |= {f"plus {k:g}": lambda x, _, k=k: np.log2(x + k) for k in (0.25, 1, 4, 16)}
    ways["missing under 1"] = lambda x, _: np.log2(x.where(x >= 1))

    def by_length(x, scale):
        x = x / lengths.reindex(x.columns).fillna(lengths.median()) if scale == "counts" else x
        return np.log2(per_million(x) + 1)

    ways |= {} if lengths is None else {"by length, plus 1": by_length}
    rows = []
    for name in BOTH:
        plain = collection(name)
        for way, treat in ways.items():
            pooled = treated(plain, name, treat)
            for direction, to_sequencing in DIRECTIONS.items():
                old, new = sides(name, to_sequencing)
                model = trained(pooled, old)
                rows.append((way, direction, np.mean([accuracy(model, pooled, s) for s in new])))
    table = pd.DataFrame(rows).pivot_table(2, 0, 1, sort=False)
    print(f"\n{table.rename_axis(index=None, columns=None).round(3).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["across", "peers", "depth", "treatments"])
    parser.add_argument("--lengths", type=lambda path: pd.read_csv(path, index_col=0).iloc[:, 0])
    arguments = parser.parse_args()
    logging.getLogger("geome").setLevel("ERROR")
    parts = {
        "across": lambda: show_directions(by_geome),
        "peers": lambda: show_directions(by_peers),
        "depth": depth,
        "treatments": lambda: treatments(arguments.lengths),
    }
    for part in arguments.parts:
        parts[part]()
