"""A chart as a legend and an SVG drawing, which the page's style sheet colours."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from markupsafe import Markup

from jevsim.evals.report.blocks import Axis, Chart, Guide, Series

# The edges of the plot, within a drawing of 440 by 290.
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 420, 18, 246
_COLOURS = ("first", "second", "good", "bad", "warning", "muted")
# As page.css gives them to the judges of a comparison.
_JUDGE_COLOURS = ("first", "second", "third", "fourth", "fifth", "sixth")

# Gives the address of a selection of checks, or None if the page doesn't list them.
Link = Callable[[str], str | None]


class _Scale:
    """Where an axis puts its values and its ticks."""

    def __init__(self, axis: Axis, values: Sequence[float], start: int, end: int) -> None:
        self.axis = axis
        self._start, self._end = start, end
        low, high = axis.limits or (min(values, default=0), max(values, default=1))
        if low == high and axis.log:
            low, high = low / 2, high * 2
        elif low == high:
            high += 1
        # The least step of 1, 2 or 5 times a power of ten that makes at most six.
        unit = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = next(n * unit for n in (1, 2, 5, 10) if (high - low) / (n * unit) <= 6 + 1e-9)
        if not (axis.percent or axis.fractions) and high - low >= 1:
            step = max(step, 1)
        steps = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        self.ticks = axis.ticks or [n * step for n in steps]
        self._low, self._high = self._warp(low), self._warp(high)

    def _warp(self, value: float) -> float:
        return math.log(value) if self.axis.log else value

    def __call__(self, value: float) -> float:
        share = (self._warp(value) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)

    def label(self, value: float) -> str:
        return f"{value * 100:.3g}%" if self.axis.percent else f"{value:,.10g}"


def chart_html(chart: Chart, simulated: bool, link: Link | None = None) -> Markup:
    """Draw a chart's legend and SVG. A chart of simulated answers is stamped as such."""
    bars = [series for series in chart.series if series.style == "bars"]
    gap = 0.0
    if bars:
        gap = min((b - a for series in bars for a, b in pairwise(series.xs)), default=1)
    xs = [x + side * gap / 2 for series in chart.series for x in series.xs for side in (-1, 1)]
    ys = [y for s in chart.series for ends in (s.ys, *s.ranges) for y in ends if y is not None]
    ys += [guide.value for guide in chart.guides if guide.axis == "y"]
    inset = 0 if chart.x.limits else 12
    x = _Scale(chart.x, xs, _LEFT + inset, _RIGHT - inset)
    y = _Scale(chart.y, [0, *(value * 1.08 for value in ys)], _BOTTOM, _TOP)

    drawn = list(_axes(x, y))
    keys = []
    targets: list[Markup] = []
    for place, series in enumerate(chart.series):
        look = {"class_": series.style, "style": f"color:var(--{_colour(chart, place)})"}
        if series.style == "bars":
            width = 0.8 * gap / len(bars)
            marks = _bars(series, x, y, width * (bars.index(series) - len(bars) / 2), width)
        else:
            marks = _curve(series, x, y)
        if link:
            targets += _targets(series, x, link)
        drawn.append(_tag("g", *marks, **look))
        keys.append(_tag("span", _tag("i", **look), series.name))
    for place, guide in enumerate(chart.guides):
        drawn += _guide(guide, place, x, y)
        if guide.axis == "y":
            # A name on this line would often lie on the curve.
            keys.append(_tag("span", _tag("i", class_="guide"), guide.name))
    if simulated:
        drawn.append(_tag("text", "SIMULATED", x=_RIGHT, y=10, class_="stamp end"))
    label = f"{chart.title}. {chart.caption}"
    if len(keys) == 1:
        keys = []
    legend = _tag("div", *keys, class_="legend")
    # A screen reader would pass over the links of an image.
    look = {"role": "group" if targets else "img", "aria_label": label}
    return legend + _tag("svg", *drawn, *targets, viewBox="0 0 440 290", **look)


def _colour(chart: Chart, place: int) -> str:
    series = chart.series[place]
    if series.style == "reference":
        return "muted"
    if series.judge is not None:
        return _JUDGE_COLOURS[series.judge % len(_JUDGE_COLOURS)]
    if any(other.judge is not None for other in chart.series):
        return "ink"
    return _COLOURS[place % len(_COLOURS)]


