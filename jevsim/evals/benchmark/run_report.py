"""The report of a run without labels: its statuses, and the checks that did not pass."""

import heapq
from collections.abc import Iterator
from typing import Any

from jevsim.core.text import clip, plural
from jevsim.evals.benchmark import links
from jevsim.evals.benchmark.blocks import judged
from jevsim.evals.benchmark.cautions import run_info
from jevsim.evals.benchmark.format import Result, RunInfo
from jevsim.evals.report.blocks import Cell, Grid, Quotes, ReportBlock, Text, Tone
from jevsim.evals.report.console import NOT_MEASURED
from jevsim.evals.report.figures import dollars
from jevsim.evals.report.report import Report
from jevsim.evals.rubrics.checks import STATUSES, Status
from jevsim.evals.run.excerpts import Excerpts
from jevsim.evals.run.format import StoredRun, Summary
from jevsim.evals.run.summary import summarise

UNMEASURED = dict.fromkeys(("Latency", "Tokens", "Cost"), NOT_MEASURED)
_SHOWN = 50
_LISTED: dict[Status, str] = {"fail": "Failures", "error": "Errors", "review": "Sent to review"}
_SOURCES = {
    "logprobs": "from the model's log-probabilities",
    "stated": "as the model stated them",
    "logprobs and stated": "some from log-probabilities, and some as the model stated them",
}
_MEANINGS: dict[Status, str] = {
    "pass": "The judge is sure enough that the response meets the rubric.",
    "fail": "The judge is sure enough that the response breaks the rubric.",
    "review": "The judge is unsure, so a person should look.",
    "skipped": "The rubric does not apply, or only asks for an answer.",
    "error": "The judge gave no usable answer.",
}
_TONES: dict[Status, Tone] = {"pass": "good", "fail": "bad", "review": "warning", "error": "bad"}


def describe_run(
    info: RunInfo, spent: Summary | Result, cost: dict[str, Any] | None
) -> dict[str, str]:
    """List the facts that open a report: who answered, and what that took."""
    facts = {"Answered by": clip(info.model or "an unnamed model", 200), "Mode": clip(info.mode)}
    if info.run_id:
        facts["Run"] = clip(info.run_id)
    facts |= UNMEASURED
    if info.simulated:
        return facts
    if info.mode == "replay":
        facts["Mode"] = "replay, with measurements as recorded"
    times = spent.latency_ms
    if times and times.p50 is not None and times.p95 is not None:
        facts["Latency"] = f"p50 {times.p50:,.0f} ms, p95 {times.p95:,.0f} ms"
    if usage := spent.usage:
        counts = {"in": usage.input_tokens, "out": usage.output_tokens}
        if tokens := ", ".join(f"{n:,} {side}" for side, n in counts.items() if n is not None):
            requests = f" over {plural(usage.requests, 'request')}" if usage.requests else ""
            facts["Tokens"] = tokens + requests
            facts["Cost"] = "unknown, as the run had no `pricing` for this model"
    if price := _price(cost or {}):
        facts["Cost"] = price
    return facts


def _price(cost: dict[str, Any]) -> str | None:
    """Word a run's cost, with the rates that it was reckoned at."""
    usd = cost.get("estimatedUsd")
    if not isinstance(usd, int | float):
        return None
    text = f"about {dollars(usd)}"
    input_rate = cost.get("inputPerMillionTokensUsd")
    output_rate = cost.get("outputPerMillionTokensUsd")
    if isinstance(input_rate, int | float):
        text += f" at ${input_rate:g} a million input tokens"
        if isinstance(output_rate, int | float):
            text += f" and ${output_rate:g} a million output tokens"
    match cost.get("reasons"):
        case {"estimatedUsd": int() | float() as reasons_usd}:
            text += f", plus about {dollars(reasons_usd)} for the LLM's reasons"
        case dict():
            text += ", plus the unknown cost of the LLM's reasons"
    return text


