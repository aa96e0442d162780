"""The examples in the README and the docs, run as a reader would run them.

Each page gets made-up Jev and LLM servers on loopback and, unless it starts in an empty folder, a
fresh example project. Its `sh` and `python` blocks run in order. A block with `title="name.ext"` is
written to that file instead, and one with `title="needs ..."` is left out.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.evals.judges.replies import first_option
from tests.paths import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]*)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
START_EMPTY = ("README.md", "compare-two-versions.md", "test-an-application.md")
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


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
