"""The examples in the README and the docs, run as a reader would run them.

Each page gets made-up Jev and LLM servers on loopback and, unless it starts in an empty folder, a
fresh example project. Its `sh` and `python` blocks run in order. A block with `title="name.ext"` is
written to that file instead, and one with `title="needs ..."` is left out.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.evals.judges.replies import first_option
from tests.paths import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
LINKING_PAGES = [*PAGES, ROOT / "cassettes/README.md", *sorted(ROOT.glob("fixtures/*/README.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]*)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
START_EMPTY = (
    "choose-a-judge.md",
    "reproduce-a-result.md",
    "README.md",
    "compare-two-versions.md",
    "test-an-application.md",
)
RUNNERS = {"sh": ["bash", "-e", "-c"], "python": [sys.executable, "-c"]}


def blocks_of(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in found if not block[1].startswith("needs")]


def name_of(page):
    return page.name


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(b[0] in RUNNERS for b in blocks_of(page))], ids=name_of
)
def test_examples_run(page, cli, jev):
    if page.name not in START_EMPTY:
        assert cli("init").code == 0
    run_blocks(blocks_of(page), jev)


def as_an_agent(body):
    """Calls every tool that it is offered, once."""
    if "messages" in body and "logprobs" in body:
        return first_option(body)
    if not body.get("tools") or body["messages"][-1]["role"] == "tool":
        return None
    calls = [
        {"id": f"call_{n}", "type": "function", "function": tool["function"] | {"arguments": "{}"}}
        for n, tool in enumerate(body["tools"])
    ]
    message = {"role": "assistant", "content": None, "tool_calls": calls}
    return 200, {"model": "fake-llm", "choices": [{"index": 0, "message": message}]}


def run_blocks(blocks, jev):
    jev.respond = as_an_agent
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "OPENAI_BASE_URL": f"{jev.url}/v1",
        "OPENAI_API_KEY": jev.key,
        "ANTHROPIC_BASE_URL": jev.url,
        "PYTEST_ADDOPTS": "-p no:deepeval",
    }
    for language, title, code in blocks:
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code, encoding="utf-8")
        elif language in RUNNERS:
            done = subprocess.run(
                [*RUNNERS[language], code],
                env=environment,
                capture_output=True,
                text=True,
                timeout=200,
            )
            print(done.stdout, done.stderr)
            assert done.returncode == 0, f"{code}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The anchors that GitHub gives a page's headings. It numbers a heading that comes again."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {*counts, *(f"{name}-{n}" for name, count in counts.items() for n in range(1, count))}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", LINKING_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_link_needs_its_file_and_its_heading(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A judge's `score`\n```sh\n# comment\n```\n"
        "[a](#a-judges-score) [b](page.md#a-judges-score) [c](#comment) [d](gone.md)\n"
    )
    assert broken_links(page) == ["#comment", "gone.md"]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
