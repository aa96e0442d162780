"""The table of judges, and the one place where `--judge` becomes one."""

from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.judges.anthropic import AnthropicJudge
from jevsim.evals.judges.function import FunctionJudge
from jevsim.evals.judges.jev import JevJudge
from jevsim.evals.judges.judge import Judge, JudgeSettings
from jevsim.evals.judges.openai import OpenAIJudge, StatingOpenAIJudge

JUDGES: dict[str, type[Judge]] = {
    judge.name: judge
    for judge in (JevJudge, OpenAIJudge, StatingOpenAIJudge, AnthropicJudge, FunctionJudge)
}


def open_judge(given: Any, settings: JudgeSettings, model: str | None = None) -> Judge:
    """From a function, or a name as `--judge` takes it. `model` is Jev's, unless that names one."""
    if callable(given):
        return FunctionJudge(given, settings)
    name, rest = read_name(given or JevJudge.name)
    return JUDGES[name](rest or (model if name == JevJudge.name else None) or "", settings)


def read_name(given: Any) -> tuple[str, str]:
    """The row of the table, and what follows it."""
    name, _, rest = given.partition(":") if isinstance(given, str) else ("", "", "")
    if cascade_file(given) is not None:
        raise InputError(
            "a cascade judges a whole run, from the file that `jevsim cascade --out` writes: "
            "`jevsim run --judge cascade:FILE`. Here, name one judge."
        )
    if (name := name.strip().lower()) not in JUDGES:
        *forms, last = (judge.form for judge in JUDGES.values())
        raise InputError(
            f"there is no judge {clip(repr(given))}. Write {', '.join(forms)} or {last}."
        )
    return name, rest.strip()


def cascade_file(judge: Any) -> str | None:
    name, _, path = judge.partition(":") if isinstance(judge, str) else ("", "", "")
    return path.strip() if name.strip().lower() == "cascade" else None
