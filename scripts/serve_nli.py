"""Serve facebook/bart-large-mnli over the System One protocol on 127.0.0.1, to record from.

The model gives the probabilities that a premise entails a hypothesis, contradicts it, or does
neither. It is not Jev, and it answers only requests that name it. Needs torch and transformers.

Claim support takes the three classes as they are. The premise is the reference material, and the
hypothesis is the sentence or claim that ends the instructions, or else the whole response.

Any other question is zero-shot classification. The premise is the fields of the state that the
instructions name, with the user's input, or else the whole state. Each option's description is a
hypothesis, and the entailment logits are normalised over the options. A noul is the entailment of
its statement against its contradiction.

The model reads 1,024 tokens, and nothing is dropped to fit. A longer pair has its hypothesis cut
into pieces and its premise into overlapping windows. Each piece gets the window that entails it
most, and the piece that is entailed least gives the answer.
"""

import argparse
import math
import re
from collections.abc import Callable, Sequence
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec

from jevsim.core.wire.answers import make_answer, to_wire
from jevsim.core.wire.limits import MAX_NESTING
from jevsim.core.wire.questions import Question
from jevsim.record.providers.bodies import RefusedRequestError, read_body
from jevsim.record.providers.jev.keys import SYSTEM_ONE

MODEL = "facebook/bart-large-mnli"

# Four of the 1,024 positions go to the marks around and between the two texts.
_ROOM = 1020
_LONGEST_PIECE = 640
_OVERLAP = 64
_BATCH = 4
_CLAIM_OPTIONS = ("supported", "contradicted", "not_covered")
_CLAIM = re.compile(r"\n(?:Sentence|Claim): (.*)", re.DOTALL)

# The tokens of a premise and of a hypothesis.
Pair = tuple[list[int], list[int]]


class Logits(NamedTuple):
    """In the order of claim support's options."""

    entailment: float
    contradiction: float
    neutral: float


class Model(NamedTuple):
    tokenize: Callable[[str], list[int]]
    classify: Callable[[list[Pair]], list[Logits]]


class _Body(msgspec.Struct):
    model: str
    state: str | dict[str, Any] | list[Any]
    questions: dict[str, Question]


def load_model() -> Model:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL, split_special_tokens=True)
    network = AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
    start, end = tokenizer.bos_token_id, tokenizer.eos_token_id
    columns = [network.config.label2id[name] for name in Logits._fields]

    def classify(pairs: list[Pair]) -> list[Logits]:
        rows = [[start, *premise, end, end, *hypothesis, end] for premise, hypothesis in pairs]
        inputs = tokenizer.pad({"input_ids": rows}, return_tensors="pt")
        with torch.inference_mode():
            logits = network(**inputs, use_cache=False).logits
        return [Logits(*row) for row in logits[:, columns].tolist()]

    return Model(lambda text: tokenizer.encode(text, add_special_tokens=False), classify)


class QuestionReader:
    """Turns the questions about one state into premises and hypotheses."""

    def __init__(self, state: Any) -> None:
        self._state = state

    def infer(self, premise: str, hypotheses: list[str]) -> list[Logits]:
        raise NotImplementedError

    def support(self, source: str, claim: str) -> Logits:
        return self.infer(source, [claim])[0]

    def probabilities(self, question: Question) -> list[float]:
        return _softmax(self._logits(question))

    def _logits(self, question: Question) -> Sequence[float]:
        state, instructions = self._state, _text(question.instructions)
        sourced = isinstance(state, dict) and "reference_material" in state
        if sourced and question.options() == _CLAIM_OPTIONS:
            quoted = _CLAIM.search(instructions)
            claim = quoted[1] if quoted else _text(state.get("assistant_response"))
            return self.support(_text(state["reference_material"]), claim)
        premise = _text(_relevant(state, instructions))
        if question.type == "noul":
            criteria = question.criteria or {}
            if statement := _text(criteria.get("true")) or instructions:
                [logits] = self.infer(premise, [statement])
                return logits.contradiction, logits.entailment
            [logits] = self.infer(premise, [_text(criteria["false"])])
            return logits.entailment, logits.contradiction
        return [logits.entailment for logits in self.infer(premise, _descriptions(question))]


