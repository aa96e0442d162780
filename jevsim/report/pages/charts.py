"""A chart as SVG to put inside a page, whose style sheet sets its colours and font."""

import io
import re

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from jevsim.report.pages.blocks import Axis, Chart, Guide, Series

# matplotlib takes no CSS variables, so it draws in these stand-ins, which are then replaced.
_COLOURS = {
    name: f"#0000{number:02x}"
    for number, name in enumerate(("ink", "muted", "rule", "card", "first", "second", "warning"), 1)
}
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "text.color": _COLOURS["ink"],
    "axes.labelcolor": _COLOURS["muted"],
    "axes.edgecolor": _COLOURS["rule"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": _COLOURS["rule"],
    "grid.linewidth": 0.6,
    "xtick.color": _COLOURS["rule"],
    "xtick.labelcolor": _COLOURS["muted"],
    "ytick.labelcolor": _COLOURS["muted"],
    "ytick.major.size": 0,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def chart_svg(chart: Chart, salt: str, *, simulated: bool) -> str:
    """`salt` keeps the ids of one page's charts apart, and the same from run to run."""
    stream = io.StringIO()
    # "default" sets aside the user's matplotlibrc.
    with style.context(["default", _STYLE | {"svg.hashsalt": salt}]):
        figure = Figure(figsize=(4.4, 3.1))
        _draw(figure.add_axes((0.145, 0.14, 0.81, 0.75)), chart)
        if simulated:
            colour = _COLOURS["warning"]
            figure.text(0.99, 0.94, "SIMULATED", ha="right", size=8, weight="bold", color=colour)
        figure.savefig(stream, format="svg", transparent=True, metadata=_NO_METADATA)
    svg = stream.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    for name, stand_in in _COLOURS.items():
        svg = svg.replace(f": {stand_in}", f": var(--{name})")
    return re.sub(r"\s*\n\s*", " ", svg)


def _draw(axes: Axes, chart: Chart) -> None:
    bars = [series for series in chart.series if series.style == "bars"]
    for place, series in enumerate(bars):
        _draw_bars(axes, series, place, len(bars))
    for series in chart.series:
        if series.style != "bars":
            _draw_series(axes, series)
    if chart.x.log:
        axes.set_xscale("log")
    axes.set(xlim=chart.x.limits, ylim=chart.y.limits)
    _label(axes.xaxis, chart.x)
    _label(axes.yaxis, chart.y)
    for number, guide in enumerate(chart.guides):
        _draw_guide(axes, guide, number)
    if (entries := len(chart.series) + sum(guide.axis == "y" for guide in chart.guides)) > 1:
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(-0.12, 1.05),
            ncols=entries,
            frameon=False,
            borderaxespad=0,
            borderpad=0,
            handlelength=1.4,
            columnspacing=1,
        )


def _label(drawn: PlotAxis, axis: Axis) -> None:
    drawn.set_label_text(axis.name)
    drawn.set_minor_locator(NullLocator())
    if axis.ticks:
        drawn.set_ticks(axis.ticks)
    else:
        drawn.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=not axis.percent))
    drawn.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value * 100:g}%" if axis.percent else f"{value:,.10g}")
    )


def _draw_bars(axes: Axes, series: Series, place: int, among: int) -> None:
    width = 0.8 * min(np.diff(series.xs), default=1) / among
    xs, ys = np.add(series.xs, width * (place - (among - 1) / 2)), np.array(series.ys, dtype=float)
    axes.bar(xs[ys > 0], ys[ys > 0], width, color=_COLOURS[series.colour], label=series.name)


def _draw_series(axes: Axes, series: Series) -> None:
    colour, xs, ys = _COLOURS[series.colour], series.xs, np.array(series.ys, dtype=float)
    if series.style == "reference":
        axes.plot(xs, ys, "--", color=colour, linewidth=0.9, label=series.name)
        return
    if series.ranges:
        low, high = np.array(series.ranges, dtype=float).T
        if series.style == "line" and len(xs) > 1:
            axes.fill_between(xs, low, high, color=colour, alpha=0.16, linewidth=0)
        else:
            axes.vlines(xs, low, high, color=colour, alpha=0.45, linewidth=2.5)
    line, size = ("o-", 3.2) if series.style == "line" else ("o", 5)
    axes.plot(xs, ys, line, color=colour, markersize=size, label=series.name, clip_on=False)


def _draw_guide(axes: Axes, guide: Guide, number: int) -> None:
    colour, dotted = _COLOURS["muted"], (0, (2, 2))
    if guide.axis == "y":
        # A name on this line would often lie on the curve, so it goes in the legend.
        axes.axhline(guide.value, color=colour, lw=0.9, ls=dotted, zorder=1, label=guide.name)
        return
    axes.axvline(guide.value, color=colour, lw=0.9, zorder=1)
    # Each name has its own height, and lies on the side with more room.
    rightwards = guide.value < np.mean(axes.get_xlim())
    axes.annotate(
        guide.name,
        (guide.value, 0.03 + 0.08 * number),
        (4 if rightwards else -4, 0),
        xycoords=axes.get_xaxis_transform(),
        textcoords="offset points",
        ha="left" if rightwards else "right",
        size=8.5,
        bbox={"facecolor": _COLOURS["card"], "linewidth": 0, "pad": 1},
    )
