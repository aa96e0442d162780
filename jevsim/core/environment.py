"""The environment as the user set it, while an offline block keeps real keys out of it."""

import os
from collections.abc import Mapping

# By name, what a variable held before, and the placeholder that it has now.
REPLACED: dict[str, tuple[str | None, str]] = {}


def real_environment() -> dict[str, str]:
    """Return `os.environ` with each withheld value in place of its placeholder."""
    return with_real_keys(os.environ)


def with_real_keys(given: Mapping[str, str]) -> dict[str, str]:
    """Do the same for an environment that may have been copied from this process's."""
    environ = dict(given)
    for name, (before, placeholder) in list(REPLACED.items()):
        if before and environ.get(name) == placeholder:
            environ[name] = before
    return environ
