"""Reproductions in the terminal."""

from collections.abc import Mapping, Sequence
from math import isnan

from jevsim.experiments.reproduce import Compared, Reproduction
from jevsim.experiments.reproduce_curves import COVERAGE, FIGURES, SEEDS, Band
from jevsim.formats.manifests import Manifest
from jevsim.report.console import say, show_table
from jevsim.report.estimates import paragraph
from jevsim.report.figures import NOT_AVAILABLE
from jevsim.text import clip, plural


def evidence(manifest: Manifest) -> str:
    if manifest.replayed:
        return "replayed from a cassette"
    if manifest.recomputed:
        return "recomputed from published answers"
    return "simulated from published counts"


def show_manifests(manifests: Mapping[str, Manifest]) -> None:
    for name, manifest in manifests.items():
        say(name, "bold")
        say(f"  {clip(manifest.title, 200)}\n  Evidence: {evidence(manifest)}")


def show_reproduction(result: Reproduction) -> None:
    manifest = result.manifest
    paragraph(f"{clip(result.name)}: {clip(manifest.title, 200)}", "bold")
    paragraph(f"Evidence: {evidence(manifest)}.", "yellow" if manifest.simulated else "")
    paragraph(f"Answered by: {clip(result.model or 'an unnamed judge', 200)}.")
    paragraph(f"Credit: {clip(manifest.credit, 1000)}")
    if manifest.simulated:
        _show_curve(result)
    else:
        rows = [_row(compared, manifest.decimals) for compared in result.figures]
        show_table("", ["Figure", "Published", "Obtained", ""], rows)
    say()
    _show_remarks(manifest)
    if result.other_digest:
        paragraph("The answers are not those that the manifest was written for. Their SHA-256 is")
        say(result.other_digest)
    paragraph(f"{clip(result.name)}: {_outcome(result)}.", _style(result.passed))


def show_summary(results: Sequence[Reproduction]) -> None:
    rows = [
        [
            result.name,
            evidence(result.manifest),
            f"{sum(result.matches)} of {len(result.matches)}",
            "ok" if result.passed else "FAILED",
        ]
        for result in results
    ]
    show_table("Summary", ["Name", "Evidence", "Figures", ""], rows, left=2)


def _style(passed: bool) -> str:
    return "bold green" if passed else "bold red"


def _outcome(result: Reproduction) -> str:
    verb = "lie in their bands" if result.curve else "match"
    counted = f"{sum(result.matches):,} of {len(result.matches):,} figures {verb}"
    if result.other_digest:
        return f"FAILED, as the answers changed; {counted}"
    return counted if result.passed else f"FAILED, only {counted}"


def _row(compared: Compared, decimals: int) -> list[str]:
    figure, value, matches = compared
    digits = 0 if isinstance(value, int) and figure.expected.is_integer() else decimals
    mark = "ok" if figure.tolerance is None else f"within {figure.tolerance:g}"
    return [
        clip(figure.name, 200),
        f"{figure.expected:,.{digits}f}",
        NOT_AVAILABLE if value is None else f"{value:,.{digits}f}",
        mark if matches else "MISMATCH",
    ]


def _show_curve(result: Reproduction) -> None:
    source = result.manifest.simulated
    assert source
    say()
    paragraph(
        "SIMULATED. This checks the simulator and the arithmetic, not Jev or any other judge: a "
        "profile that was made from these counts should give them back.",
        "yellow",
    )
    rows = [[f"{point.threshold:.2f}", *map(_banded, point.bands)] for point in result.curve]
    show_table("Published, and the simulated band, in percent", ["At", *FIGURES], rows)
    say()
    size = plural(source.labelled_fail + source.labelled_pass, "label")
    paragraph(
        f"The bands are from {SEEDS:,} seeds of the profile {clip(source.profile)} on {size}. "
        f"{COVERAGE:.0%} of the seeds lie inside all of them at once."
        + ("" if result.passed else " A ! marks a figure outside its band.")
    )


def _banded(band: Band | None) -> str:
    if band is None:
        return NOT_AVAILABLE
    ends = NOT_AVAILABLE if isnan(band.low) else f"{band.low * 100:.1f}-{band.high * 100:.1f}"
    return f"{band.published * 100:.1f}{' ' if band.holds else '!'}{ends:>10}"


def _show_remarks(manifest: Manifest) -> None:
    for item in manifest.not_comparable:
        paragraph(clip(f"Not comparable: {item.name} ({item.published}). {item.reason}", 1000))
    for note in manifest.notes:
        paragraph(f"Note: {clip(note, 1000)}")
