"""Measuring a run starts quickly, as it needs neither the recorder nor any judge."""

import subprocess
import sys


def test_a_run_is_measured_without_loading_the_recorder():
    program = "import sys, jevsim.evals.api.runs; sys.exit('jevsim.record' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
