"""The simulated judge. It never reads the text: it hashes it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from jevsim.core.text import clip
from jevsim.core.wire.answers import make_answer
from jevsim.core.wire.queries import BARE, SIDES, Expected, GivenLabels, Meaning, Query, Sides
from jevsim.core.wire.questions import Questionnaire
from jevsim.simulator import draws, truth
from jevsim.simulator.batch import Batch, answer_batch
from jevsim.simulator.model import Model
from jevsim.simulator.pins import Pins
from jevsim.simulator.profiles import Profile, refuse_conflict
from jevsim.simulator.second_judge import SecondJudge
from jevsim.simulator.shapes import BaseRates, Drawn, Shape

_NO_LABELS = GivenLabels()
_NO_RATES = BaseRates()
_NO_SHARES = (0.0,) * len(SIDES)
_SIDE_INDEX: dict[Expected | None, int] = {None: -1} | {side: i for i, side in enumerate(SIDES)}

_Rows = defaultdict[Model, list[Any]]
"""For each model, its questions' `_ROW` values end to end, which is quicker than a tuple each."""
_ROW = ("result", "key", "stream", "repeat", "side", "shares", "option")


class _Check(NamedTuple):
    """One rubric's questions in a questionnaire. Those that belong to none have no `rubric`."""

    rubric: str | None
    # The model that speaks for the check: of its first question that can both pass and fail.
    model: Model
    # A topic's truth is drawn from the stream of its first question.
    digests: list[int]
    # Each question's id, digest, model and topic.
    questions: list[tuple[str, int, Model, int]]