def _targets(series: Series, x: _Scale, link: Link) -> Iterator[Markup]:
    """Draw a link to each point's checks, as a strip that reaches halfway to its neighbours."""
    places = list(map(x, series.xs))
    edges = [_LEFT, *(round((a + b) / 2, 1) for a, b in pairwise(places)), _RIGHT]
    for name, (left, right) in zip(series.selections, pairwise(edges), strict=False):
        if address := link(name):
            strip = _tag("path", d=f"M{left} {_TOP}H{right}V{_BOTTOM}H{left}z", class_="target")
            yield _tag("a", _tag("title", f"Show: {name}"), strip, href=address)


def _tag(name: str, *content: str, **attributes: object) -> Markup:
    """Make an element. `Markup` escapes whatever in it is not yet markup."""
    pairs = ((key.strip("_").replace("_", "-"), value) for key, value in attributes.items())
    opening = Markup().join(Markup(' {}="{}"').format(*pair) for pair in pairs)
    return Markup("<{0}{1}>{2}</{0}>").format(name, opening, Markup().join(content))


def _axes(x: _Scale, y: _Scale) -> Iterator[Markup]:
    """Draw the grid lines, the ticks and the names of both axes."""
    for tick in y.ticks:
        yield _tag("path", d=f"M{_LEFT} {y(tick)}H{_RIGHT}", class_="rule")
        yield _tag("text", y.label(tick), x=_LEFT - 6, y=round(y(tick) + 4, 1), class_="end")
    for tick in x.ticks:
        yield _tag("path", d=f"M{x(tick)} {_BOTTOM}v5", class_="rule")
        yield _tag("text", x.label(tick), x=x(tick), y=_BOTTOM + 19)
    yield _tag("text", x.axis.name, x=(_LEFT + _RIGHT) // 2, y=_BOTTOM + 39)
    yield _tag("text", y.axis.name, transform=f"translate(11 {(_TOP + _BOTTOM) // 2}) rotate(-90)")


def _bars(series: Series, x: _Scale, y: _Scale, offset: float, width: float) -> Iterator[Markup]:
    for at, value in zip(series.xs, series.ys, strict=True):
        if value:
            outline = f"M{x(at + offset)} {_BOTTOM}V{y(value)}H{x(at + offset + width)}V{_BOTTOM}z"
            yield _tag("path", _tag("title", f"{x.label(at)}: {y.label(value)}"), d=outline)


def _curve(series: Series, x: _Scale, y: _Scale) -> Iterator[Markup]:
    """Draw a series as points or as a line, with its intervals.

    A line and its band are drawn from point to point, so a missing value leaves a gap.
    """
    spans = [
        None if low is None or high is None else (x(at), y(low), y(high))
        for at, (low, high) in zip(series.xs, series.ranges, strict=False)
    ]
    joined = series.style != "points"
    bands = [(a, b) for a, b in pairwise(spans) if a and b and joined]
    areas = (f"M{a[0]} {a[1]}V{a[2]}L{b[0]} {b[2]}V{b[1]}z" for a, b in bands)
    alone = (span for span in spans if span and not any(span in band for band in bands))
    yield _tag("path", d="".join(areas), class_="band")
    yield _tag("path", d="".join("M{} {}V{}".format(*span) for span in alone), class_="whisker")
    line, pen = "", "M"
    for at, value in zip(series.xs, series.ys, strict=True):
        if value is not None:
            line += f"{pen}{x(at)} {y(value)}"
            tip = _tag("title", f"{x.label(at)}: {y.label(value)}")
            yield _tag("circle", tip, cx=x(at), cy=y(value), r=2.8 if joined else 4)
        pen = "L" if joined and value is not None else "M"
    yield _tag("path", d=line, class_="stroke")


def _guide(guide: Guide, place: int, x: _Scale, y: _Scale) -> Iterator[Markup]:
    """Draw a guide. `place` is its number among the guides, which keeps their names apart."""
    if guide.axis == "y":
        yield _tag("path", d=f"M{_LEFT} {y(guide.value)}H{_RIGHT}", class_="guide")
        return
    at = x(guide.value)
    yield _tag("path", d=f"M{at} {_TOP}V{_BOTTOM}", class_="guide")
    # Each name has its own height, and lies on the side with more room.
    side, shift = ("start", 5) if at < (_LEFT + _RIGHT) / 2 else ("end", -5)
    yield _tag("text", guide.name, x=at + shift, y=_BOTTOM - 8 - 17 * place, class_=f"name {side}")
