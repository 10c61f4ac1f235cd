"""Figures of the genes that the classifiers use."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

from geome.methods.gene_statistics import standardize_genes
from geome.models.calibration import probabilities
from geome.report import style
from geome.report.data_figures import colour_key
from geome.report.findings import (
    TOP_GENES,
    Array,
    NotApplicableError,
    Result,
    evaluation_only,
    top_genes,
)
from geome.report.views import View, view_of
from geome.report.wording import short_names
from geome.validation.evaluation_tables import EvaluationTables

#: The heat map's colours end at this many standard deviations.
HEAT_LIMIT = 2.5
HEAT_COLOURS = colormaps["RdBu_r"].with_extremes(bad="#a9b0b8")
#: Roughly how many letters fit along the x axis.
_LETTERS_ACROSS = 40


def signature(result: Result, *, ax: Axes | None = None, genes: int = TOP_GENES) -> Axes:
    """Show the share of folds that chose each top gene or, for a sweep, its mean rank."""
    top = top_genes(result, genes)
    ax = style.named_rows(ax, top["name"])
    if "stability" in top:
        ax.barh(range(len(top)), top["stability"], 0.8, color="#a9d2ec")
        for row, rank in enumerate(top["mean_rank"]):
            ax.text(0.01, row, f"mean rank {rank:,.1f}", va="center", fontsize="small")
        style.percent_axis(ax, "x", "Folds that chose the gene")
    else:
        ax.barh(range(len(top)), top["mean_rank"], 0.8, color=style.ACCENT)
        ax.set_xlabel("Mean rank over the folds")
    return ax


def heat_map(
    result: Result,
    *,
    ax: Axes | None = None,
    genes: int = TOP_GENES,
    adjusted: bool | None = None,
    legend: bool = True,
) -> Axes:
    """Show the top genes in each sample, by class, with each sample's study along the top.

    The genes were chosen with these samples' labels, so the classes would differ here even in
    pure noise. Grey is a value that was not measured. ``adjusted`` is as for `pca`.
    """
    top, view = top_genes(result, genes), view_of(result)
    values = standardize_genes(view.values(adjusted)[:, top["column"]])
    order = _by_class(view)
    known, codes = np.nan_to_num(values), view.training.codes
    means = [known[codes == code].mean(axis=0) for code in np.unique(codes)]
    rows = np.argsort(np.argmax(means, axis=0), kind="stable")
    studies, looks = colour_key(result, "study")
    strip = len(studies) > 1
    ax = style.named_rows(ax, ["study"] * strip + top["name"].iloc[rows].tolist())
    image = ax.imshow(
        values[order][:, rows].T,
        cmap=HEAT_COLOURS,
        vmin=-HEAT_LIMIT,
        vmax=HEAT_LIMIT,
        extent=(0, len(order), len(rows) + strip - 0.5, strip - 0.5),
        aspect="auto",
        interpolation="none",
    )
    if strip:
        colours = to_rgba_array([look.colour for look in looks])[view.studies[order]]
        ax.imshow(
            colours[None], extent=(0, len(order), 0.25, -0.5), aspect="auto", interpolation="none"
        )
    ax.set_ylim(len(rows) + strip - 0.5, -0.5)
    _class_axis(ax, result, codes[order], "white")
    ax.set_xlabel("Samples (genes chosen in-sample)")
    if legend:
        label = "SD from the gene's mean"
        ax.figure.colorbar(image, ax=ax, location="top", shrink=0.4, aspect=15, label=label)
    if legend and strip:
        style.add_legend(ax, studies, [look._replace(marker="s") for look in looks])
    return ax


def mama_profile(
    result: EvaluationTables, *, ax: Axes | None = None, held_out: bool = False
) -> Axes:
    """Show each class's MAMA vote in every sample: near 1 in the class, and near 0 outside it.

    By default MAMA is fitted to the samples shown, which it separates even in pure noise. With
    ``held_out``, a sample's bars are its scores in the fold that tested it, as shares of 1.
    """
    view, classes = view_of(evaluation_only(result)), result.data.classes
    if held_out:
        scores = result.out_of_fold.scores[view.mama_place][view.rows]
        votes = np.nan_to_num(probabilities(scores, 1.0))
    else:
        votes = view.mama.classifier_.votes(view.mama.adjusted_)
    if not votes.any():
        raise NotApplicableError("MAMA called no sample.")
    order = _by_class(view)
    codes = view.training.codes[order]
    # Few classes get taller rows.
    step = max(1.5, 6 / len(classes))
    ax = style.plain_axes(ax, rows=step * len(classes))
    floors = step * (np.arange(len(classes)) + 0.8) - 0.5
    ax.set_yticks(floors - 0.3 * step, short_names(classes), **style.AS_TEXT)
    for code, (floor, look) in enumerate(zip(floors, style.looks(len(classes)), strict=True)):
        tops = floor - 0.6 * step * np.clip(votes[order, code], -0.3, 1.3)
        _bars(ax, 0, np.where(codes == code, floor, tops), floor, "#98a2ad")
        _bars(ax, int(np.argmax(codes == code)), tops[codes == code], floor, look.colour)
    ax.hlines(floors, 0, len(order), color=style.GREY, linewidth=0.4)
    ax.hlines(floors - 0.6 * step, 0, len(order), color=style.GREY, lw=0.5, linestyles="dotted")
    _class_axis(ax, result, codes, style.FAINT)
    ax.set_xlabel("Samples (held-out scores)" if held_out else "Samples (in-sample votes)")
    return ax


def _bars(ax: Axes, start: int, tops: Array, floor: float, colour: str) -> None:
    """Draw touching bars as one shape, because thousands of rectangles are slow."""
    edges = np.arange(start, start + len(tops) + 1).repeat(2)
    ax.fill(edges, np.r_[floor, tops.repeat(2), floor], color=colour, linewidth=0)


def _by_class(view: View) -> NDArray[np.intp]:
    """Order samples by class and study, widening a class that is too narrow for its name."""
    codes = view.training.codes
    sizes = np.bincount(codes)
    repeats = np.ceil(len(codes) / max(20, 1.2 * len(sizes)) / sizes).astype(int)
    order = np.lexsort((view.studies, codes))
    return order.repeat(repeats[codes[order]])


def _class_axis(ax: Axes, result: Result, codes: NDArray[np.intp], divider: str) -> None:
    sizes, names = np.bincount(codes), short_names(result.data.classes)
    centres = sizes.cumsum() - sizes / 2
    letters = np.array([len(name.encode()) + 1 for name in names])
    room = np.diff(centres) / len(codes) * _LETTERS_ACROSS
    last_fits = letters[-1] <= sizes[-1] / len(codes) * _LETTERS_ACROSS + 4
    level = last_fits and ((letters[1:] + letters[:-1]) / 2 <= room).all()
    size = min(9, 180 / len(names))
    ax.set_xticks(centres, names, rotation=0 if level else 90, fontsize=size, **style.AS_TEXT)
    ax.vlines(sizes.cumsum()[:-1], *ax.get_ylim(), color=divider, linewidth=1.5)
    ax.set_xlim(0, len(codes))
    ax.tick_params(bottom=False)
    ax.spines["bottom"].set_visible(False)
