"""How figures are worded, in every kind of report."""

from jevsim.core.tolerance import EPSILON
from jevsim.evals.benchmark.format import Estimate

NOT_AVAILABLE = "n/a"
# The estimates that are no shares, and so are not shown as percentages.
DECIMALS = {"auroc", "brier", "loss", "skill", "expectedCalibrationError", "meanDrift", "meanShift"}
DECIMALS |= {"errorCorrelation"}


def percent(value: float | None, against: float | None = None) -> str:
    """With more digits where rounding would hide that the value is not `against`, 0 or 1."""
    if value is None:
        return NOT_AVAILABLE
    marks = [0.0, 1.0] if against is None else [0.0, 1.0, against]
    return _apart(value * 100, [mark * 100 for mark in marks], 1) + "%"


def decimal(value: float | None, against: float | None = None) -> str:
    if value is None:
        return NOT_AVAILABLE
    return _apart(value, [] if against is None else [against], 3)


def _apart(value: float, marks: list[float], digits: int) -> str:
    for mark in marks:
        while (
            abs(value - mark) > EPSILON * 100
            and (round(value, digits) - mark) * (value - mark) <= 1e-18
        ):
            digits += 1
    return f"{value:.{digits}f}"


def interval(estimate: Estimate, *, as_percent: bool = True, digits: int = 1) -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    ends = (estimate.low, estimate.high)
    low, high = (f"{end * 100:.{digits}f}" if as_percent else f"{end:.3f}" for end in ends)
    return f"{low} to {high}" if estimate.low < 0 else f"{low}-{high}"


def basis(estimate: Estimate) -> str:
    """The denominator, with the numerator if there is one."""
    if estimate.count is None:
        return f"n = {estimate.total:,}"
    return f"{estimate.count:,} of {estimate.total:,}"


def in_words(estimate: Estimate, against: float | None = None) -> str:
    if estimate.value is None:
        return f"{NOT_AVAILABLE} ({estimate.reason})"
    return f"{percent(estimate.value, against)} ({basis(estimate)}; {interval(estimate)})"


def value_and_interval(key: str, estimate: Estimate) -> tuple[str, str]:
    plain = key in DECIMALS
    value = decimal(estimate.value) if plain else percent(estimate.value)
    return value, interval(estimate, as_percent=not plain)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.6f}".rstrip("0")
