"""The environment as the user set it, while an offline block keeps real keys out of it."""

import os

# By name, what a variable held before, and the placeholder that it has now.
REPLACED: dict[str, tuple[str | None, str]] = {}


def real_environment() -> dict[str, str]:
    """Return `os.environ` with each withheld value in place of its placeholder."""
    environ = dict(os.environ)
    for name, (before, placeholder) in list(REPLACED.items()):
        if before and environ.get(name) == placeholder:
            environ[name] = before
    return environ
