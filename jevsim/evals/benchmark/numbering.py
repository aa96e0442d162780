"""Noticing sentence labels that may count sentences as jeval does."""

from collections import defaultdict

from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.rows import Rows
from jevsim.evals.rubrics.checks import Part
from jevsim.evals.rubrics.jeval_sentences import NUMBERING_REMEDY, first_difference, split_as_jeval
from jevsim.evals.rubrics.sentences import MAX_SENTENCES, Sentence

_CLOSERS = "\"')]*\u201d\u2019"


def numbering_warnings(sentences: Rows) -> list[str]:
    """Warn of labelled sentences that jeval would have numbered differently.

    Nothing in a labels file says which tool made it.
    """
    run = sentences.run
    settled = {rubric.id for rubric in run.rubrics if rubric.split}
    last_labelled: dict[tuple[int, str], tuple[int, list[Part]]] = {}
    for position, check, part in zip(
        sentences.position.tolist(), sentences.checks, sentences.items, strict=True
    ):
        case = run.cases[position]
        # Only jevsim fingerprints cases, and another tool's run has that tool's sentences.
        if case.fingerprint and not case.repeat and part.question_key:
            last_labelled[position, check.rubric_id] = check.parts.index(part) + 1, check.parts
    doubtful: defaultdict[str, list[str]] = defaultdict(list)
    for (position, rubric), (last, parts) in last_labelled.items():
        if rubric in settled:
            continue
        text, ours = _rebuilt(parts)
        theirs = split_as_jeval(text, max(len(ours), MAX_SENTENCES))
        if last > len(theirs):
            # jeval has no such sentence, so it didn't number this rubric's labels.
            settled.add(rubric)
            continue
        first = first_difference(ours, theirs)
        if first and first <= last:
            doubtful[rubric].append(run.cases[position].case_id)
    return [
        f"the sentence labels of {clip(rubric)!r} may be on the wrong sentences in "
        f"{plural(len(cases), 'case')}, such as {clip(cases[0])!r}, which jeval splits "
        f"differently. {NUMBERING_REMEDY}"
        for rubric, cases in doubtful.items()
        if rubric not in settled
    ]


def _rebuilt(parts: list[Part]) -> tuple[str, list[Sentence]]:
    """Rebuild a response from its sentences. A run does not keep what lay between them."""
    text = ""
    sentences = []
    previous_end = None
    for part in parts:
        spaced = part.start is not None and part.start - 1 == previous_end
        text += " " if spaced and text.rstrip(_CLOSERS).endswith((".", "!", "?")) else "\n"
        sentences.append(Sentence(part.text, len(text), len(text) + len(part.text)))
        text += part.text
        previous_end = part.end
    return text, sentences
