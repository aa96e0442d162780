"""jevsim as users install it: built from this checkout, and run from somewhere else."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.paths import ROOT


def uv(*args):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, args)], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_example_runs_straight_after_installing(tmp_path, source):
    if source == "wheel":
        uv("build", ROOT, "--out-dir", tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif shutil.which("git") and (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is no git checkout")
    uv(
        "pip",
        "install",
        "--python",
        sys.executable,
        "--no-deps",
        "--target",
        tmp_path / "site",
        package,
    )
    # The dependencies come from this environment. -S keeps its link to the checkout out.
    paths = [str(tmp_path / "site"), sysconfig.get_path("purelib")]

    def jevsim(*args):
        command = [sys.executable, "-S", "-m", "jevsim", *args]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert "Failure recall" in jevsim("run", "--mode", "simulated")
    if source == "wheel":
        assert "bart-large-mnli" in jevsim("run", "--mode", "replay", "-o", "run.json")
        jevsim("report", "run.json", "-o", "page.html")
        assert "bart-large-mnli" in (tmp_path / "page.html").read_text(encoding="utf-8")