def run_report(
    run: StoredRun, excerpts: Excerpts | None = None, *, labelled: bool = False
) -> Report:
    """Make the report of a run.

    A run that has its summary but not its cases gives the counts, and quotes no check.
    """
    counted = run.summary
    cases = run.dataset and run.dataset.case_count
    if run.cases or not counted:
        # Another tool's summary may be absent or have another shape, so it is taken afresh.
        counted = summarise(run.cases, simulated=run.simulated)
        cases = len({case.case_id for case in run.cases})
    facts = describe_run(run_info(run), run.summary or counted, run.cost)
    dataset = f" from {clip(run.dataset.path, 200)}" if run.dataset and run.dataset.path else ""
    repeats = f" x {n}" if (n := run.settings.get("repeats", 1)) != 1 else ""
    statuses = ", ".join(f"{n:,} {status}" for status, n in counted.counts.items() if n)
    lead = [f"The judge made {plural(counted.check_count, 'check')}: {statuses or 'none'}."]
    if counted.counts.get("skipped"):
        lead.append("A check is skipped where, for example, its rubric does not apply.")
    if run.cost and run.mode in ("live", "record"):
        lead.append(f"Its answers cost {facts['Cost']}.")
    if not labelled:
        lead.append("To see how far these verdicts can be trusted, give --labels.")
    judged_cases = f"{plural(cases or 0, 'case')}{repeats}{dataset}"
    report = Report(
        kind="Run",
        title=f"{judged_cases}, {clip(run.mode)} mode, answered by {facts['Answered by']}",
        simulated=run.simulated,
        facts=facts,
        verdict=_verdict(counted, run.simulated) if run.cases else "",
        headline=_headline(counted) if run.cases else None,
        lead=lead,
        blocks=list(_blocks(run, counted, excerpts or Excerpts(run))),
        warnings=[] if cases else ["the dataset has no cases."],
    )
    _add_settings(report, run.settings)
    return report


def _verdict(summary: Summary, simulated: bool) -> str:
    """Say how many checks fail, and under which rubric most of them do."""
    judge = "The simulated judge" if simulated else "The judge"
    counts = summary.counts
    judged = counts["pass"] + counts["fail"] + counts["review"]
    if not judged:
        return f"{judge} passed or failed none of the {plural(summary.check_count, 'check')}."
    text = f"{judge} fails {counts['fail']:,} of the {plural(judged, 'check')} that it judged"
    failures = {name: by_status["fail"] for name, by_status in summary.per_rubric.items()}
    worst = max(failures, key=failures.__getitem__)
    if counts["fail"] and len(failures) > 1:
        text += f", {failures[worst]:,} of them under {clip(worst)}"
    if counts["review"]:
        text += f", and sends {counts['review']:,} to review"
    if counts["error"]:
        text += f". {plural(counts['error'], 'more check')} ended in an error"
    return text + "."


def _headline(summary: Summary) -> Grid:
    """Show the count of each status that occurs."""
    rows = [[status.capitalize(), f"{n:,}"] for status, n in summary.counts.items() if n]
    meanings = [(status.capitalize(), meaning) for status, meaning in _MEANINGS.items()]
    return Grid("", ["Status", "Checks"], rows, "tiles", meanings=meanings)


