"""A reproduction's report."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan

from jevsim.core.text import clip, plural
from jevsim.evals.publish.curves import COVERAGE, FIGURES, SEEDS, Band
from jevsim.evals.publish.manifests import Manifest, evidence
from jevsim.evals.publish.reproduce import CheckedFigure, CheckedFolder, Reproduction
from jevsim.evals.report.blocks import Grid, ReportBlock, Text
from jevsim.evals.report.figures import NOT_AVAILABLE
from jevsim.evals.report.report import Report


def manifest_list(manifests: Mapping[str, Manifest]) -> Iterator[Text]:
    """List manifests, each with its title and its kind of evidence."""
    for name, manifest in manifests.items():
        yield Text(name, "strong")
        yield Text(f"  {clip(manifest.title, 200)} (evidence: {evidence(manifest)})")


def reproduction_report(result: Reproduction) -> Report:
    manifest = result.manifest
    name = clip(result.name)
    rows = [_row(checked, manifest.decimals) for checked in result.figures]
    blocks: list[ReportBlock] = []
    if manifest.simulated:
        blocks += _curve(result)
    elif rows:
        blocks.append(Grid("", ["Figure", "Published", "Obtained", ""], rows))
    if result.folder and result.passed:
        blocks.append(
            Text(
                f"The checksums hold, and so do all {result.folder.figures:,} figures of the "
                f"benchmark. {_pages_checked(result.folder)} The folder's digest is "
                f"{result.folder.digest}"
            )
        )
    for item in manifest.not_comparable:
        blocks.append(
            Text(clip(f"Not comparable: {item.name} ({item.published}). {item.reason}", 1000))
        )
    blocks += [Text(f"Note: {clip(note, 1000)}") for note in manifest.notes]
    if digest := result.other_digest:
        changed = "The answers are not those that the manifest was written for."
        blocks.append(Text(f"{changed} Their SHA-256 is {digest}", "warning"))
    # Nothing is replayed after a checksum fails, so nothing is known of the judge.
    judge = {"Answered by": clip(result.model, 200)} if result.model else {}
    return Report(
        kind="Reproduction",
        title=f"{clip(manifest.title, 200)} ({name})",
        simulated=bool(manifest.published and manifest.published.simulated),
        facts={
            "Evidence": evidence(manifest),
            **judge,
            "Credit": clip(manifest.credit, 1000),
        },
        blocks=blocks,
        alerts=[Text(f"{name}: {_outcome(result)}.", "good" if result.passed else "bad")],
    )


def summary_table(results: Sequence[Reproduction]) -> Grid:
    """A table with one row for each reproduction."""
    rows = [
        [
            result.name,
            evidence(result.manifest),
            f"{sum(result.matches)} of {len(result.matches)}",
            "ok" if result.passed else "FAILED",
        ]
        for result in results
    ]
    return Grid("Summary", ["Name", "Evidence", "Figures", ""], rows, left=2)


def _pages_checked(folder: CheckedFolder) -> str:
    """Say what was compared of the README and the report, and what was not."""
    if folder.statements is None:
        return "The README and the report were made again, and are the same."
    return (
        "The README and the report are from another version of jevsim, so they were not compared "
        f"whole. The {plural(folder.statements, 'figure')} that they give with counts or an "
        "interval fit the data. Their words, their charts, their other numbers and which figure "
        "stands under which name are held to the checksums only."
    )


def _outcome(result: Reproduction) -> str:
    verb = "lie in their bands" if result.curve else "match"
    counted = f"{sum(result.matches):,} of {len(result.matches):,} figures {verb}"
    if result.problems:
        return f"FAILED, as {clip('; '.join(result.problems), 1000)}"
    if result.other_digest:
        return f"FAILED, as the answers changed; {counted}"
    return counted if result.passed else f"FAILED, only {counted}"


def _row(checked: CheckedFigure, decimals: int) -> list[str]:
    figure, value, matches = checked
    digits = 0 if isinstance(value, int) and figure.expected.is_integer() else decimals
    mark = "ok" if figure.tolerance is None else f"within {figure.tolerance:g}"
    return [
        clip(figure.name, 200),
        f"{figure.expected:,.{digits}f}",
        NOT_AVAILABLE if value is None else f"{value:,.{digits}f}",
        mark if matches else "MISMATCH",
    ]


def _curve(result: Reproduction) -> Iterator[ReportBlock]:
    source = result.manifest.simulated
    assert source
    yield Text(
        "SIMULATED. This checks the simulator and the arithmetic, not Jev or any other judge: a "
        "profile that was made from these counts should give them back.",
        "warning",
    )
    rows = [[f"{point.threshold:.2f}", *map(_banded, point.bands)] for point in result.curve]
    yield Grid("Published, and the simulated band, in percent", ["At", *FIGURES], rows)
    size = plural(source.labelled_fail + source.labelled_pass, "label")
    yield Text(
        f"The bands are from {SEEDS:,} seeds of the profile {clip(source.profile)} on {size}. "
        f"{COVERAGE:.0%} of the seeds lie inside all of them at once."
        + ("" if result.passed else " A ! marks a figure outside its band.")
    )


def _banded(band: Band | None) -> str:
    """A table's cell: the published figure and its band, with a ! if it lies outside."""
    if band is None:
        return NOT_AVAILABLE
    ends = NOT_AVAILABLE if isnan(band.low) else f"{band.low * 100:.1f}-{band.high * 100:.1f}"
    return f"{band.published * 100:.1f}{' ' if band.holds else '!'}{ends:>10}"
