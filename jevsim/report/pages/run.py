"""The page of a run without labels: its statuses, and the checks that did not pass."""

import heapq
from collections.abc import Iterator
from typing import Any

from jevsim.benchmark.cautions import run_info
from jevsim.formats.benchmarks import RunInfo
from jevsim.formats.runs import STATUSES, Latency, Run, Status, Summary, TotalUsage
from jevsim.formats.summary import summarise
from jevsim.report.pages.blocks import (
    Block,
    Cell,
    Findings,
    Page,
    Section,
    Table,
    Text,
    Tile,
    Tiles,
    Tone,
)
from jevsim.report.pages.estimates import judged
from jevsim.report.pages.excerpts import Excerpts
from jevsim.report.wording import measurements
from jevsim.text import clip, plural

_SHOWN = 50
_LISTED: dict[Status, str] = {"fail": "Failures", "error": "Errors", "review": "Sent to review"}
_TONES: dict[Status, Tone] = {"pass": "good", "fail": "bad", "review": "warning", "error": "bad"}


def describe_run(
    info: RunInfo,
    latency: Latency | None,
    usage: TotalUsage | None,
    cost: dict[str, Any] | None,
    *,
    simulated: bool,
) -> dict[str, str]:
    """The facts at the top of a page."""
    facts = {"Answered by": clip(info.model or "an unnamed model", 200), "Mode": clip(info.mode)}
    if info.mode == "replay" and not simulated:
        facts["Mode"] = "replay, with measurements as recorded"
    if info.run_id:
        facts["Run"] = clip(info.run_id)
    return facts | (
        measurements(None, None, None) if simulated else measurements(latency, usage, cost)
    )


def run_page(run: Run, excerpts: Excerpts) -> Page:
    # Another tool's summary may be absent or have another shape, so the counts are taken afresh.
    counted = summarise(run.cases, simulated=run.simulated)
    stored = run.summary or counted
    facts = describe_run(
        run_info(run), stored.latency_ms, stored.usage, run.cost, simulated=run.simulated
    )
    dataset = f" on {clip(run.dataset.path)}" if run.dataset and run.dataset.path else ""
    sections = [Section("Statuses", list(_statuses(run, counted)))]
    sections += [
        Section(title, [_findings(run, status, counted.counts[status], excerpts)])
        for status, title in _LISTED.items()
        if counted.counts[status]
    ]
    return Page(
        kind="Run",
        title=facts["Answered by"] + dataset,
        simulated=run.simulated,
        facts=facts,
        sections=sections,
    )


def _statuses(run: Run, summary: Summary) -> Iterator[Block]:
    cases = len({case.case_id for case in run.cases})
    checks = plural(summary.check_count, "check")
    yield Text(
        f"{checks} in {plural(cases, 'case')}. These are the judge's own verdicts: to see how far "
        "they can be trusted, give --labels.",
        "quiet",
    )
    counts = summary.counts.items()
    yield Tiles([Tile(status.capitalize(), f"{n:,}", "", f"of {checks}") for status, n in counts])
    rows = [
        [
            Cell(clip(rubric_id, 60)),
            *(
                Cell(f"{n:,}", tone=_TONES.get(status, "plain"), shade=n / sum(by_status.values()))
                for status, n in by_status.items()
            ),
        ]
        for rubric_id, by_status in summary.per_rubric.items()
    ]
    if rows:
        yield Table("By rubric", ["Rubric", *STATUSES], rows)


def _findings(run: Run, status: Status, count: int, excerpts: Excerpts) -> Findings:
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
    shown = f"{len(findings)} of {count:,}" if count > len(findings) else f"All {count}"
    order = "" if status == "error" else ", the likeliest to fail first"
    return Findings(shown + order, findings)
