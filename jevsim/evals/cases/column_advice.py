"""The command to suggest for a sheet whose columns have names of its own."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from jevsim.core.spelling import fold

# Patterns for folded names, the likeliest first. A guess is only ever shown, never acted on.
_ID = (
    "(case|conversation|ticket|chat|message|item|row|trace|session)?(id|no|nr|number)",
    "ref(erence)?|key|uuid|ticket|case",
)
_OF_CASES = {
    "id": _ID,
    "transcript": (".*transcript", "(full|chat)?(conversation|dialog(ue)?|chat|thread)(text|log)?"),
    "input": ("input", ".*(question|prompt|query|request|input)|(user|customer)(message|text)?"),
    "output": (
        "(actual)?output",
        "(?!expected|correct).*(response|answer|reply|completion|output)",
    ),
    "context": ("contexts?|sources",),
    "policy": ("systemprompt",),
}
_OF_LABELS = {
    "id": _ID,
    "rubric": ("rubric(id)?|criterion|metric|check",),
    "label": ("expected|label", ".*(verdict|label|result|grade|passfail)|status"),
}


def advise_on_cases(path: Path, columns: list[str]) -> str:
    """Suggest the command that converts a sheet of cases with these columns."""
    guesses = _guess(columns, _OF_CASES)
    if not guesses.keys() & {"transcript", "output"}:
        guesses["output"] = "COLUMN"
    # Whoever asked to judge the sheet wants all of it.
    advice = _advice(path, guesses, "--holdout 0")
    return f"{advice}\n`jevsim run` takes the same --map, for a single run."


def advise_on_labels(path: Path, columns: list[str]) -> str:
    """Suggest the command that converts a sheet of labels with these columns."""
    guesses = {"id": "COLUMN", "label": "COLUMN"} | _guess(columns, _OF_LABELS)
    if "rubric" not in guesses:
        guesses["label.RUBRIC"] = guesses.pop("label")
    return _advice(path, guesses)


def _guess(columns: Sequence[str], fields: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Give each field the first free column whose name fits one of its patterns."""
    guesses: dict[str, str] = {}
    for field, patterns in fields.items():
        free = [c for c in columns if c not in guesses.values()]
        if field == "input":
            free = [c for c in free if fold(c) != "systemprompt"]
        found = [c for pattern in patterns for c in free if re.fullmatch(pattern, fold(c))]
        if found:
            guesses[field] = found[0]
    return guesses


def _advice(path: Path, guesses: Mapping[str, str], *flags: str) -> str:
    pairs = (f"--map {field}={shlex.quote(name)}" for field, name in guesses.items())
    maps = " ".join([*pairs, *flags])
    folder = path.with_name(f"{path.stem}-converted")
    return (
        "Say which is which with --map, for example:\n"
        f"  jevsim dataset sheet {shlex.quote(str(path))} {maps} -o {shlex.quote(str(folder))}"
    )