class Simulator:
    """The seeded judge, which stands in for Jev.

    Its answers depend on nothing but the seed, profile, state, question, truth and repeat. `rates`
    are the base rates of the labels that come with the queries, by rubric id. A `second` judge
    answers in this one's place, about this one's truth.
    """

    def __init__(
        self,
        seed: int = 0,
        profile: Profile | None = None,
        rates: Mapping[str, BaseRates] | None = None,
        second: SecondJudge | None = None,
    ) -> None:
        self.seed = seed
        self.profile = profile or Profile()
        refuse_conflict(self.profile)
        self.rates = rates or {}
        self.second = second
        self.pins = Pins()
        self._model = lru_cache(maxsize=1024)(self._new_model)
        self._notes: set[tuple[str | None, str]] = set()
        # The rubrics that drew from a table of sentences, and those that had several topics.
        self._by_sentence: set[str | None] = set()
        self._split: set[str | None] = set()

    @property
    def notes(self) -> list[str]:
        """Where the profile did not simply fit what was asked so far, and what was done instead."""
        notes = self._notes | {
            (rubric, "the table is for single sentences, and a whole case draws from it once")
            for rubric in self._by_sentence - self._split
        }
        profile = self.profile
        if self.second:
            notes = self.second.notes
            profile = self.second.profile
        name = f"Profile {clip(profile.name)!r}" if profile.name else "The profile"
        rubrics = defaultdict(list)
        for rubric, note in notes:
            rubrics[note].append(clip(rubric) if rubric else "bare questions")
        return sorted(
            f"{name}, on {clip(', '.join(sorted(ids)), 300)}: {note}."
            for note, ids in rubrics.items()
        )

    def answer(self, queries: Sequence[Query]) -> list[Drawn]:
        """Answer each query. Questions of one shape are gathered, and drawn as one batch."""
        if self.pins:
            queries = [
                msgspec.structs.replace(query, pins=self.pins.for_query(query)) for query in queries
            ]
        results = []
        rows: _Rows = defaultdict(list)
        # The queries keep their meanings alive, so identity is a safe key, and a quick one.
        plans: dict[tuple[object, ...], list[_Check]] = {}
        checks: list[_Check] = []
        last = None
        for query in queries:
            if not (
                last
                and query.questionnaire is last.questionnaire
                and query.meanings == last.meanings
            ):
                last = query
                key = (query.questionnaire, *map(id, query.meanings))
                if key not in plans:
                    plans[key] = self._plan(query.questionnaire, query.meanings)
                checks = plans[key]
            results.append(self._add_rows(query, checks, rows))
        for model, values in rows.items():
            self._fill(model, values)
        for query, result in zip(queries, results, strict=True):
            if query.pins:
                result.answers |= {key: pin.answer for key, pin in query.pins.items() if pin.answer}
        return results

    def _new_model(
        self, kind: str, options: tuple[str, ...], sides: Sides, rubric: str | None, split: bool
    ) -> Model:
        shape = Shape(kind, options, sides, rubric, split)
        model = Model(self.profile, shape, self.rates.get(rubric or "", _NO_RATES))
        if split:
            self._split.add(rubric)
        if model.match:
            self._notes.update((rubric, note) for note in model.match.notes)
            if model.match.table.unit == "sentence":
                self._by_sentence.add(rubric)
        return model

    def _plan(self, questionnaire: Questionnaire, meanings: tuple[Meaning, ...]) -> list[_Check]:
        """Group a questionnaire's questions by rubric, and find the model of each."""
        questions = questionnaire.questions
        options = questionnaire.options
        digests = questionnaire.digests
        checks = []
        for meaning in meanings:
            rubric = meaning.rubric
            split = len(meaning.topics) > 1
            asked = []
            for index, topic in enumerate(meaning.topics):
                for key, sides in topic:
                    model = self._model(questions[key].type, options[key], sides, rubric, split)
                    asked.append((key, digests[key], model, index))
            firsts = [digests[topic[0][0]] for topic in meaning.topics]
            lead = next((model for _, _, model, _ in asked if model.two_sided), asked[0][2])
            checks.append(_Check(rubric, lead, firsts, asked))
        covered = {question[0] for check in checks for question in check.questions}
        bare = [
            (key, digests[key], self._model(question.type, options[key], BARE, None, False), 0)
            for key, question in questions.items()
            if key not in covered
        ]
        if bare:
            checks.append(_Check(None, bare[0][2], [], bare))
        return checks

    def _add_rows(self, query: Query, checks: list[_Check], rows: _Rows) -> Drawn:
        """Add a row for each question, with whatever is known of its truth."""
        base = draws.state_stream(self.seed, query.state)
        blank: dict[str, Any] = dict.fromkeys(query.questionnaire.questions)
        result = Drawn(blank, blank.copy(), {})
        for check in checks:
            given = _NO_LABELS
            settled: list[Expected | None] = [None]
            shares = _NO_SHARES
            if check.rubric is not None:
                if query.given:
                    given = query.given.get(check.rubric, _NO_LABELS)
                settled, shares = _settle(check, given, base)
                result.topics[check.rubric] = settled
            for key, digest, model, topic in check.questions:
                option = given.option
                index = -1
                if query.pins and key in query.pins:
                    option = query.pins[key].truth or option
                if option is not None:
                    index = model.index_of(option)
                    if model.shape.sides.graded:
                        settled[topic] = model.side_of(option)
                side = _SIDE_INDEX[settled[topic]]
                rows[model] += result, key, base ^ digest, query.repeat, side, shares, index
        return result

    def _fill(self, model: Model, values: list[Any]) -> None:
        """Draw the answers to one model's rows, and write them into their results."""
        width = len(_ROW)
        results, keys, streams, repeats, sides, shares, options = (
            values[start::width] for start in range(width)
        )
        # Few rows differ in their shares, and an array is slow to build from tuples.
        distinct = {value: index for index, value in enumerate(set(shares))}
        batch = Batch(
            np.array(streams, dtype=np.uint64),
            np.array(repeats),
            np.array(sides),
            np.array(list(distinct))[[distinct[value] for value in shares]],
            np.array(options),
        )
        hundredths, truths = answer_batch(model, batch)
        if self.second:
            hundredths = self.second.answer(model, batch, hundredths, truths)
        if model.side_table:
            self._note_uncovered(model, set(sides))
        kind = model.shape.type
        names = model.shape.options
        # Two decimals leave few distinct answers, so equal ones share an object.
        packed = hundredths.astype(np.uint8).view(f"V{len(names)}").ravel().tolist()
        made = {row: make_answer(kind, names, [n / 100 for n in row]) for row in set(packed)}
        true_names = (*names, None)
        for result, key, row, index in zip(results, keys, packed, truths.tolist(), strict=True):
            result.answers[key] = made[row]
            result.options[key] = true_names[index]

    def _note_uncovered(self, model: Model, sides: set[int]) -> None:
        assert model.side_table
        for side in sides:
            if not model.side_table.covers[side]:
                note = (
                    f"the table has no answers for the label {SIDES[side]}, which gets a "
                    f"calibrated parametric judge of accuracy {model.behaviour.accuracy:.2f}"
                )
                self._notes.add((model.shape.rubric, note))


def _settle(
    check: _Check, given: GivenLabels, base: int
) -> tuple[list[Expected | None], truth.Shares]:
    """Return the true side of each topic, and the sides' base rates for one topic."""
    model = check.model
    count = len(check.digests)
    label = given.label
    if not model.shape.sides.graded:
        return [label] * count, model.shares
    if count == 1 and not given.topics:
        return [label or truth.draw_label(base ^ check.digests[0], model.shares)], model.shares
    streams = [base ^ digest for digest in check.digests]
    if model.per_topic:
        shares = model.shares
    else:
        shares = truth.topic_shares(model.shares, count)
        if label is None and not any(given.topics):
            label = truth.draw_label(streams[0], model.shares)
    if any(given.topics) and model.sentence_shares:
        shares = truth.expressible(model.sentence_shares, model.shape)
    return truth.settle_topics(label, given, streams, shares), shares