class Reader(QuestionReader):
    """Answers the questions of one request, and counts the tokens that the model reads."""

    def __init__(self, model: Model, state: Any) -> None:
        super().__init__(state)
        self._model = model
        self.tokens = 0

    def answer(self, question: Question) -> dict[str, Any]:
        rounded = [round(p, 2) for p in self.probabilities(question)]
        return to_wire(question, make_answer(question.type, question.options(), rounded))

    def infer(self, premise: str, hypotheses: list[str]) -> list[Logits]:
        source = self._model.tokenize(premise)
        plans = [_fit(source, self._model.tokenize(text)) for text in hypotheses]
        pairs = [pair for pieces in plans for windows in pieces for pair in windows]
        self.tokens += sum(len(window) + len(piece) + 4 for window, piece in pairs)
        batches = (pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH))
        results = chain.from_iterable(map(self._model.classify, batches))

        def best(windows: list[Pair]) -> Logits:
            return max(islice(results, len(windows)), key=entailed)

        return [min(map(best, pieces), key=entailed) for pieces in plans]


def _relevant(state: Any, instructions: str) -> Any:
    if not isinstance(state, dict) or not any(name in instructions for name in state):
        return state
    return {name: state[name] for name in state if name in instructions or name == "user_input"}


def _fit(source: list[int], claim: list[int]) -> list[list[Pair]]:
    """For each piece of the claim, its pairing with each window of the source."""
    pieces = [claim] if len(source + claim) <= _ROOM else _cut(claim, _LONGEST_PIECE, 0)
    return [
        [(window, piece) for window in _cut(source, _ROOM - len(piece), _OVERLAP)]
        for piece in pieces
    ]


def _cut(tokens: list[int], size: int, overlap: int) -> list[list[int]]:
    """The fewest overlapping parts of at most `size` tokens, all of about one length."""
    if len(tokens) <= size:
        return [tokens]
    count = math.ceil((len(tokens) - overlap) / (size - overlap))
    step = math.ceil((len(tokens) - overlap) / count)
    return [tokens[part * step : (part + 1) * step + overlap] for part in range(count)]


def _descriptions(question: Question) -> list[str]:
    if question.type == "score":
        return [_text(level) for level in question.criteria]
    return [_text(text) or name.replace("_", " ") for name, text in question.criteria.items()]


def _text(content: Any) -> str:
    """JSON as lines of prose, which is nearer to what the model was trained on."""
    match content:
        case None:
            return ""
        case {"role": role, "content": said} if len(content) == 2:
            return f"{role}: {_text(said)}"
        case {"id": _, "content": passage}:
            return f"{_text(content.get('title'))}\n{_text(passage)}".strip()
        case dict():
            return "\n".join(f"{name}: {_text(value)}" for name, value in content.items())
        case list():
            return "\n".join(map(_text, content))
    return str(content)


def _softmax(logits: Sequence[float]) -> list[float]:
    weights = [math.exp(logit) for logit in logits]
    return [weight / sum(weights) for weight in weights]


def entailed(logits: Logits) -> float:
    return _softmax(logits)[0]


def respond(model: Model, decoded: Any) -> dict[str, Any]:
    try:
        body = msgspec.convert(decoded, _Body)
    except msgspec.ValidationError as error:
        raise RefusedRequestError(422, str(error)) from None
    if body.model != MODEL:
        raise RefusedRequestError(400, f"Unknown model: {body.model}. This is {MODEL}.")
    for key, question in body.questions.items():
        if problem := question.problem():
            raise RefusedRequestError(400, f"{key}: {problem}")
    reader = Reader(model, body.state)
    answers = {key: reader.answer(question) for key, question in body.questions.items()}
    # A classifier writes no tokens.
    usage = {"input_tokens": reader.tokens, "output_tokens": 0}
    return {"model": MODEL, "answers": answers, "usage": usage}


def make_server(model: Model, port: int) -> HTTPServer:
    """One request at a time, since the model keeps the processor busy."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            headers = {name.lower(): value for name, value in self.headers.items()}
            content = self.rfile.read(int(headers.get("content-length", 0)))
            try:
                if self.path != SYSTEM_ONE:
                    raise RefusedRequestError(404, f"Only {SYSTEM_ONE} is served.")
                status, reply = 200, respond(model, read_body(headers, content, MAX_NESTING))
            except RefusedRequestError as error:
                detail = {"error_type": "api_usage_error", "message": str(error)}
                status, reply = error.status, {"detail": detail}
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(msgspec.json.encode(reply))

    return HTTPServer(("127.0.0.1", port), Handler)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--port", type=int, default=8731)
    port = parser.parse_args().port
    with make_server(load_model(), port) as server:
        print(f"Serving {MODEL} at http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
