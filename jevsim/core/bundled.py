"""Where the example, profiles, published figures and true recordings are installed."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the two folders inside the package, a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "fixtures").is_dir() else _PACKAGE.parent

FIXTURES = _ROOT / "fixtures"
CASSETTES = _ROOT / "cassettes"
