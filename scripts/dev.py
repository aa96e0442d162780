"""Set up `.venv` with nothing but Python, then run jevsim or its checks.

python3 scripts/dev.py run --mode simulated    # any jevsim command
python3 scripts/dev.py test                    # lint, types, layers and tests
python3 scripts/dev.py test-slow               # tests/slow, which `test` leaves out
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")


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
    call("mypy")
    call("lint-imports")
    call("pytest", "-q", "-n", "auto", "--maxprocesses", "4", "--dist", "worksteal", *args)


def test_slow(*args: str) -> None:
    call("pytest", "-q", "tests/slow", *args)


CHECKS = {"test": test, "test-slow": test_slow}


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
