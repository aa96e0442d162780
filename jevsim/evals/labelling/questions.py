"""Which of a run's rubrics are labelled with an answer, and what a reviewer may answer."""

from typing import NamedTuple

from jevsim.core.wire.answers import pick_of
from jevsim.evals.benchmark.answers import sole_answer
from jevsim.evals.benchmark.answers_scales import level_names_in
from jevsim.evals.benchmark.rows import Rows
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.rubrics.question import QuestionKind


class AskedQuestion(NamedTuple):
    """A question's options as a reviewer names them, and those that pass if it has a rule."""

    options: list[str]
    passing: list[str]
    # False where the options are only those that the judge happened to pick.
    complete: bool = True

    def cells(self) -> dict[str, str]:
        """Return the cells of an unlabelled row for this question."""
        cells = {"answer": "", "answerOptions": "\n".join(self.options)}
        if self.passing:
            cells["passingAnswers"] = "\n".join(self.passing)
        return cells


def asked_question(rows: Rows, rubric: Rubric | None) -> AskedQuestion | None:
    """Describe the question behind one rubric's checks, or return None if they pass or fail."""
    if rubric is not None:
        return _from_rubric(rubric)
    # Without its rubric, a pass rule is not known, and only a verdict can be compared.
    if any(check.scores or check.score is not None for check in rows.checks):
        return None
    answers = [answer for answer in map(sole_answer, rows.checks) if answer]
    if not answers:
        return None
    if levels := level_names_in(rows.run).get(rows.rubric_ids[rows.rubric[0]]):
        return AskedQuestion(levels, [])
    if answers[0].probabilities:
        options = dict.fromkeys(option for answer in answers for option in answer.probabilities)
        return AskedQuestion(list(options), [])
    return AskedQuestion(sorted({pick_of(answer)[0] for answer in answers}), [], complete=False)


def _from_rubric(rubric: Rubric) -> AskedQuestion | None:
    if rubric.kind != "question":
        return None
    kind = QuestionKind(rubric, Thresholds())
    # With a pass rule, yes and no say no more than pass and fail.
    if kind.sides.graded and kind.question.type == "noul":
        return None
    names = kind.scale.names if kind.scale else list(kind.options)
    passing = kind.sides.passing if kind.sides.graded else ()
    return AskedQuestion(names, [names[kind.options.index(option)] for option in passing])
