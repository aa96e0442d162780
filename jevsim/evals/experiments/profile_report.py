"""The reports of `jevsim profile`: the list of profiles, one profile, and how well it fits."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from jevsim.core.text import clip, plural
from jevsim.evals.experiments.fitting import FigureFit, Fit
from jevsim.evals.report.blocks import Grid, ReportBlock, Text
from jevsim.evals.report.figures import decimal, percent
from jevsim.evals.report.report import Report
from jevsim.simulator.profiles import Behaviour, Profile, Table, traits_of
from jevsim.simulator.tables import rows_of, share_picked


class _TruthSummary(NamedTuple):
    """The answers of a fitted table for one true option, in a few figures."""

    truth: str
    answers: int
    # The share of the answers that pick the truth, and the mean probability that they give it.
    right: float
    probability: float


def _summarise_table(table: Table) -> list[_TruthSummary]:
    summaries = []
    for truth, option in enumerate(table.options):
        if table.rows.get(option):
            weights, answers = rows_of(table, truth)
            right = share_picked(weights, answers, truth)
            mean = float(weights @ answers[:, truth] / weights.sum())
            summaries.append(_TruthSummary(option, round(weights.sum()), right, mean))
    return summaries


def profile_list(listed: Iterable[Profile]) -> Grid:
    rows = [[profile.name or "", profile.description or ""] for profile in listed]
    return Grid("", ["Profile", "What it is"], rows, left=2)


def profile_report(profile: Profile) -> Report:
    """Report a profile's source, traits and tables."""
    header = ["Rubric", *(name.replace("_", " ") for name in Behaviour.__struct_fields__)]
    rubrics: list[str | None] = [None, *profile.rubrics]
    rows = [[clip(rubric or "all", 30), *_traits(profile, rubric)] for rubric in rubrics]
    blocks: list[ReportBlock] = [Grid("Traits", header, rows)]
    blocks += [
        Text(f"On {clip(name, 30)}, its errors correlate at {traits.correlation:g} under --beside.")
        for name, traits in {"all": profile, **profile.rubrics}.items()
        if traits.correlation is not None
    ]
    for table in profile.tables:
        rows = [
            [clip(one.truth, 30), f"{one.answers:,}", percent(one.right), decimal(one.probability)]
            for one in _summarise_table(table)
        ]
        blocks.append(Grid(_title(table), ["Truth", "Labels", "Picked", "Mean probability"], rows))
        jitter = "not measured" if table.jitter is None else f"{table.jitter:g}"
        blocks.append(Text(f"Smoothing {table.smoothing:g}, jitter {jitter}."))
    about = {"What it is": profile.description, "Source": profile.source}
    facts = {name: text for name, text in about.items() if text}
    return Report(kind="Profile", title=clip(profile.name or ""), facts=facts, blocks=blocks)


def _traits(profile: Profile, rubric: str | None) -> list[str]:
    """Return a cell for each trait: its value, or "table" where a fitted table decides it."""
    own = traits_of(profile, rubric)
    from_table = set()
    if profile.tables and "accuracy" not in own:
        from_table = {"accuracy", "base_rate"}
        if any(table.jitter is not None for table in profile.tables):
            from_table.add("jitter")
    return [
        "table" if name in from_table and name not in own else f"{value:g}"
        for name, value in msgspec.structs.asdict(Behaviour(**own)).items()
    ]


def _title(table: Table) -> str:
    kind = "Pass against fail" if table.type == "verdict" else f"A {table.type}"
    rubric = f", rubric {clip(table.rubric)}" if table.rubric else ""
    return f"{kind}{rubric}: {plural(table.sample_size, table.unit)}"


def fit_blocks(fit: Fit) -> Iterator[ReportBlock]:
    """Yield the part of a report that sets each table's simulated figures beside the real."""
    for table, figures in fit.tables:
        header = ["", "Real", "Simulated", "Middle 95%", "Real is"]
        yield Grid(_title(table), header, list(map(_fit_row, figures)))
        if table.jitter is None:
            yield Text("The run has no repeats, so the jitter was not measured.")
    yield Text(
        "These are the labels that it was fitted to, simulated many times over. Other cases may "
        "differ by as much again."
    )
    yield from (Text(note, "warning") for note in fit.notes)


def _fit_row(figure: FigureFit) -> list[str]:
    band = f"{figure.low:.3f}-{figure.high:.3f}"
    place = "inside" if figure.low - 5e-4 <= figure.real <= figure.high + 5e-4 else "OUTSIDE"
    return [figure.name, decimal(figure.real), decimal(figure.simulated), band, place]
