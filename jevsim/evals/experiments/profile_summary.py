"""A fitted table in a few figures."""

from typing import NamedTuple

from jevsim.simulator.profiles import Table
from jevsim.simulator.tables import rows_of, share_picked


class TruthSummary(NamedTuple):
    truth: str
    answers: int
    # The share of the answers that pick the truth, and the mean probability that they give it.
    right: float
    probability: float


def summarise_table(table: Table) -> list[TruthSummary]:
    summaries = []
    for truth, option in enumerate(table.options):
        if table.rows.get(option):
            weights, answers = rows_of(table, truth)
            right = share_picked(weights, answers, truth)
            mean = float(weights @ answers[:, truth] / weights.sum())
            summaries.append(TruthSummary(option, round(weights.sum()), right, mean))
    return summaries
