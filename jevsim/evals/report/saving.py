"""Writing a result to a file, in the format that the file's name asks for."""

from os import PathLike
from pathlib import Path
from typing import Literal

from jevsim.core.errors import InputError
from jevsim.core.files import replacing, write_json
from jevsim.evals.report.report import Report

PageFormat = Literal["html", "markdown"]

_PAGE_FORMATS: dict[str, PageFormat] = {
    ".html": "html",
    ".htm": "html",
    ".md": "markdown",
    ".markdown": "markdown",
}


def page_format(path: Path) -> PageFormat | None:
    """Return the kind of page that a file's name asks for, or None if it asks for data."""
    return _PAGE_FORMATS.get(path.suffix.lower())


def save_result(result: object, report: Report, path: Path) -> None:
    """Write a result's report if `path` names a page, and otherwise the result as JSON."""
    if page_format(path):
        write_report(report, path)
    else:
        write_json(path, result)


def write_report(
    report: Report, path: str | PathLike[str] | None, form: PageFormat | None = None
) -> str:
    """Return a report as a page, and write it to `path` if there is one.

    Without `form`, the page is HTML unless the path ends in .md.
    """
    if form not in ("html", "markdown", None):
        raise InputError(f'format is {form!r}. Use "html" or "markdown".')
    if path and not form:
        form = page_format(Path(path))
    text = report.markdown() if form == "markdown" else report.html()
    if path:
        with replacing(Path(path)) as stream:
            stream.write(text.encode())
    return text
