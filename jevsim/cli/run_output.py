"""What `jevsim run` prints around a run's report: its forecast, progress, problems and gates."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from jevsim.core.bundled import FIXTURES
from jevsim.core.modes import Mode
from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.format import Benchmark
from jevsim.evals.benchmark.run_report import run_report
from jevsim.evals.judges.costs import Forecast
from jevsim.evals.report.console import say
from jevsim.evals.report.figures import dollars
from jevsim.evals.run.gates import UnmetGate
from jevsim.evals.run.outcome import Outcome

_LISTED_MISSES = 20


def show_run(outcome: Outcome, benchmark: Benchmark | None = None, details: bool = False) -> None:
    """A person at a terminal gets the gist and what to do next, and a log gets everything."""
    report = run_report(outcome.header, labelled=benchmark is not None)
    labels = Path(benchmark.labels_path if benchmark else "")
    if benchmark:
        from jevsim.evals.benchmark.report import benchmark_report

        measured = benchmark_report(benchmark)
        report.lead += ["", f"Measured against the labels in {labels.name}:", *measured.lead]
        report.blocks += measured.blocks
        report.alerts += measured.alerts
        report.warnings += measured.warnings
    brief = sys.stdout.isatty() and not details
    report.show(brief=brief)
    say(f"\nRun written to {outcome.path}")
    if brief and outcome.path.is_file() and not outcome.missed:
        _show_next_steps(outcome, labels)


def _show_next_steps(outcome: Outcome, labels: Path) -> None:
    run = outcome.header
    labelled = ["--labels", str(labels)] if labels.is_file() else []
    page = shlex.join(["jevsim", "report", str(outcome.path), *labelled, "-o", "report.html"])
    steps = {"Read the checks in a browser": page}
    dataset = Path((run.dataset and run.dataset.path) or "")
    if not dataset.is_file() and (FIXTURES / "example" / dataset).is_file():
        if run.simulated:
            steps["Replay a real judge, offline"] = "jevsim run --mode replay"
        steps["Copy the example to edit it"] = "jevsim init"
    elif run.mode == "simulated":
        steps["Price a real judge"] = "add --mode live --dry-run"
    steps["See every table"] = "add --details"
    say("\nNext", "bold")
    for purpose, command in steps.items():
        say(f"  {purpose + ':':<30}{command}")


def show_problems(outcome: Outcome) -> None:
    """The errors and misses, last on the screen so that they are seen."""
    if outcome.errors:
        count = plural(outcome.summary.case_errors, "case")
        say(f"\n{count} ended in an error, among them:", "red", stderr=True)
        for case_id, error in outcome.errors:
            say(f"  {clip(case_id)}: {clip(error, 300)}", stderr=True)
    if outcome.miss_error:
        listed = ", ".join(map(clip, outcome.missed[:_LISTED_MISSES]))
        unlisted = len(outcome.missed) - _LISTED_MISSES
        more = f", and {unlisted:,} more that the run file names" if unlisted > 0 else ""
        say(f"\nCases with a miss: {listed}{more}", "red", stderr=True)
        say(str(outcome.miss_error), stderr=True)


def show_forecast(forecast: Forecast, mode: Mode) -> None:
    say(f"Dry run, {mode} mode: {plural(forecast.cases, 'case')}, nothing sent or written", "bold")
    say(f"Requests:      {forecast.requests:,}")
    say(f"Recorded:      {forecast.recorded:,}")
    if mode in ("replay", "simulated"):
        say("Would go live: 0, as the mode is offline")
        if mode == "replay":
            say(f"Would miss:    {forecast.unrecorded:,}")
        return
    say(f"Would go live: {forecast.unrecorded:,}")
    if 0 < forecast.unrecorded_questions < forecast.questions:
        say(f"Questions:     {forecast.unrecorded_questions:,} of {forecast.questions:,} are new")
    _show_costs(forecast)


def show_app_forecast(forecast: Forecast, mode: Mode) -> None:
    """Show the forecast of a run whose outputs are not known, as its application was not called."""
    say(f"Dry run, {mode} mode: {plural(forecast.cases, 'case')}, nothing sent or written", "bold")
    say("The application was not called. Its own calls are not counted or priced here.")
    say(f"Requests to the judge: about {forecast.requests:,}")
    if mode in ("replay", "simulated"):
        say("Would go live: 0, as the mode is offline")
        return
    say("These figures are for a stand-in for each output, so longer outputs will cost more.")
    if mode == "record":
        say("An output that the cassette has already judged will cost nothing.")
    _show_costs(forecast)


def _show_costs(forecast: Forecast) -> None:
    say(_cost_line(forecast))
    if most := forecast.if_all_escalate:
        say(f"If every check escalates, the second judge gets {most.unrecorded:,} more.")
        say(_cost_line(most))
    if forecast.reasons:
        requests = f"Up to {plural(forecast.reasons, 'LLM request')} for reasons"
        if (usd := forecast.new_reasons_usd()) is None:
            say(f"{requests} add an unknown cost. Give the LLM's prices with --reason-price.")
        else:
            say(f"{requests}. Those for new answers add an estimated {dollars(usd)}.")


def _cost_line(forecast: Forecast) -> str:
    usd, pricing = forecast.usd(), forecast.pricing
    tokens = f"about {forecast.input_tokens:,} input tokens"
    if pricing is None or usd is None:
        if not forecast.input_tokens:
            return "The judge's cost is unknown."
        return (
            f"The judge's cost is unknown. That is {tokens}. Give its prices with --price IN,OUT."
        )
    tokens += f" at ${pricing.input_per_million_tokens_usd:g} a million"
    if forecast.output_tokens and (rate := pricing.output_per_million_tokens_usd):
        tokens += f", and {forecast.output_tokens:,} output tokens at ${rate:g}"
    return (
        f"Estimated cost: {dollars(usd)}. This is an estimate from the length of the text: "
        f"{tokens}."
    )


def show_gates(breaches: Sequence[UnmetGate]) -> None:
    if breaches:
        say("\nCI gates: not passed", "red")
    else:
        say("\nCI gates: passed", "green")
    for breach in breaches:
        say(f"  {breach.message} (ci.{breach.setting})")
