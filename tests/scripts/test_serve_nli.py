"""scripts/serve_nli.py through the real SDK, with a stand-in for the network."""

import threading
from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typesafe_sdk import TypeSafeBadRequestError, TypeSafeClient

from scripts.serve_nli import MODEL, Logits, Model, make_server, respond

CLAIM = dict.fromkeys(("supported", "contradicted", "not_covered"))


def stand_in(read):
    """Words are tokens, and a premise entails the hypotheses whose last word it holds."""

    def classify(premise, hypothesis):
        read.append((premise, hypothesis))
        odds = (6, 1, 3) if hypothesis[-1] in premise else (2, 7, 1)
        return Logits(*map(log, odds))

    return Model(str.split, lambda pairs: [classify(*pair) for pair in pairs])


@pytest.fixture
def client():
    with make_server(stand_in([]), 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            with TypeSafeClient(api_key="unused", base_url=url) as client:
                yield client
        finally:
            server.shutdown()


def test_answers_each_type_of_question(client):
    questions = {
        "noul": {"type": "noul", "instructions": "red"},
        "choice": {"type": "choice", "criteria": {"a": "blue", "b": "red"}},
        "score": {"type": "score", "criteria": ["blue", "green", "red"]},
    }
    # Long enough for the SDK to compress it.
    reply = client.system_one(state="red " * 300, questions=questions, model=MODEL)
    assert reply.model == MODEL
    assert reply.answers["noul"].noul == round(6 / 7, 2)
    assert reply.answers["choice"].probabilities == {"a": 0.25, "b": 0.75}
    assert reply.answers["score"].score == 1.4
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (6 * (300 + 1 + 4), 0)


def test_refuses_to_answer_for_jev(client):
    questions = {"q": {"type": "noul", "instructions": "red"}}
    with pytest.raises(TypeSafeBadRequestError, match="Unknown model: jev-latest"):
        client.system_one(state="red", questions=questions, model="jev-latest")


def support(read, source, response, instructions="Is it backed?"):
    state = {"assistant_response": response, "reference_material": [{"id": 1, "content": source}]}
    questions = {"q": {"type": "choice", "instructions": instructions, "criteria": CLAIM}}
    reply = respond(stand_in(read), {"model": MODEL, "state": state, "questions": questions})
    return list(reply["answers"]["q"]["probabilities"].values())


def test_claim_support_is_the_three_classes_of_the_response_or_the_quoted_sentence():
    assert support([], "red", "red then blue") == [0.2, 0.7, 0.1]
    assert support([], "red", "red then blue", "Backed?\nSentence: red") == [0.6, 0.1, 0.3]


def test_any_window_may_support_a_claim_but_every_piece_needs_support():
    source = "grey " * 3000 + "red"
    assert support([], source, "red " * 1400) == [0.6, 0.1, 0.3]
    assert support([], source, "red " * 1400 + "blue") == [0.2, 0.7, 0.1]


@given(st.integers(1, 4000), st.integers(1, 2000))
def test_the_model_reads_every_token_and_never_more_than_fits(sources, claims):
    source, claim = [f"s{n}" for n in range(sources)], [f"c{n}" for n in range(claims)]
    read = []
    support(read, " ".join(source), " ".join(claim))
    assert max(len(premise + hypothesis) for premise, hypothesis in read) <= 1024 - 4
    assert {word for pair in read for text in pair for word in text} == {*source, *claim}
