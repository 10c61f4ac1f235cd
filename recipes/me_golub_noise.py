"""The six kernels on Golub's leukaemias with 0 to 50% noise, as in Fujibuchi and Kato (2007).

Give the raw intensities of 7,129 probes x 72 samples. Every figure is a leave-one-out accuracy on
50 genes, maximised over the grid as in the paper, and so optimistic. The estimate corrected for
that choice stands beside it.
"""

import anndata
import numpy as np
import pandas as pd
from common import (
    add_table,
    count,
    labelled_table,
    new_figure,
    parser,
    run,
    write_figure,
    write_table,
)

import geome
from geome.methods.gene_statistics import standardize_genes, standardize_samples

NOISE_PERCENT = (0, 10, 20, 30, 40, 50)
PAPER = {
    "me": {0: 98.6, 20: 97.8, 30: 97.2, 40: 92.0},
    "rbf": {10: 96.2, 20: 95.9, 30: 91.0, 40: 82.5, 50: 79.5},
    "rbf+svd": {10: 98.0, 20: 96.6, 30: 93.2, 40: 91.0, 50: 86.5},
}


def prepared(intensities):
    """Clip and filter as is usual for these data, with no labels; then log and scale."""
    clipped = intensities.clip(100, 16_000)
    low, high = clipped.min(), clipped.max()
    logs = np.log2(clipped.loc[:, (high / low > 5) & (high - low > 500)])
    return pd.DataFrame(standardize_genes(standardize_samples(logs)), logs.index, logs.columns)


def accuracies(values, labels, percent, repeat):
    random = np.random.default_rng([percent, repeat])
    replaced = random.random(values.shape) < percent / 100
    noisy = anndata.AnnData(values.mask(replaced, random.normal(0, 2, values.shape)))
    knnd = {"kernels": ["me", "ekm", "saigo"], "noise": 0.05 + percent / 100}
    vector = {"kernels": ["linear", "polynomial", "rbf"], "svd": [0.85, 0.9, 0.95]}
    summary = pd.concat(geome.sweep(noisy, labels, genes=50, **g).summary for g in (knnd, vector))
    return 100 * summary[["optimistic_accuracy", "corrected_accuracy"]]


def draw(table):
    figure = new_figure(11, 4.5)
    panels = figure.subplots(1, 2, sharey=True)
    columns = {
        "optimistic_accuracy": "Best of the grid (optimistic)",
        "corrected_accuracy": "Corrected",
    }
    colours = {"me": "#0072B2", "ekm": "#56B4E9", "saigo": "#009E73"}
    colours |= {"linear": "#CC79A7", "polynomial": "#E69F00", "rbf": "#D55E00"}
    for method, rows in table.groupby("method", sort=False):
        kernel, _, denoised = method.partition("+")
        style = {"color": colours[kernel], "linestyle": "--" if denoised else "-"}
        noise = rows.index.get_level_values("noise_percent")
        for axes, column in zip(panels, columns, strict=True):
            axes.plot(noise, rows[column], label=method, lw=2.5 if method == "me" else 1.2, **style)
        if method in PAPER:
            face = "white" if denoised else style["color"]
            panels[0].plot(
                noise, rows["paper"], "o", color=style["color"], mfc=face, label=f"{method}, paper"
            )
    for axes, title in zip(panels, columns.values(), strict=True):
        axes.set(title=title, xlabel="Values replaced by noise (%)")
    panels[0].set_ylabel("Leave-one-out accuracy (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    return figure


def recipe(options):
    intensities, labels = labelled_table(options)
    values = prepared(intensities)
    runs = {}
    for percent in options.noise:
        print(f"{percent}% noise on {values.shape[1]:,} genes...", flush=True)
        for repeat in range(options.repeats if percent else 1):
            runs[percent, repeat] = accuracies(values, labels, percent, repeat)
    every = pd.concat(runs, names=["noise_percent", "repeat"])
    repeats = every.groupby(["noise_percent", "method"], sort=False)
    table = repeats.mean().assign(standard_error=repeats["optimistic_accuracy"].sem()).round(1)
    table["paper"] = [PAPER.get(method, {}).get(percent, np.nan) for percent, method in table.index]
    write_table(table, options.output / "accuracy.csv")
    write_figure(draw(table), options.output / "me_golub_noise.png")


if __name__ == "__main__":
    arguments = parser(__doc__, "me_golub_noise")
    add_table(arguments)
    arguments.add_argument("--repeats", type=count, default=10, help="default: %(default)s")
    arguments.add_argument(
        "--noise", type=int, nargs="+", choices=NOISE_PERCENT, default=NOISE_PERCENT, help="percent"
    )
    run(recipe, arguments)
