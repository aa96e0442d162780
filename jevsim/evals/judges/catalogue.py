"""The table of judges, and the one place where `--judge` becomes one."""

from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.judges.anthropic import AnthropicJudge
from jevsim.evals.judges.decisions import judge_for
from jevsim.evals.judges.function import FunctionJudge
from jevsim.evals.judges.jev import JevJudge
from jevsim.evals.judges.judge import Judge, JudgeSettings
from jevsim.evals.judges.names import cascade_file, split_name
from jevsim.evals.judges.openai import OpenAIJudge, StatingOpenAIJudge
from jevsim.record.providers.decisions import DECISION_APIS

_TABLE: list[type[Judge]] = [
    JevJudge,
    *map(judge_for, DECISION_APIS),
    OpenAIJudge,
    StatingOpenAIJudge,
    AnthropicJudge,
    FunctionJudge,
]
JUDGES = {judge.name: judge for judge in _TABLE}


def open_judge(given: Any, settings: JudgeSettings, model: str | None = None) -> Judge:
    """Make a judge from a function, or from a name as `--judge` takes it.

    `model` is the model of Jev to use where the name gives none.
    """
    if callable(given):
        return FunctionJudge(given, settings)
    name, rest = read_name(given or JevJudge.name)
    if name == JevJudge.name and not rest:
        rest = model or ""
    return JUDGES[name](rest, settings)


def read_name(given: Any) -> tuple[str, str]:
    """Split a judge's name into its key in `JUDGES` and what follows the colon."""
    name, rest = split_name(given)
    if cascade_file(given) is not None:
        raise InputError(
            "a cascade judges a whole run, from the file that `jevsim cascade --out` writes: "
            "`jevsim run --judge cascade:FILE`. Here, name one judge."
        )
    if name not in JUDGES:
        *forms, last = (judge.form for judge in JUDGES.values())
        raise InputError(
            f"there is no judge {clip(repr(given))}. Write {', '.join(forms)} or {last}."
        )
    return name, rest
