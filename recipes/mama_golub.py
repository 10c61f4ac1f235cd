"""MAMA on the leukaemias of Golub et al. (1999), at the six thresholds of Antonov et al. (2004).

Give the raw intensities of 7,129 probes x 72 samples (Bioconductor's golubEsets has them), and a
sheet with the columns sample, label and split, where split is train (38 samples) or test (34).
"""

import numpy as np
import pandas as pd
from common import (
    add_table,
    labelled_table,
    new_figure,
    parser,
    run,
    sheet_path,
    write_figure,
    write_table,
)
from matplotlib.ticker import MaxNLocator

from geome import GeomeError, MAMAClassifier
from geome.io.table import read_sheet
from geome.methods.mama_values import variable_genes
from geome.models.mama_removal import remove_and_refit
from geome.pool.labels import find_column

PAPER = pd.DataFrame(
    {"paper_genes": [132, 185, 273, 373, 549, 1120], "paper_errors": [0, 0, 0, 0, 0, 3]},
    index=pd.Index([3000, 2500, 2000, 1500, 1000, 500], name="sd_threshold"),
)
SETTINGS = {"one_signature": {"n_signatures": 1}, "average": {"combine": "average"}, "default": {}}


def training_rows(path, samples):
    sheet = read_sheet(path)
    sample, split = (find_column(sheet, name) for name in ("sample", "split"))
    if sample and split:
        parts = samples.map(dict(zip(sheet[sample], sheet[split].str.lower(), strict=True)))
        if set(parts) == {"train", "test"}:
            return np.asarray(parts == "train")
    raise GeomeError(f"{path} needs a split column that marks each sample as train or test.")


def count_errors(x, y, train):
    table = PAPER.copy()
    table["genes"] = [len(variable_genes(x[train], threshold)) for threshold in table.index]
    for name, settings in SETTINGS.items():
        models = (MAMAClassifier(sd_threshold=threshold, **settings) for threshold in table.index)
        calls = (model.fit(x[train], y[train]).predict(x[~train]) for model in models)
        table[f"errors_{name}"] = [np.count_nonzero(called != y[~train]) for called in calls]
    return table


def draw_errors(axes, table, tested):
    errors = table.filter(like="errors")
    errors.columns = ["paper", *(name.replace("_", " ") for name in SETTINGS)]
    errors.plot.bar(ax=axes, rot=0, width=0.8, color=["black", "C2", "C4", "C9"])
    for bars in axes.containers:
        axes.bar_label(bars, fontsize=8)
    axes.set(xlabel="SD threshold", ylabel=f"Errors in {tested} test samples")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(0, 1.3 * errors.max(axis=None) + 0.5)
    axes.legend(ncols=2, frameon=False, loc="upper left")


def draw_profile(axes, votes, y, train):
    """Draw one class's vote for each sample, the training samples first."""
    positions = np.lexsort((y, ~train)).argsort() + 1
    for label in np.unique(y):
        axes.scatter(positions[y == label], votes[y == label], s=16, label=label)
    axes.axvline(train.sum() + 0.5, color="grey", linewidth=0.8)
    axes.axhline(0.5, color="grey", linewidth=0.8, linestyle=":")
    axes.set(xlabel="Training samples, then test samples", ylabel="Vote")
    axes.legend(frameon=False)


def recipe(options):
    values, labels = labelled_table(options)
    x, y = values.to_numpy(dtype=float), labels.to_numpy()
    train = training_rows(sheet_path(options), values.index)
    errors = count_errors(x, y, train)
    model = MAMAClassifier(1, sd_threshold=3000).fit(x[train], y[train])
    split = np.flatnonzero(train), np.flatnonzero(~train)
    removal = remove_and_refit(model, x, y, rounds=2, cv=[split])
    genes = model.signatures_.assign(gene=values.columns[model.signatures_["gene"]])

    write_table(errors, options.output / "errors.csv")
    write_table(removal.round(3), options.output / "removal.csv")
    write_table(genes.set_index("class")[["gene", "weight"]], options.output / "signatures.csv")
    figure = new_figure(11, 4)
    left, right = figure.subplots(1, 2)
    draw_errors(left, errors, tested=len(split[1]))
    draw_profile(right, model.votes(x)[:, -1], y, train)
    size = np.count_nonzero(model.coef_[-1])
    right.set_title(f"The {model.classes_[-1]} signature at SD 3000: {size} genes")
    write_figure(figure, options.output / "mama_golub.png")


if __name__ == "__main__":
    arguments = parser(__doc__, "mama_golub")
    add_table(arguments)
    run(recipe, arguments)
