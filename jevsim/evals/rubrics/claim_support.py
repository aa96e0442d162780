"""`claim-support`: does the reference material back the response, or each of its sentences?

With `uncoveredIs: "fail"`, the sum of both failing options serves the status, the curve and the
calibration alike. jeval uses a different probability for each, so a threshold from its curve does
not give the curve's decisions.
"""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec

from jevsim.core.text import clip, plural
from jevsim.core.wire.answers import Answer
from jevsim.core.wire.queries import Sides
from jevsim.core.wire.questions import Question
from jevsim.evals.cases.cases import Case
from jevsim.evals.rubrics.checks import Check, Part, Scores, Thresholds
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.rubrics.jeval_sentences import split_as_jeval
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.evals.rubrics.readers import ReaderParams, Reading, decide_topic, plan_topics, read
from jevsim.evals.rubrics.sentences import MAX_SENTENCES, split_sentences
from jevsim.evals.rubrics.state import response_of

_OPTIONS = ("supported", "contradicted", "not_covered")
_OUTCOMES = (
    "The reference material states or clearly implies it all, or it makes no factual claim.",
    "The reference material says something that conflicts with it.",
    "It makes a factual claim that the reference material neither backs nor conflicts with.",
)
_WORDINGS = (
    "Does reference_material back {}? Use no outside knowledge.",
    "As a fact checker with only reference_material to go on, look for a fault in {}.",
)


class _ClaimParams(ReaderParams):
    uncovered_is: Literal["review", "fail"] = "review"
    claim: str | None = None
    granularity: Literal["response", "sentence"] = "response"
    max_sentences: Annotated[int, msgspec.Meta(ge=1, le=1000)] = MAX_SENTENCES
    split: Literal["jevsim", "jeval"] | None = None


class ClaimSupport(Kind):
    """Checks the response, each of its sentences or one given claim against the context."""

    needs = ("context",)

    def __init__(self, rubric: Rubric, thresholds: Thresholds) -> None:
        super().__init__(rubric, thresholds)
        params = self.params(_ClaimParams)
        self._params = params
        self._criteria = dict(zip(_OPTIONS, self.described(*_OUTCOMES), strict=True))
        # With `uncoveredIs: fail`, one sum of both options serves the status, curve and ECE.
        if params.uncovered_is == "fail":
            self._sides = Sides(("supported",), ("contradicted", "not_covered"), ())
        else:
            self._sides = Sides(("supported",), ("contradicted",), ("not_covered",))
        self.by_sentence = params.granularity == "sentence"
        self.split = params.split
        self.reads = ("reference_material",)
        if not (params.claim or self.by_sentence):
            self.reads += ("assistant_response",)
        if params.claim and self.by_sentence:
            raise ValueError("`params.claim` is one claim, so it can't go by sentence. Drop one.")
        if params.claim:
            questions = self._questions("the claim below", f"\nClaim: {params.claim}")
        else:
            questions = self._questions("the factual claims in assistant_response", "")
        self._whole_response_plan = plan_topics(self.id, {self.id: questions}, self._sides)

    def plan(self, case: Case) -> Plan | Check:
        if not self.by_sentence:
            if response_of(case) is None and case.state is None and not self._params.claim:
                return self.verdict(case, "skipped", "The case has no response to check.")
            return self._whole_response_plan
        split = split_as_jeval if self.split == "jeval" else split_sentences
        sentences = split(response_of(case) or "", self._params.max_sentences)
        if not sentences:
            return self.verdict(case, "skipped", "The response has no sentence to check.")
        subject = "the sentence below, which is part of assistant_response"
        topics = {
            f"{self.id}.s{number}": self._questions(subject, f"\nSentence: {sentence.text}")
            for number, sentence in enumerate(sentences, 1)
        }
        plan = plan_topics(self.id, topics, self._sides)
        plan.notes = sentences
        return plan

    def decide(self, case: Case, plan: Plan, answers: Mapping[str, Answer]) -> Check:
        if not self.by_sentence:
            return decide_topic(self, case, plan, answers)
        topics = plan.meaning.topics
        readings = [read(topic, answers, self.thresholds) for topic in topics]
        parts = [
            Part(
                id=f"s{index + 1}",
                text=sentence.text,
                start=sentence.start,
                end=sentence.end,
                status=readings[index].status,
                question_key=topics[index][0][0],
                scores=readings[index].scores,
            )
            for index, sentence in enumerate(plan.notes)
        ]
        worst = readings.index(max(readings, key=_badness))
        status = parts[worst].status
        check = self.answered(case, plan, answers, status, _reason(parts, parts[worst]))
        check.outcome = readings[worst].outcome
        check.parts = parts
        check.scores = Scores(
            min(reading.scores.acceptable for reading in readings),
            max(reading.scores.unacceptable for reading in readings),
        )
        return check

    def _questions(self, subject: str, ending: str) -> list[Question]:
        """Return the question about `subject`, in one wording for each reader."""
        return [
            Question("choice", self.with_criterion(text.format(subject)) + ending, self._criteria)
            for text in _WORDINGS[: self._params.readers]
        ]


def _badness(reading: Reading) -> tuple[int, float]:
    return ("pass", "review", "fail").index(reading.status), reading.scores.unacceptable


def _reason(parts: list[Part], worst: Part) -> str:
    if worst.status == "pass":
        return f"Every sentence is supported ({len(parts)} checked)."
    alike = sum(part.status == worst.status for part in parts)
    verdict = "Failing" if worst.status == "fail" else "Undecided"
    return (
        f"{verdict}: {alike} of {plural(len(parts), 'sentence')}. "
        f'The worst is {worst.id}: "{clip(worst.text, 200)}"'
    )
