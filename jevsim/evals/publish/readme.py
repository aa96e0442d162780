"""What the README and the report of a published folder say of the folder itself."""

from collections.abc import Iterator
from dataclasses import replace

from jevsim.core.text import clip
from jevsim.evals.publish import folder as names
from jevsim.evals.publish.manifests import Manifest, evidence
from jevsim.evals.report.blocks import Code, Grid, Heading, ReportBlock, Text
from jevsim.evals.report.report import Report

_RESULTS = {
    names.REPORT: "Every figure with its interval, and every check.",
    names.BENCHMARK: "The same figures as data.",
    names.RUN: "The judge's answers.",
    names.LABELS: "The labels that they are measured against.",
    names.MANIFEST: "The settings of the benchmark, and its main figures.",
    names.CHECKSUMS: "The checksums of all these files.",
}
_REPLAY = {
    names.CASES: "The cases that were judged.",
    names.RUBRICS: "What was asked about them.",
    names.CASSETTE: "The recorded requests and replies.",
    names.CONFIG: "The settings of the run.",
}
_REPLAYED = (
    "The check replays the recorded replies to these cases and rubrics, and computes every figure "
    "again."
)
_RECOMPUTED = (
    "The cases' text is not published, so the run can't be replayed. The check computes every "
    "figure again from the published answers and labels."
)
_ON_TRUST = "It can't prove who gave the answers or the labels: that rests on the publisher's word."


def readme(manifest: Manifest, benchmark: Report) -> Report:
    """Build the README from the manifest and the benchmark's report."""
    files = _RESULTS | (_REPLAY if manifest.replayed else {})
    return Report(
        kind="Published result",
        title=clip(manifest.title, 200),
        simulated=benchmark.simulated,
        facts=benchmark.facts | {"Evidence": evidence(manifest), "Credit": manifest.credit},
        verdict=benchmark.verdict,
        lead=benchmark.lead,
        warnings=manifest.notes,
        blocks=[
            *_headline_tables(benchmark),
            *_how_to_check(manifest),
            Grid("", ["File", "Holds"], list(files.items()), left=2),
        ],
    )


def published_report(manifest: Manifest, benchmark: Report) -> Report:
    """Give the benchmark's report the folder's title and credit, and say how to check it."""
    return replace(
        benchmark,
        kind="Published result",
        title=clip(manifest.title, 200),
        facts={"Credit": manifest.credit, "Evidence": evidence(manifest)} | benchmark.facts,
        blocks=[*_how_to_check(manifest), *benchmark.blocks],
    )


def _how_to_check(manifest: Manifest) -> list[ReportBlock]:
    return [
        Heading("Check it"),
        Text("With jevsim installed, run this in the folder. It needs no key and no network."),
        Code("jevsim reproduce ."),
        Text(f"{_REPLAYED if manifest.replayed else _RECOMPUTED} {_ON_TRUST}"),
    ]


def _headline_tables(benchmark: Report) -> Iterator[ReportBlock]:
    """The report's tiles of main figures, each under the heading of its level or question."""
    heading: list[ReportBlock] = []
    for block in benchmark.blocks:
        if isinstance(block, Heading):
            heading = [block]
        elif isinstance(block, Grid) and block.look == "tiles":
            yield from (*heading, block)
            heading = []
