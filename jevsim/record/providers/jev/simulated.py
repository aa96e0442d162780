"""Jev's replies, written from the simulated judge's answers."""

from typing import Any

import msgspec

from jevsim.core.wire.answers import to_wire
from jevsim.core.wire.messages import SIMULATED_MODEL, Reply
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Question, Questionnaire
from jevsim.record.providers.jev.refusals import refusal_of
from jevsim.record.providers.provider import SimulatedCall
from jevsim.simulator.faults import Fault


def simulate(draft: SimulatedCall) -> Reply:
    """Answer a request as Jev would, or refuse it as Jev would."""
    body = draft.body()
    request = draft.request
    headers = request.target.headers if request.target else {}
    if refusal := refusal_of(body, len(request.body), headers):
        return draft.json({"detail": refusal.detail}, refusal.status)

    def answer(fault: Fault | None) -> Reply:
        questions = msgspec.convert(body["questions"], dict[str, Question])
        answers = simulated_answers(draft, body["model"], body["state"], questions, fault)
        usage = {"input_tokens": 0, "output_tokens": 0}
        return draft.json({"model": SIMULATED_MODEL, "answers": answers, "usage": usage})

    return draft.attempt(answer)


def simulated_answers(
    draft: SimulatedCall,
    model: str,
    state: Any,
    questions: dict[str, Question],
    fault: Fault | None,
) -> dict[str, dict[str, Any]]:
    """Draw each question's answer in Jev's format, and damage one if there is a fault."""
    query = Query(model, msgspec.json.encode(state), Questionnaire(questions))
    [drawn] = draft.simulation.judge.answer([query])
    answers = {key: to_wire(questions[key], drawn.answers[key]) for key in questions}
    if fault:
        _damage_answer(answers, fault)
    return answers


def _damage_answer(answers: dict[str, dict[str, Any]], fault: Fault) -> None:
    """Remove one answer or give it an invalid probability, as the fault says."""
    variant, index = divmod(fault.detail, len(answers))
    key = sorted(answers)[index]
    if fault.kind == "missing":
        del answers[key]
        return
    # Jev's SDK refuses a quoted number, but lets one that is out of range through.
    bad = (1.2, -0.1, "0.5")[variant % 3]
    if shares := answers[key].get("probabilities"):
        answers[key]["probabilities"] = shares | {next(iter(shares)): bad}
    else:
        answers[key]["noul"] = bad
