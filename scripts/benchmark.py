"""Measure jevsim's speed and memory against their targets, as ratios taken in one run.

    .venv/bin/pip install cassetter && npm install -g @copilotkit/aimock@1.44    # two rivals
    .venv/bin/python -m scripts.benchmark [WORKLOAD ...] [--scale 0.1]

The inputs are generated, and every server is on loopback. The exit code is 1 if a target is missed.
"""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from scripts.speed import pages, pipeline, replay, serving, startup

WORKLOADS = {
    "replay": replay.against_the_sdk,
    "rivals": replay.against_rivals,
    "chats": replay.long_conversations,
    "serve": serving.against_aimock,
    "record": replay.recording_rate,
    "run": pipeline.against_deepeval,
    "benchmark": pipeline.against_decoding,
    "scaling": pipeline.scaling,
    "trials": pipeline.trials_against_runs,
    "report": pages.large_report,
    "startup": startup.against_bare_tools,
    "marker": startup.marked_tests,
    "clients": startup.tests_with_own_clients,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the inputs, for a trial")
    args = parser.parse_args()
    if unknown := set(args.workloads) - WORKLOADS.keys():
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Work | Measured | Target | Met |\n|---|---|---|---|")
    all_met = True
    for name in args.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            for work, measured, target, met in WORKLOADS[name](Path(folder), args.scale):
                print(f"| {work} | {measured} | {target} | {'yes' if met else 'NO'} |", flush=True)
                all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
