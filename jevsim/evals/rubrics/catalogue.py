"""The rubric kinds by name, and loading a rubric file into them."""

import re
from importlib import import_module

from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.text import clip, suggest
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.rubrics.format import Rubric, read_rubrics
from jevsim.evals.rubrics.kind import Kind

# Each is imported when a rubric asks for it.
KINDS = {
    "custom": "custom.Custom",
    "policy-compliance": "custom.PolicyCompliance",
    "claim-support": "claim_support.ClaimSupport",
    "grounded-values": "grounded_values.GroundedValues",
    "tool-claim": "tool_claim.ToolClaim",
    "escalation": "escalation.Escalation",
    "question": "question.QuestionKind",
    "jev-eval": "metric.JevEvalKind",
    "conversational-jev-eval": "metric.ConversationalJevEvalKind",
}
# What the kinds append to a rubric's id to make the keys of its questions.
_QUESTION_SUFFIX = re.compile(r"(\.s\d+)?\.r2$|\.(s\d+|claim|required|stated)$")


def load_kinds(path: Source, thresholds: Thresholds, reason_model: str | None = None) -> list[Kind]:
    """Read a rubric file, and return each rubric as its kind, ready to judge.

    `thresholds` and `reason_model` serve the rubrics that set none of their own.
    """
    rubrics = read_rubrics(path)
    ids = {rubric.id for _, rubric in rubrics}
    kinds = []
    for line, rubric in rubrics:
        try:
            stem = _QUESTION_SUFFIX.sub("", rubric.id)
            if stem != rubric.id and stem in ids:
                raise ValueError(f"the id could be that of a question of {stem!r}. Rename it.")
            kinds.append(_build(rubric, thresholds, reason_model))
        except ValueError as error:
            raise InputError(f"rubric {clip(rubric.id)!r}: {error}", path, line) from None
    return kinds


def _build(rubric: Rubric, thresholds: Thresholds, reason_model: str | None) -> Kind:
    name = next((name for name in KINDS if fold(name) == fold(rubric.kind)), None)
    if name is None:
        raise ValueError(f"there is no kind {clip(rubric.kind)!r}. {suggest(rubric.kind, KINDS)}")
    rubric.kind = name
    module, _, cls = KINDS[name].partition(".")
    if module == "metric" and reason_model:
        rubric.params = {"model": reason_model} | rubric.params
    kind: type[Kind] = getattr(import_module(f"jevsim.evals.rubrics.{module}"), cls)
    if rubric.thresholds:
        thresholds = rubric.thresholds.over(thresholds)
    return kind(rubric, thresholds)
