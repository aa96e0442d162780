"""A run, its forecast and its gates in the terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jevsim.formats.config import Pricing
from jevsim.formats.runs import STATUSES, Run
from jevsim.harness.modes import Mode
from jevsim.report.console import NOT_MEASURED, SIMULATED_NOTICE, console, say, show_table, warn
from jevsim.runner.costs import JEV_PRICING, Forecast
from jevsim.runner.gates import Breach
from jevsim.runner.run import Outcome
from jevsim.text import clip, plural

_LISTED_MISSES = 20


def show_run(outcome: Outcome, *, brief: bool) -> None:
    """Where a benchmark follows, `brief` leaves out what it will say too."""
    run = outcome.header
    assert run.summary and run.dataset and run.provider
    repeats = run.settings["repeats"]
    judged = plural(run.dataset.case_count or 0, "case") + (f" x {repeats}" if repeats > 1 else "")
    model = run.provider.model or "no model"
    say(f"{judged} from {run.dataset.path}, {run.mode} mode, answered by {model}", "bold")
    if writers := run.settings.get("reasonModels"):
        say(f"Reasons written by {', '.join(writers)}")
    if run.simulated and not brief:
        say(SIMULATED_NOTICE, "yellow")
    if simulation := run.settings.get("simulation"):
        _show_simulation(simulation)
    rows = [
        [rubric, *(f"{counts[status]:,}" for status in STATUSES)]
        for rubric, counts in run.summary.per_rubric.items()
    ]
    if rows:
        show_table("", ["Rubric", *STATUSES], rows)
    else:
        warn("the dataset has no cases.")
    say()
    if not brief:
        _show_measurements(run)
    say(f"Run written to {outcome.path}")


def _show_simulation(simulation: dict[str, Any]) -> None:
    truth = simulation["truth"]
    source = "drawn from the base rate"
    if truth:
        source = f"from {truth['labels']} for {plural(truth['labelledChecks'], 'check')}"
        if drawn := truth["unlabelledChecks"]:
            source += f", and drawn from the base rate for {drawn:,} that it has no label for"
    say(f"Seed {simulation['seed']}, profile {simulation['profile'].get('name')}, truth {source}")
    if truth and not truth["labelledChecks"]:
        warn(f"no label in {truth['labels']} is for a case that was judged. Check its caseId.")
    for note in simulation["notes"]:
        say(f"Note: {note}")


def _show_measurements(run: Run) -> None:
    assert run.summary
    latency, usage = run.summary.latency_ms, run.summary.usage
    recorded = ", as recorded" if run.mode == "replay" else ""
    timing = tokens = cost = NOT_MEASURED
    if latency:
        timing = f"p50 {latency.p50:,.0f} ms, p95 {latency.p95:,.0f} ms{recorded}"
    if usage and usage.input_tokens is not None:
        tokens = (
            f"{usage.input_tokens:,} in over {plural(usage.requests or 0, 'request')}{recorded}"
        )
        cost = "unknown, as the config has no `pricing` for this model"
    if run.cost:
        rate = run.cost["inputPerMillionTokensUsd"]
        cost = f"about {_dollars(run.cost['estimatedUsd'])} at ${rate:g} a million input tokens"
    say(f"Latency: {timing}\nTokens:  {tokens}\nCost:    {cost}")


def show_problems(outcome: Outcome) -> None:
    """The errors and misses, last on the screen so that they are seen."""
    assert outcome.header.summary
    if outcome.errors:
        count = plural(outcome.header.summary.case_errors, "case")
        say(f"\n{count} ended in an error, among them:", "red", stderr=True)
        for case_id, error in outcome.errors:
            say(f"  {clip(case_id)}: {clip(error, 300)}", stderr=True)
    if outcome.miss_error:
        listed = ", ".join(map(clip, outcome.missed[:_LISTED_MISSES]))
        unlisted = len(outcome.missed) - _LISTED_MISSES
        more = f", and {unlisted:,} more that the run file names" if unlisted > 0 else ""
        say(f"\nCases with a miss: {listed}{more}", "red", stderr=True)
        say(str(outcome.miss_error), stderr=True)


def show_forecast(forecast: Forecast, mode: Mode, pricing: Pricing | None) -> None:
    say(f"Dry run, {mode} mode: {plural(forecast.cases, 'case')}, nothing sent or written", "bold")
    say(f"Requests:      {forecast.requests:,}\nRecorded:      {forecast.recorded:,}")
    if mode in ("replay", "simulated"):
        say("Would go live: 0, as the mode is offline")
        if mode == "replay":
            say(f"Would miss:    {forecast.unrecorded:,}")
        return
    rate = (pricing or JEV_PRICING).input_per_million_tokens_usd
    say(f"Would go live: {forecast.unrecorded:,}")
    say(
        f"Estimated cost: {_dollars(forecast.usd(pricing))}. This is an estimate from the length "
        f"of the text: about {forecast.input_tokens:,} input tokens at ${rate:g} a million."
    )
    if forecast.reasons:
        say(f"Up to {plural(forecast.reasons, 'LLM request')} for reasons are not in the estimate.")


def show_gates(breaches: Sequence[Breach]) -> None:
    say("\nCI gates: " + ("not passed" if breaches else "passed"), "red" if breaches else "green")
    for breach in breaches:
        say(f"  {breach.message} (ci.{breach.setting})")


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and nothing in a log."""
    from rich.progress import MofNCompleteColumn, Progress

    terminal = console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=terminal, transient=True, disable=not terminal.is_terminal
    ) as bar:
        task = bar.add_task("Judging", total=total)
        yield lambda done: bar.advance(task, done)


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.6f}".rstrip("0")
