"""Handing a user's labels to the simulator, and getting its own truth back as labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.answers import Answer, make_answer
from jevsim.core.wire.queries import Expected, GivenLabels, Query
from jevsim.evals.cases.answer_labels import with_places
from jevsim.evals.cases.cases import Case
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.labels import Label, Labels
from jevsim.evals.cases.ratings import nearest_level
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.evals.rubrics.question import QuestionKind
from jevsim.evals.run.format import CaseResult
from jevsim.simulator.shapes import BaseRates, Drawn


class Truth:
    """A file of labels, arranged for the simulator. Its base rates are those of the whole file."""

    def __init__(self, path: Source, labels: Labels, kinds: Sequence[Kind]) -> None:
        self.path = path
        # How many checks were handed a label, and how many were left to the base rate.
        self.labelled = 0
        self.unlabelled = 0
        self._kinds = {kind.id: kind for kind in kinds}
        self._cases: dict[tuple[str, str], GivenLabels] = {}
        self._sentences: defaultdict[tuple[str, str], dict[int, Expected]] = defaultdict(dict)
        # The checks that share another's label, which the base rates count once.
        self._copies: set[tuple[str, str]] = set()
        scales = {k.id: k.scale for k in kinds if isinstance(k, QuestionKind) and k.scale}
        for (case_id, name), label in with_places(labels, scales).items():
            rubric, _, part = name.partition("#s")
            if rubric not in self._kinds:
                continue
            if label.same_as:
                self._copies.add((case_id, rubric))
            if not part:
                self._cases[case_id, rubric] = self._given(label, self._kinds[rubric])
            elif part.isdecimal() and label.expected:
                self._sentences[case_id, rubric][int(part)] = label.expected
        if not self._cases and not self._sentences:
            raise InputError(
                f"no label is for one of the rubrics {clip(', '.join(self._kinds), 200)}. "
                "Check the labels' rubricId.",
                path,
            )

    def rates(self) -> dict[str, BaseRates]:
        """By rubric, the share of each outcome among the labels."""
        cases: defaultdict[str, Counter[str]] = defaultdict(Counter)
        sentences: defaultdict[str, Counter[str]] = defaultdict(Counter)
        answers: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (case_id, rubric), given in self._cases.items():
            if (case_id, rubric) in self._copies:
                continue
            if given.label:
                cases[rubric][given.label] += 1
            if given.option:
                answers[rubric][given.option] += 1
        for (case_id, rubric), labels in self._sentences.items():
            if (case_id, rubric) not in self._copies:
                sentences[rubric].update(labels.values())
        return {
            rubric: BaseRates(
                _shares(cases[rubric], ("pass", "fail")),
                _shares(sentences[rubric], ("pass", "fail")),
                _shares(answers[rubric], kind.options if isinstance(kind, QuestionKind) else ()),
            )
            for rubric, kind in self._kinds.items()
            if cases[rubric] or sentences[rubric] or answers[rubric]
        }

    def attach_labels(self, query: Query, case_id: str) -> None:
        """Give a query its case's labels, which the simulator takes as the truth."""
        labels = {}
        for meaning in query.meanings:
            given = self._cases.get((case_id, meaning.rubric))
            sentences = self._sentences.get((case_id, meaning.rubric))
            if sentences and self._kinds[meaning.rubric].by_sentence:
                topics = tuple(sentences.get(n + 1) for n in range(len(meaning.topics)))
                given = GivenLabels(given.label if given else None, topics)
            if given:
                labels[meaning.rubric] = given
        if not query.repeat:
            self.labelled += len(labels)
            self.unlabelled += len(query.meanings) - len(labels)
        query.given = labels

    def _given(self, label: Label, kind: Kind) -> GivenLabels:
        if label.answer is None or not isinstance(kind, QuestionKind):
            return GivenLabels(label.expected)
        answer = nearest_level(float(label.answer)) if kind.scale else label.answer
        try:
            option = kind.option_for(answer)
        except ValueError as error:
            raise InputError(f"case {clip(label.case_id)!r}: {error}", self.path) from None
        if not kind.sides.graded:
            return GivenLabels(option=option)
        return GivenLabels("pass" if option in kind.sides.passing else "fail", option=option)


def _shares(counts: Counter[str], possible: Iterable[str]) -> dict[str, float]:
    if not counts:
        return {}
    # An outcome that the file lacks counts as half a label: at a rate of 0 the judge couldn't err.
    padded = dict.fromkeys(possible, 0.5) | dict(sorted(counts.items()))
    total = sum(padded.values())
    return {name: count / total for name, count in padded.items()}


def mark_truth(
    check: Check, kind: Kind, case: Case, plan: Plan, query: Query, drawn: Drawn
) -> None:
    """Note in a simulated check what the simulator held to be true."""
    given = query.given.get(kind.id) if query.given else None
    topics = drawn.topics[kind.id]
    if isinstance(kind, QuestionKind):
        check.true_answer = drawn.options[kind.id]
        if not kind.sides.graded:
            return
    if kind.by_sentence:
        for part, side in zip(check.parts or (), topics, strict=True):
            part.truth = side
    if given and given.label:
        check.truth = given.label
    elif (answers := _true_answers(plan, drawn.options)) is None:
        check.truth = topics[0]
    else:
        check.truth = kind.decide(case, plan, answers).status


def _true_answers(plan: Plan, options: Mapping[str, str | None]) -> dict[str, Answer] | None:
    """The answers of a judge that is never wrong, or None if a question has no true option."""
    answers = {}
    for key, question in plan.questionnaire.questions.items():
        if (option := options[key]) is None:
            return None
        answers[key] = _certain(question.type, plan.questionnaire.options[key], option)
    return answers


@lru_cache(maxsize=4096)
def _certain(kind: str, options: tuple[str, ...], option: str) -> Answer:
    return make_answer(kind, options, [float(name == option) for name in options])


def true_labels(result: CaseResult, check: Check, kind: Kind) -> Iterator[Label]:
    """A check's truth as labels. One that took no question is as true as its rule."""
    label = partial(Label, result.case_id, source="synthetic", fingerprint=result.fingerprint)
    status = check.truth if check.question_keys else check.status
    answer = None
    if check.true_answer is not None and isinstance(kind, QuestionKind):
        answer = kind.answer_for(check.true_answer)
    if status != "error" and (status or answer is not None):
        yield label(kind.id, status, answer)
    for part in check.parts or ():
        if part.truth and part.truth != "error":
            yield label(f"{kind.id}#{part.id}", part.truth)
