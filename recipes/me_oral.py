"""Metastasis of oral carcinoma from GSE2280 and GSE3524, as in Fujibuchi and Kato (2007).

The first run writes a label sheet. Fill its label column with metastatic or non-metastatic, leave
it empty for lymph nodes and for any other sample to be left out, and run the recipe again.

This recipe has been run only on simulated series of the same shape, not on the real ones.
"""

from pathlib import Path

import pandas as pd
from common import count, parser, run, write_table
from summaries import write_sweep

import geome
from geome import GeomeError
from geome.files import write_csv
from geome.pool.labels import resolve_labels

PAPER_COUNTS = pd.DataFrame(
    {"metastatic": [14, 9], "non-metastatic": [8, 9]}, index=["GSE2280", "GSE3524"]
)
PAPER_BEST = {7: 0.875, 15: 0.875}
PAPER_BEST_WINDOW = 0.84
PAPER_GENES = (
    "HFE FLJ12529 CXorf56 HEATR1 MGAM APOL3 PYY2 RBP3 UBE2V1 KCNJ15 GLS ARHGEF3 MDM1 ZC3H13 C9orf16"
)


def check_counts(pooled, labels):
    counts = pd.crosstab(pooled.obs["study"], labels.astype(object).str.lower())
    if counts.to_dict() != PAPER_COUNTS.to_dict():
        raise GeomeError(
            f"The sheet has\n{counts.rename_axis(index=None, columns=None)}\nbut the paper has\n"
            f"{PAPER_COUNTS}\nCorrect the sheet, or go on with --any-counts. The paper does not "
            "name its samples, and its 18 from GSE3524 may include the 4 normals."
        )


def recipe(options):
    pooled = geome.fetch(*options.sources, ids="native")
    sheet = options.labels or options.output / "labels.csv"
    if not sheet.exists():
        blank = pooled.obs.drop(columns="label", errors="ignore").rename_axis("sample")
        blank.insert(0, "label", "")
        write_csv(blank, sheet)
        print(f"Fill in {sheet} with metastatic or non-metastatic, then run this again.")
        return
    labels = resolve_labels(pooled, sheet)
    if not options.any_counts:
        check_counts(pooled, labels)
    genes = range(1, options.most_genes + 1)
    result = geome.sweep(pooled, labels, genes=genes, svd=[0.85, 0.9, 0.95])
    write_sweep(result, PAPER_BEST, options.output)
    windows = result.windows.groupby("method", sort=False)[["optimistic_accuracy"]].max().round(3)
    windows.loc["me", "paper"] = PAPER_BEST_WINDOW
    write_table(windows, options.output / "best_windows.csv")
    top = result.genes.head(15).round(1).assign(paper=PAPER_GENES.split())
    write_table(top, options.output / "top_genes.csv")


if __name__ == "__main__":
    arguments = parser(__doc__, "me_oral")
    arguments.add_argument(
        "sources",
        nargs="*",
        default=list(PAPER_COUNTS.index),
        help="the two series, as accessions (the default) or files",
    )
    arguments.add_argument("--labels", type=Path, help="default: labels.csv in the output folder")
    arguments.add_argument("--any-counts", action="store_true", help="allow other class sizes")
    arguments.add_argument("--most-genes", type=count, default=100, help="default: %(default)s")
    run(recipe, arguments)
