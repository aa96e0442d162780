"""Timing a process of its own, so that no measurement warms or bloats another."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
JEVSIM = str(Path(sys.executable).with_name("jevsim"))
KEY = "made-up-key-0123456789"


class Line(NamedTuple):
    work: str
    measured: str
    target: str
    met: bool


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def process(folder: Path, *command: object, url: str = "http://127.0.0.1:9") -> tuple[Cost, str]:
    """A command's wall time and peak memory, and what it printed. Jev's address is `url`."""
    environment = os.environ | {
        "PYTHONPATH": str(ROOT),
        "TYPESAFE_API_KEY": KEY,
        "TYPESAFE_BASE_URL": url,
        "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    }
    # As after a pip install, nothing is compiled twice.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"{command} failed:\n{printed}")
    return Cost(seconds, megabytes(usage.ru_maxrss)), printed


def megabytes(max_rss: int) -> float:
    return max_rss / 1e6 if sys.platform == "darwin" else max_rss * 1024 / 1e6


def client(folder: Path, name: str, count: int, url: str = "http://127.0.0.1:9") -> Cost:
    """What one of `clients` reports for its own work, which leaves out its imports."""
    _, printed = process(
        folder, sys.executable, "-m", "scripts.speed.clients", name, count, url=url
    )
    return Cost(*map(float, printed.split()[-2:]))


def best(rounds: int, *measures: Callable[[], Cost]) -> list[Cost]:
    """Each measure's quickest round. They take turns, so that a busy spell slows them alike."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [min(costs) for costs in zip(*results, strict=True)]


def typical(rounds: int, base: Callable[[], Cost], ours: Callable[[], Cost]) -> tuple[Cost, Cost]:
    """The round with the median ratio. For close figures, which one lucky round would decide."""
    pairs = [(base(), ours()) for _ in range(rounds)]
    return sorted(pairs, key=lambda pair: pair[1].seconds / pair[0].seconds)[rounds // 2]
