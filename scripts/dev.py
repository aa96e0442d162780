"""Set up `.venv` with nothing but Python, then run jevsim or its checks.

python3 scripts/dev.py run --mode simulated    # any jevsim command
python3 scripts/dev.py test                    # lint, types, layers and tests
python3 scripts/dev.py test-slow               # tests/slow, with Chromium for the pages
python3 scripts/dev.py test-agents             # tests/agents, with the agent frameworks
python3 scripts/dev.py test-lowest             # the tests, on the lowest versions allowed
"""

import os
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PARALLEL = ("-q", "-n", "auto", "--maxprocesses", "4", "--dist", "worksteal")


def call(tool: str, *args: str, cwd: Path | None = ROOT) -> None:
    if code := subprocess.call([str(BIN / tool), *args], cwd=cwd):
        sys.exit(code)


def install(target: str) -> None:
    stamp = VENV / f"installed{target}"
    project = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print("Setting up .venv ...", file=sys.stderr)
    if not (BIN / "pip").exists():
        venv.create(VENV, with_pip=True)
    # uv installs the test oracles in seconds where pip takes minutes.
    call("python", "-m", "pip", "install", "--quiet", "uv")
    call("uv", "pip", "install", "--quiet", "--python", str(VENV), "--editable", target)
    stamp.write_bytes(project)


def test(*args: str) -> None:
    call("ruff", "check")
    call("ruff", "format", "--check")
    call("lint-imports")
    # mypy uses one core, so it runs beside the tests and reports after them.
    with ThreadPoolExecutor() as pool:
        typing = pool.submit(
            subprocess.run, BIN / "mypy", cwd=ROOT, stdout=subprocess.PIPE, text=True
        )
        try:
            call("pytest", *PARALLEL, *args)
        finally:
            print(typing.result().stdout, end="")
    sys.exit(typing.result().returncode)


def test_slow(*args: str) -> None:
    """Run tests/slow. Without Chromium it runs the others, and fails for those that it skipped."""
    # This file is run as a script, so its own folder is on the path and the checkout is not.
    sys.path.insert(0, str(ROOT))
    from scripts.chromium import HOW_TO_INSTALL, install_chromium

    has_browser = install_chromium()
    call("pytest", "-q", "tests/slow", *args)
    if not has_browser:
        sys.exit(HOW_TO_INSTALL)


def test_agents(*args: str) -> None:
    """Run tests/agents in `.venv/agents`, with the latest frameworks that fit together."""
    agents = VENV / "agents"
    call("uv", "venv", "--quiet", "--allow-existing", "--python", str(VENV), str(agents))
    wanted = ("--upgrade", "--editable", ".", "--group", "agents")
    call("uv", "pip", "install", "--quiet", f"--python={agents}", *wanted)
    call(str(agents / BIN.name / "pytest"), "tests/agents", *args)


def test_lowest(*args: str) -> None:
    """Run the tests in `.venv/lowest`, with each `>=` in pyproject.toml taken as `==`."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    bounds = chain(project["dependencies"], *project["optional-dependencies"].values())
    pins = [bound.replace(">=", "==", 1) for bound in bounds if ">=" in bound]
    lowest = VENV / "lowest"
    # The oldest releases have wheels only for the oldest Python.
    call("uv", "venv", "--quiet", "--clear", "--python", "3.11", str(lowest))
    constraints, overrides = lowest / "constraints.txt", lowest / "overrides.txt"
    constraints.write_text("\n".join(pins))
    # openai, which only the tests need, asks for a later httpx2 than jevsim does.
    overrides.write_text("\n".join(pin for pin in pins if pin.startswith("httpx2")))
    # uv splits these two paths at spaces, which the checkout's own may hold.
    limits = (f"--{file.stem}={file.relative_to(ROOT)}" for file in (constraints, overrides))
    call("uv", "pip", "install", "--quiet", f"--python={lowest}", "--editable", ".[dev]", *limits)
    print("Testing on", ", ".join(pins), flush=True)
    call(str(lowest / BIN.name / "pytest"), *PARALLEL, *args)


CHECKS = {
    "test": test,
    "test-slow": test_slow,
    "test-agents": test_agents,
    "test-lowest": test_lowest,
}


def main(args: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script runs before pip can check.
        sys.exit("jevsim needs Python 3.11 or later.")
    # uv compiles nothing, and the tests start many processes that would each compile it all again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if args and args[0] in CHECKS:
        install(".[dev]")
        CHECKS[args[0]](*args[1:])
    else:
        install(".")
        call("jevsim", *args, cwd=None)


if __name__ == "__main__":
    main(sys.argv[1:])
