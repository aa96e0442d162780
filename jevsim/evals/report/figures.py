"""How figures are worded, in every kind of report."""

from jevsim.core.tolerance import EPSILON
from jevsim.evals.figures.figure import Figure
from jevsim.evals.figures.format import Estimate

NOT_AVAILABLE = "n/a"


def percent(value: float | None, against: float | None = None) -> str:
    """Word a share, with more digits where rounding would make it `against`, 0% or 100%."""
    if value is None:
        return NOT_AVAILABLE
    marks = [0.0, 1.0] if against is None else [0.0, 1.0, against]
    return _apart(value * 100, [mark * 100 for mark in marks], 1) + "%"


def decimal(value: float | None, against: float | None = None) -> str:
    """Word a number to three places, or to more where rounding would make it `against`."""
    if value is None:
        return NOT_AVAILABLE
    return _apart(value, [] if against is None else [against], 3)


def _apart(value: float, marks: list[float], digits: int) -> str:
    """Add digits until the rounded value lies on its own side of each mark."""
    for mark in marks:
        while (
            abs(value - mark) > EPSILON * 100
            and (round(value, digits) - mark) * (value - mark) <= 1e-18
        ):
            digits += 1
    return f"{value:.{digits}f}"


def interval(estimate: Estimate, *, as_percent: bool = True, digits: int = 1) -> str:
    """Word the ends of an estimate's interval, which is empty if it has none."""
    if estimate.low is None or estimate.high is None:
        return ""
    ends = (estimate.low, estimate.high)
    low, high = (f"{end * 100:.{digits}f}" if as_percent else f"{end:.3f}" for end in ends)
    return f"{low} to {high}" if estimate.low < 0 else f"{low}-{high}"


def basis(estimate: Estimate) -> str:
    """Word an estimate's denominator, with the numerator if there is one."""
    if estimate.count is None:
        return f"n = {estimate.total:,}"
    return f"{estimate.count:,} of {estimate.total:,}"


def in_words(estimate: Estimate, against: float | None = None) -> str:
    """Word a share with its counts and interval, for use in a sentence."""
    if estimate.value is None:
        return f"{NOT_AVAILABLE} ({estimate.reason})"
    return f"{percent(estimate.value, against)} ({basis(estimate)}; {interval(estimate)})"


def in_points(estimate: Estimate) -> tuple[str, str]:
    """Word a difference of two shares, and its interval, in signed percentage points."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return NOT_AVAILABLE, ""
    return (
        f"{100 * estimate.value:+.1f}",
        f"{100 * estimate.low:+.1f} to {100 * estimate.high:+.1f}",
    )


def value_and_interval(figure: Figure, estimate: Estimate) -> tuple[str, str]:
    """Word an estimate and its interval in the figure's unit."""
    match figure.unit:
        case "share":
            return percent(estimate.value), interval(estimate)
        case "points":
            return in_points(estimate)
        case "decimal":
            return decimal(estimate.value), interval(estimate, as_percent=False)
        case "count":
            return NOT_AVAILABLE if estimate.value is None else f"{estimate.value:,.0f}", ""


def dollars(amount: float) -> str:
    """Word an amount to the cent, or to six places if it is under a dollar."""
    if amount >= 1 or not amount:
        return f"${amount:,.2f}"
    return f"${amount:.6f}".rstrip("0")
