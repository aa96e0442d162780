"""A run as JUnit XML: a suite for each rubric, a test for each case."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from jevsim.core.text import printable
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.run.format import CaseResult, RubricInfo, StoredRun


def junit_xml(run: StoredRun) -> bytes:
    """Render a run as JUnit XML.

    Only a required rubric's failure is a failed test. A check that is left for review counts as
    skipped.
    """
    mark = " (simulated)" if run.simulated else ""
    root = Element("testsuites", name=f"jevsim{mark}")
    for position, rubric in enumerate(run.rubrics):
        suite = SubElement(root, "testsuite", name=_text(rubric.id) + mark)
        for case in run.cases:
            _add_test(suite, rubric, case, case.checks[position])
        _count(suite)
    _count(root)
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _add_test(suite: Element, rubric: RubricInfo, case: CaseResult, check: Check) -> None:
    name = case.case_id + (f" (repeat {case.repeat})" if case.repeat else "")
    test = SubElement(suite, "testcase", classname=suite.attrib["name"], name=_text(name))
    if check.status == "pass":
        return
    tags = {"fail": "failure", "error": "error"} if rubric.required else {}
    message = _text(f"{check.status}: {check.reason}")
    SubElement(test, tags.get(check.status, "skipped"), message=message)


def _count(element: Element) -> None:
    """Give a suite the counts of the tests below it."""
    tags = Counter(child.tag for child in element.iter())
    names = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    element.attrib |= {attribute: str(tags[tag]) for attribute, tag in names.items()}


def _text(text: str) -> str:
    # XML can't hold control characters or these two, even escaped.
    return printable(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
