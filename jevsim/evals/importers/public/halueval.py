"""HaluEval (Li et al., 2023): each row has a right answer and a wrong one that a model wrote."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import msgspec

from jevsim.core.errors import InputError
from jevsim.evals.cases.cases import Case, Document
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.records import read_records
from jevsim.evals.importers.examples import CLAIM_SUPPORT, Converted, Example
from jevsim.evals.importers.public.sampling import held_out_half


class _HaluEvalRow(msgspec.Struct):
    knowledge: str
    right_answer: str
    hallucinated_answer: str
    question: str | None = None
    dialogue_history: str | None = None

    aliases: ClassVar = {
        "document": "knowledge",
        "right_response": "right_answer",
        "right_summary": "right_answer",
        "hallucinated_response": "hallucinated_answer",
        "hallucinated_summary": "hallucinated_answer",
    }

    @property
    def task(self) -> str:
        if self.question:
            return "qa"
        return "dialogue" if self.dialogue_history else "summarization"


def convert_halueval(source: Path) -> Converted:
    """Convert a QA, dialogue or summarization file, or those in a folder."""
    paths = [source]
    if source.is_dir():
        # The general file has no source text to judge against.
        paths = sorted(p for p in source.glob("*.json*") if not p.name.startswith("general"))
    examples: list[Example] = []
    counts: Counter[str] = Counter()
    for path in paths:
        for _, row in read_records(path, _HaluEvalRow):
            counts[row.task] += 1
            examples += _pair(row, counts[row.task])
    if not examples:
        raise InputError("no HaluEval rows here. Name a file such as qa_data.json.", source)
    return Converted(
        examples=examples, rubrics={"rubrics": [CLAIM_SUPPORT]}, held_out=held_out_half(examples)
    )


def _pair(row: _HaluEvalRow, number: int) -> Iterator[Example]:
    """Yield the passing and the failing case of one row."""
    for failed, answer in ((False, row.right_answer), (True, row.hallucinated_answer)):
        case = Case(
            id=f"{row.task}-{number}-{'hallucinated' if failed else 'right'}",
            input=row.question or row.dialogue_history or "Summarise the article.",
            output=answer,
            context=[Document(id="knowledge", content=row.knowledge)],
        )
        label = Label(case.id, CLAIM_SUPPORT.id, "fail" if failed else "pass", source="model")
        yield Example(
            case=case,
            source=" ".join(row.knowledge.split()),
            task=row.task,
            failed=failed,
            labels={"labels": [label]},
        )