def _add_settings(report: Report, settings: dict[str, Any]) -> None:
    """Add what a run's settings say about it.

    They are matched by pattern, since another tool's settings may have any shape.
    """
    if isinstance(judge := settings.get("judge"), str):
        instead = ", which the simulator stood in for" if report.simulated else ""
        report.facts["Judge"] = clip(judge, 200) + instead
    match settings.get("app"):
        case {"function": str(function), "simulated": simulated}:
            report.facts["Application"] = (
                f"{clip(function, 200)}, whose own calls are not in the latency, tokens or cost"
            )
            if simulated:
                report.lead.append("The application's outputs come from simulated replies.")
    match judge, settings.get("escalated"):
        case {"first": {"judge": first}, "second": {"judge": second}, "threshold": below}, int(n):
            report.facts["Judge"] = clip(f"{first}, and {second} below {below}", 400)
            report.lead.insert(1, f"{plural(n, 'check')} went on to the second judge.")
    if isinstance(scalings := settings.get("recalibration"), dict):
        report.facts["Recalibrated"] = clip(", ".join(scalings), 200)
    if isinstance(source := settings.get("probabilities"), str):
        report.facts["Probabilities"] = _SOURCES.get(source, clip(source))
    if isinstance(assembled := settings.get("assembled"), int):
        report.facts["Assembled"] = (
            f"{plural(assembled, 'request')} from answers that were recorded in other requests"
        )
    if isinstance(writers := settings.get("reasonModels"), list) and writers:
        report.facts["Reasons written by"] = ", ".join(map(str, writers))
    if isinstance(warnings := settings.get("warnings"), list):
        report.warnings += map(str, warnings)
    _add_simulation(report, settings.get("simulation"))


def _add_simulation(report: Report, simulation: Any) -> None:
    """Say how a simulated run was set up, and where its truth came from."""
    match simulation:
        case {"seed": seed, "profile": dict(profile), "truth": truth, "notes": list(notes)}:
            source = "drawn from the base rate"
            match truth:
                case {"labels": path, "labelledChecks": int(known), "unlabelledChecks": int(drawn)}:
                    rest = f", and {source} for {drawn:,} that it has no label for" if drawn else ""
                    source = f"from {path} for {plural(known, 'check')}{rest}"
                    if not known:
                        problem = f"no label in {path} is for a case that was judged"
                        report.warnings.append(f"{problem}. Check its caseId.")
            if "beside" in simulation:
                source = "shared with the run that it stands beside"
            report.facts["Simulator"] = (
                f"seed {seed}, profile {profile.get('name')}, truth {source}"
            )
            report.alerts += [Text(f"Note: {note}") for note in notes]


def _blocks(run: StoredRun, summary: Summary, excerpts: Excerpts) -> Iterator[ReportBlock]:
    rows = []
    for rubric_id, by_status in summary.per_rubric.items():
        total = sum(by_status.values()) or 1
        cells = [
            Cell(
                f"{count:,}",
                tone=_TONES.get(status, "plain"),
                shade=count / total,
                selection=links.of_rubric(rubric_id, status),
            )
            for status, count in by_status.items()
        ]
        rows.append([Cell(clip(rubric_id, 60)), *cells])
    if rows:
        yield Grid("By rubric", ["Rubric", *STATUSES], rows)
    for status in _LISTED:
        if run.cases and (count := summary.counts[status]):
            yield _findings(run, status, count, excerpts)


def _findings(run: StoredRun, status: Status, count: int, excerpts: Excerpts) -> Quotes:
    """Quote the checks with one status, the likeliest to fail first."""
    checks = (
        (case, check) for case in run.cases for check in case.checks if check.status == status
    )
    # A check without scores was decided by a rule, which is sure.
    worst = heapq.nlargest(
        _SHOWN, checks, key=lambda pair: pair[1].scores.unacceptable if pair[1].scores else 1
    )
    findings = []
    for case, check in worst:
        sureness = check.scores.unacceptable if check.scores and status == "fail" else None
        findings.append(
            excerpts.finding(
                (case.case_id, case.repeat, check.rubric_id),
                [(status, "error" if status == "error" else judged(status, sureness))],
                [part for part in check.parts or () if part.status == "fail"],
                {"Reason": check.reason, "Reason written by": check.reason_model},
            )
        )
    shown = f"{len(findings)} of {count:,}" if count > len(findings) else f"all {count}"
    order = "" if status == "error" else ", the likeliest to fail first"
    return Quotes(f"{_LISTED[status]}: {shown}{order}", findings)
