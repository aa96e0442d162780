"""Small open models as Python judges, such as `--judge python:scripts.open_judges:flan_t5_base`.

Each gives the probabilities that a premise entails a hypothesis, contradicts it, or does neither,
and questions become such pairs as in `serve_nli.py`. A claim is read sentence by sentence, each
against the pieces of the source that share most of its words, and the sentence that is entailed
least gives the answer. Needs torch, transformers and sentencepiece.
"""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

from jevsim.core.wire.questions import Question
from jevsim.evals.rubrics.sentences import split_sentences
from scripts.serve_nli import Logits, QuestionReader, entailed

Classify = Callable[[str, str], Logits]
Answers = dict[str, Any]

_EVIDENCE_WORDS = 70
_PIECE_WORDS = 40
_MOST_TOKENS = 512
_FLAN_PROMPT = (
    '{}\n\nBased on the paragraph above can we conclude that "{}"?\n\n'
    "OPTIONS:\n- Yes\n- It's impossible to say\n- No"
)


def flan_t5_base(state: Any, questions: dict[str, Any]) -> Answers:
    return _judge(_flan("google/flan-t5-base"), state, questions)


def bart_large(state: Any, questions: dict[str, Any]) -> Answers:
    return _judge(_nli("facebook/bart-large-mnli"), state, questions)


def deberta_xsmall(state: Any, questions: dict[str, Any]) -> Answers:
    return _judge(_nli("cross-encoder/nli-deberta-v3-xsmall"), state, questions)


def _judge(classify: Classify, state: Any, questions: dict[str, Any]) -> Answers:
    reader = _SentenceReader(classify, state)
    answers: Answers = {}
    for key, fields in questions.items():
        question = Question(**fields)
        shares = [round(p, 4) for p in reader.probabilities(question)]
        named = dict(zip(question.options(), shares, strict=True))
        answers[key] = named["true"] if question.type == "noul" else named
    return answers


class _SentenceReader(QuestionReader):
    def __init__(self, classify: Classify, state: Any) -> None:
        super().__init__(state)
        self._classify = classify

    def support(self, source: str, claim: str) -> Logits:
        sentences = [sentence.text for sentence in split_sentences(claim, 40)] or [claim]
        return min((self._classify(evidence(source, s), s) for s in sentences), key=entailed)

    def infer(self, premise: str, hypotheses: list[str]) -> list[Logits]:
        return [self._classify(premise, hypothesis) for hypothesis in hypotheses]


def evidence(source: str, claim: str) -> str:
    """The pieces of the source that best cover the claim's words, in their own order."""
    pieces = [
        " ".join(words[start : start + _PIECE_WORDS])
        for words in map(str.split, re.split(r'(?<=[.!?])\s+|\n|, (?="\w+":)', source))
        for start in range(0, len(words), _PIECE_WORDS)
    ]
    shared = [_stems(piece) & _stems(claim) for piece in pieces]
    counts = Counter(stem for stems in shared for stem in stems)
    weights = {stem: math.log(1 + len(pieces) / count) for stem, count in counts.items()}
    left, room = list(range(len(pieces))), _EVIDENCE_WORDS
    while left and room > 0:
        best = max(left, key=lambda index: math.fsum(weights[stem] for stem in shared[index]))
        left.remove(best)
        room -= len(pieces[best].split())
        # The next piece should cover other words.
        weights |= {stem: weights[stem] / 4 for stem in shared[best]}
    return " ".join(piece for index, piece in enumerate(pieces) if index not in left)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]+|\d+", text.lower())}


@cache
def _nli(name: str) -> Classify:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    network = _quantised(AutoModelForSequenceClassification.from_pretrained(name))
    columns = [network.config.label2id[label] for label in Logits._fields]

    def classify(premise: str, hypothesis: str) -> Logits:
        inputs = tokenizer(
            premise, hypothesis, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            return Logits(*network(**inputs).logits[0, columns].tolist())

    return classify


@cache
def _flan(name: str) -> Classify:
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    network = _quantised(AutoModelForSeq2SeqLM.from_pretrained(name))
    # The first token of each option tells it from the others.
    columns = [tokenizer.encode(word)[0] for word in ("Yes", "No", "It")]
    start = torch.tensor([[network.config.decoder_start_token_id]])

    def classify(premise: str, hypothesis: str) -> Logits:
        inputs = tokenizer(_FLAN_PROMPT.format(premise, hypothesis), return_tensors="pt")
        with torch.inference_mode():
            logits = network(**inputs, decoder_input_ids=start, use_cache=False).logits
        return Logits(*logits[0, 0, columns].tolist())

    return classify


def _quantised(network: Any) -> Any:
    """Linear layers in 8 bits, but for the last and those that read the largest activations."""
    import torch
    from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic

    layers = {
        name: per_channel_dynamic_qconfig
        for name, layer in network.named_modules()
        if isinstance(layer, torch.nn.Linear) and not name.endswith((".wo", ".fc2", "lm_head"))
    }
    return quantize_dynamic(network.eval(), layers, inplace=True)
