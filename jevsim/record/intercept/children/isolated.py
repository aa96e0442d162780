"""Putting `python -I` in the block, though it ignores the `PYTHONPATH` by which others join."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from jevsim.record.intercept.children.config import STARTUP

# Python's options that take no value and leave the choice of program alone.
_SWITCHES = re.compile(r"-[bBdEIOPqsuv]+")
_SCRIPT = repr(str(STARTUP / "jevsim_isolated.py"))
# `runpy` would put `sys.argv` back while the program's threads still run.
_BOOT = f"exec(__import__('pathlib').Path({_SCRIPT}).read_bytes(), {{'__file__': {_SCRIPT}}})"


def joining_command(command: Any) -> Any:
    """Return a command line that joins before it runs, if it starts this Python with `-I`."""
    if not isinstance(command, list | tuple):
        return command
    words = [os.fsdecode(word) for word in command]
    end = 1
    while end < len(words):
        if words[end] in ("-X", "-W"):
            end += 2
        elif _SWITCHES.fullmatch(words[end]) or words[end].startswith(("-X", "-W")):
            end += 1
        else:
            break
    options, program = words[1:end], words[end:]
    is_isolated = any(_SWITCHES.fullmatch(option) and "I" in option for option in options)
    if is_isolated and _names_a_program(program) and _is_this_python(words[0]):
        return [words[0], *options, "-c", _BOOT, *program]
    return command


def _names_a_program(words: list[str]) -> bool:
    match words:
        case ["-c" | "-m", _, *_]:
            return True
        case [script, *_]:
            return script.endswith(".py")
    return False


def _is_this_python(name: str) -> bool:
    found = Path(shutil.which(name) or name)
    return found.name.startswith("python") and found.parent == Path(sys.executable).parent
