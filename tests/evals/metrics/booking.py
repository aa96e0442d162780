"""One conversation and metric, and the probabilities of the worked example in deepeval's docs."""

from jevsim import Choice, ConversationalJevEval, ConversationalTestCase, Noul, Score, Turn

TURNS = [
    {"role": "user", "content": "Can I move Friday's table to Sunday, and is there a fee?"},
    {"role": "assistant", "content": "Which name is it under?"},
    {"role": "user", "content": "Okafor."},
    {"role": "assistant", "content": "I have asked the host to move it."},
]
SCENARIO = "A guest moves a booking."
STATEMENT = "The assistant identifies the booking first."
SETTLED = "How far is the request settled?"
LEVELS = ["Untouched", "Under way", "Done"]
FEE = "What became of the question about the fee?"
CREDITS = {"answered": 1.0, "put_off": 0.5, "passed_over": 0.0, "not_raised": None}


def conversation(**fields):
    return ConversationalTestCase(
        **{"turns": [Turn(**turn) for turn in TURNS], "scenario": SCENARIO} | fields
    )


def metric(fee_weight=1, **settings):
    questions = [
        Noul(STATEMENT),
        Score(SETTLED, levels=LEVELS),
        Choice(FEE, options=CREDITS, weight=fee_weight),
    ]
    given = {"evaluation_params": ["scenario"], "questions": questions, "include_reason": False}
    return ConversationalJevEval(name="Booking", **given | settings)


def rubric(**params):
    questions = [
        {"type": "noul", "statement": STATEMENT},
        {"type": "score", "question": SETTLED, "levels": LEVELS},
        {"type": "choice", "question": FEE, "options": CREDITS},
    ]
    given = {"evaluationParams": ["scenario"], "questions": questions, "includeReason": False}
    return {"id": "booking", "kind": "conversational-jev-eval", "params": given | params}


def reply(noul=0.9, levels=(0.1, 0.7, 0.2), fee=(0.05, 0.25, 0.65, 0.05), model="fake-judge-1"):
    shares = dict(zip(CREDITS, fee, strict=True))
    answers = {
        "q_0": {"type": "noul", "noul": noul},
        "q_1": {
            "type": "score",
            "score": round(levels[1] + 2 * levels[2], 2),
            "confidence": 0.7,
            "legend": dict(zip("012", LEVELS, strict=True)),
            "probabilities": dict(zip("012", levels, strict=True)),
        },
        "q_2": {
            "type": "choice",
            "choice": max(shares, key=shares.get),
            "confidence": 0.65,
            "probabilities": shares,
        },
    }
    usage = {"input_tokens": 400, "output_tokens": 90}
    return 200, {"model": model, "answers": answers, "usage": usage}
