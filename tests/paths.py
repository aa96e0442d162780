"""Where the checkout and the frozen samples of each stored format are."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
FROZEN = ROOT / "tests" / "frozen"
