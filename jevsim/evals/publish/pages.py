"""The README and the report of a published folder: making them, and checking them.

The jevsim that made the pages can make them again, to the byte. Any other may word and draw them
otherwise, so it holds the figures that they state to those of the benchmark.
"""

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import jevsim
from jevsim.core.errors import InputError
from jevsim.core.files import decode_text, read_document
from jevsim.core.text import clip
from jevsim.evals.benchmark.format import read_benchmark
from jevsim.evals.benchmark.report import benchmark_report
from jevsim.evals.benchmark.run_listing import list_run
from jevsim.evals.cases.cases import read_cases
from jevsim.evals.cases.labels import read_labels
from jevsim.evals.publish import folder as names
from jevsim.evals.publish.manifests import Manifest
from jevsim.evals.publish.readme import published_report, readme
from jevsim.evals.publish.sources import Files
from jevsim.evals.rubrics.format import read_rubrics
from jevsim.evals.run.format import read_run
from jevsim.evals.run.page_text import PageRedactor, PageText

# The elements that hold styles, drawings and cases, none of which states a figure.
_UNREAD = re.compile(r"(</?(?:style|svg|article|script)\b)")
_TAG = re.compile(r"<[^<>]*>")
_NUMBER = r"-?\d{1,3}\.\d{1,6}"
_COUNT = r"\d[\d,]{0,14}"
_BETWEEN = r"[ |(;]{1,6}"
_BASIS = rf"{_BETWEEN}(?:({_COUNT}) of ({_COUNT})|n = {_COUNT})"
# A figure, and then its counts and its interval in either order.
_STATEMENT = re.compile(
    rf"(?<![\d.-])({_NUMBER})(%?)(?:{_BASIS})?"
    rf"(?:{_BETWEEN}(?:95% interval )?({_NUMBER})(?:-| to )({_NUMBER})(?:{_BASIS})?)?"
)


class CheckedPages(NamedTuple):
    """What was found of a folder's pages."""

    problems: list[str]
    # How many stated figures were compared, or None if the whole pages were.
    statements: int | None


@cache
def pages_edition() -> str:
    """Return a digest of the code that makes the pages, which no release has to keep up to date."""
    package = Path(jevsim.__file__).parent
    digest = sha256(jevsim.__version__.encode())
    for part in ("core", "evals"):
        for path in sorted((package / part).rglob("*.*"), key=Path.as_posix):
            if path.suffix in (".py", ".html", ".css", ".js"):
                digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def make_pages(manifest: Manifest, files: Files) -> dict[str, str]:
    """Make the pages from the folder's other files, and return them by name."""
    text = None
    if manifest.replayed:
        cases = {case.id: case for case in read_cases(files.find(names.CASES))}
        rubrics = {rubric.id: rubric for _, rubric in read_rubrics(files.find(names.RUBRICS))}
        # The page must not depend on the reader's environment. `publish` refuses secrets.
        text = PageText(cases, rubrics, PageRedactor(secrets=None))
    run, labels = read_run(files.find(names.RUN)), read_labels(files.find(names.LABELS))
    benchmark = read_benchmark(files.find(names.BENCHMARK))
    report = benchmark_report(benchmark)
    checks = partial(list_run, run, labels, benchmark.result, text)
    page = replace(published_report(manifest, report), checks=checks)
    return {names.README: readme(manifest, report).markdown(), names.REPORT: page.html()}


def check_pages(
    manifest: Manifest, files: Files, figures: Mapping[str, float | None]
) -> CheckedPages:
    """Hold the pages to the rest of the folder, whose benchmark's `figures` have been checked."""
    assert manifest.published
    paths = {name: files.find(name) for name in (names.README, names.REPORT)}
    pages = {name: decode_text(read_document(path), path) for name, path in paths.items()}
    try:
        made = make_pages(manifest, files)
    except (LookupError, InputError):
        # An older benchmark may lack something that today's pages show.
        made = {}
    if made == pages:
        return CheckedPages([], None)
    if manifest.published.pages == pages_edition():
        changed = [name for name in pages if pages[name] != made.get(name)]
        return CheckedPages(
            [f"{name} is not the page that the data gives" for name in changed], None
        )
    estimates = list(_estimates(figures))
    # The publisher's own words may quote other people's figures.
    own_words = {found[0] for found in _statements(f"{manifest.title} / {manifest.credit}")}
    problems = []
    count = 0
    for name, page in pages.items():
        stated = [found for found in _statements(_text_of(page)) if found[0] not in own_words]
        count += len(stated)
        if wrong := next((found for found in stated if not _holds(found, estimates)), None):
            problems.append(f"{name} says {clip(wrong[0])!r}, which the data does not give")
    return CheckedPages(problems, count)


def _text_of(page: str) -> str:
    """Return a page's own words on one line, without its markup."""
    pieces = _UNREAD.split(page)
    kept = [pieces[0]]
    for tag, after in zip(pieces[1::2], pieces[2::2], strict=True):
        if tag.startswith("</"):
            kept.append(after)
    return " ".join(html.unescape(_TAG.sub(" ", " ".join(kept))).split())


def _statements(text: str) -> Iterator[re.Match[str]]:
    """Find the figures that come with an interval, and the percentages that come with counts."""
    for found in _STATEMENT.finditer(text):
        if found[5] or (found[2] and found[3]):
            yield found


def _estimates(figures: Mapping[str, float | None]) -> Iterator[tuple[float, float, float]]:
    """Yield each figure that has an interval, with the interval's ends."""
    for place, value in figures.items():
        if place.endswith("/value"):
            low, high = (figures.get(place.removesuffix("value") + end) for end in ("low", "high"))
            if value is not None and low is not None and high is not None:
                yield value, low, high


def _holds(statement: re.Match[str], estimates: list[tuple[float, float, float]]) -> bool:
    """Tell whether a stated figure fits its counts, and is one of the benchmark's estimates."""
    value, percent, count, total, low, high, later_count, later_total = statement.groups()
    scale = 100 if percent else 1
    count, total = count or later_count, total or later_total
    if percent and count:
        hits, among = (int(number.replace(",", "")) for number in (count, total))
        if not among or not _rounds_to(100 * hits / among, value):
            return False
    if not low:
        return True
    return any(
        _rounds_to(scale * exact, value)
        and _rounds_to(scale * lowest, low)
        and _rounds_to(scale * highest, high)
        for exact, lowest, highest in estimates
    )


def _rounds_to(number: float, shown: str) -> bool:
    decimals = len(shown.partition(".")[2])
    return bool(abs(number - float(shown)) <= 0.5 * 10**-decimals + 1e-6)
