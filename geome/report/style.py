"""What the figures share: colours that colour-blind readers can tell apart, axes and keys."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from geome.report.text import short_names

INK, GREY, FAINT = "#1f2933", "#66717e", "#dde2e7"
#: Okabe and Ito's colours, for classes and methods.
CLASS_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
#: From Paul Tol's muted colours, so that a study is not taken for a class.
STUDY_COLOURS = (
    *("#332288", "#44aa99", "#aa4499", "#999933", "#88ccee", "#882255"),
    *("#117733", "#ddcc77", "#cc6677", "#888888", "#222222"),
)
ACCENT = CLASS_COLOURS[0]
#: Other people's text must never be read as a formula.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
#: matplotlib's settings for the page's pictures.
ON_THE_PAGE = {
    # Text stays text, so the browser's fonts draw the scripts that matplotlib's lack.
    "svg.fonttype": "none",
    "svg.hashsalt": "geome",
    "font.family": "DejaVu Sans",
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.titley": 1.0,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
}

_MARKERS = ("o", "s", "^", "D", "v", "P")


class Look(NamedTuple):
    """How one class, study or method is drawn."""

    colour: str
    marker: str


def looks(count: int, colours: Sequence[str] = CLASS_COLOURS) -> list[Look]:
    """Pair colours with shapes, so that no reader depends on colour. The first 42 all differ."""
    return [Look(colours[i % len(colours)], _MARKERS[i % len(_MARKERS)]) for i in range(count)]


def method_looks(methods: Iterable[str]) -> list[Look]:
    """Give each method its look. The method "me" has the same one in every figure."""
    turns = np.argsort(np.argsort([method != "me" for method in methods], kind="stable"))
    every = looks(len(turns))
    return [every[turn] for turn in turns]


def plot_size(ax: Axes, width: float) -> tuple[float, float]:
    """Give the inches that a plot needs, without its labels."""
    if not ax.yaxis_inverted():
        return width, 0.72 * width
    bottom, top = ax.get_ylim()
    return 0.85 * width, _height_of(bottom - top)  # the rows' names take the rest


def _height_of(rows: float) -> float:
    return max(0.9, 0.1 + rows * (0.3 if rows <= 12 else 0.19))


def plain_axes(ax: Axes | None, *, rows: float | None = None) -> Axes:
    """Style the axes, or those of a new pyplot figure. With ``rows``, y counts down from 0."""
    if ax is None:
        from matplotlib import pyplot

        height = 3.9 if rows is None else _height_of(rows) + 1.2
        ax = pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.set_axisbelow(True)
    if rows is not None:
        ax.set_ylim(rows - 0.5, -0.5)
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", left=False)
    return ax


def named_rows(ax: Axes | None, names: Iterable[object]) -> Axes:
    """Give axes with a row for each name, from the top."""
    labels = short_names(names)
    ax = plain_axes(ax, rows=len(labels))
    ax.set_yticks(range(len(labels)), labels, **AS_TEXT)
    return ax


def percent_axis(ax: Axes, axis: str, label: str) -> None:
    """Run the "x" or "y" axis from 0 to 100%."""
    ticks = [0, 0.25, 0.5, 0.75, 1]
    ax.set(**{f"{axis}lim": (-0.03, 1.03), f"{axis}label": label})
    getattr(ax, f"{axis}axis").set_ticks(ticks, [f"{tick:.0%}" for tick in ticks], **AS_TEXT)
    getattr(ax, f"{axis}axis").grid(color=FAINT, linewidth=0.6)


def dots(ax: Axes, x: Any, y: Any, look: Look, **style: Any) -> None:
    """Draw unconnected points."""
    defaults: dict[str, Any] = {
        "linestyle": "",
        "markersize": 7,
        "markeredgecolor": "white",
        "mew": 0.5,
    }
    ax.plot(x, y, color=look.colour, marker=look.marker, **defaults | style)


def add_legend(ax: Axes, names: Iterable[object], drawn_as: Iterable[Look]) -> None:
    """Put a key to the right of the axes."""
    full = list(map(str, names))
    handles = [
        Line2D([], [], color=colour, marker=marker, linestyle="", label=name)
        for name, (colour, marker) in zip(full, drawn_as, strict=True)
    ]
    # The names go in afterwards, because a legend drops one that starts with an underscore.
    legend = ax.legend(
        handles,
        ["name"] * len(handles),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=1 + (len(handles) - 1) // 14,
        fontsize="small",
        frameon=False,
    )
    for text, name in zip(legend.get_texts(), short_names(full, 60), strict=True):
        text.set(text=name, **AS_TEXT)


def take_legend(ax: Axes) -> list[tuple[str, str, str]]:
    """Remove the key. Give each entry's whole name, its colour, and its shape as SVG points."""
    legend: Any = ax.get_legend()
    if legend is None:
        return []
    legend.remove()
    return [
        (handle.get_label(), handle.get_color(), _outline(handle.get_marker()))
        for handle in legend.legend_handles
    ]


def _outline(marker: str) -> str:
    shape = MarkerStyle(marker)
    # Simplifying works in pixels, so the shape must be large while it becomes a polygon.
    [points] = shape.get_path().to_polygons(shape.get_transform() + Affine2D().scale(100, -100))
    return " ".join(f"{x / 10:.1f},{y / 10:.1f}" for x, y in np.asarray(points))
