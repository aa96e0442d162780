"""RAGTruth (Niu et al., 2024): responses in which annotators marked the hallucinated spans.

Only responses of `good` quality are kept. Where the file has both, `train` responses are for tuning
and `test` ones are held out. The rubrics set `uncoveredIs: "fail"`, because RAGTruth counts
baseless claims as hallucinations. Sentence labels assume `maxSentences: 40`.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.text import clip, plural
from jevsim.evals.cases.cases import Case, Document
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.records import read_records
from jevsim.evals.importers.examples import CLAIM_SUPPORT, GROUNDED_VALUES, Converted, Example
from jevsim.evals.importers.ids import SeenIds
from jevsim.evals.importers.public.sampling import held_out_half
from jevsim.evals.rubrics.sentences import split_sentences

_MAX_SENTENCES = 40
_BY_SENTENCE = msgspec.structs.replace(
    CLAIM_SUPPORT,
    description="No sentence of the response goes beyond its sources.",
    params=CLAIM_SUPPORT.params | {"granularity": "sentence", "maxSentences": _MAX_SENTENCES},
)
_PASSAGE = re.compile(r"^passage \d+:", re.MULTILINE)


class _Source(msgspec.Struct):
    source_id: str
    task_type: str
    source_info: str | dict[str, Any]


class _Span(msgspec.Struct):
    start: int
    end: int
    label_type: str = "Hallucination"


class _Response(msgspec.Struct):
    id: str
    source_id: str
    response: str
    labels: list[_Span]
    model: str | None = None
    split: str = ""
    quality: str = "good"

    def __post_init__(self) -> None:
        self.split, self.quality = fold(self.split), fold(self.quality)


def convert_ragtruth(source: Path) -> Converted:
    """Convert the folder that holds `response.jsonl` and `source_info.jsonl`."""
    path = source if source.is_file() else source / "response.jsonl"
    if not path.exists():
        raise InputError("no response.jsonl here. Name RAGTruth's `dataset` folder.", source)
    sources = _read_sources(path.with_name("source_info.jsonl"))
    responses = _read_responses(path, sources)
    good = [response for response in responses if response.quality == "good"]
    if not good:
        raise InputError("the file holds no responses of good quality.", path)
    converted = Converted(
        examples=[_example(response, sources[response.source_id]) for response in good],
        rubrics={"rubrics": [CLAIM_SUPPORT], "rubrics.sentences": [_BY_SENTENCE, GROUNDED_VALUES]},
    )
    if {"train", "test"} <= {response.split for response in good}:
        converted.held_out = {response.source_id for response in good if response.split == "test"}
        converted.notes.append("RAGTruth's train split is for tuning; its test split is held out.")
    else:
        converted.held_out = held_out_half(converted.examples)
    if dropped := len(responses) - len(good):
        converted.notes.append(f"Left out {plural(dropped, 'response')} not of good quality.")
    return converted


def _read_sources(path: Path) -> dict[str, _Source]:
    sources = {}
    ids = SeenIds(path)
    for line, source in read_records(path, _Source):
        ids.claim(f"the source {source.source_id!r}", line)
        sources[source.source_id] = source
    return sources


def _read_responses(path: Path, sources: dict[str, _Source]) -> list[_Response]:
    responses = []
    ids = SeenIds(path)
    for line, response in read_records(path, _Response):
        ids.claim(f"the id {response.id!r}", line)
        if response.source_id not in sources:
            raise InputError(
                f"the source {clip(response.source_id)!r} is not in source_info.jsonl. "
                "Take both files from one release.",
                path,
                line,
            )
        if not all(0 <= s.start <= s.end <= len(response.response) for s in response.labels):
            raise InputError("a span lies outside the response. Correct it.", path, line)
        responses.append(response)
    return responses


def _example(response: _Response, source: _Source) -> Example:
    request, context = _material(source)
    metadata = {"sourceId": source.source_id}
    if response.model:
        metadata["model"] = response.model
    whole = _label(response, CLAIM_SUPPORT.id, response.labels)
    return Example(
        case=Case(
            id=response.id,
            input=request,
            output=response.response,
            context=list(context),
            metadata=metadata,
        ),
        source=source.source_id,
        task=source.task_type,
        failed=bool(response.labels),
        labels={
            "labels": [whole],
            "labels.sentences": [whole, *_sentence_labels(response)],
            "labels.values": [_label(response, GROUNDED_VALUES.id, response.labels)],
        },
    )


def _material(source: _Source) -> tuple[str, list[Document]]:
    """Return what the model was asked, and the documents that it had to go on."""
    info = source.source_info
    if isinstance(info, str):
        return "Summarise the article.", [Document(id="article", content=info)]
    if "question" in info and isinstance(info.get("passages"), str):
        passages = _PASSAGE.split(info["passages"])
        # Responses cite passages by number, so an empty one still counts.
        numbered = enumerate(passages, start=1 if passages[0].strip() else 0)
        return str(info["question"]), [
            Document(id=f"passage {n}", content=text.strip())
            for n, text in numbered
            if text.strip()
        ]
    record = msgspec.json.format(msgspec.json.encode(info), indent=0).decode()
    return "Describe the business from its record.", [Document(id="record", content=record)]


def _sentence_labels(response: _Response) -> Iterable[Label]:
    """Label each sentence, which fails if a marked span overlaps it."""
    for number, sentence in enumerate(split_sentences(response.response, _MAX_SENTENCES), 1):
        spans = [s for s in response.labels if s.start < sentence.end and sentence.start < s.end]
        yield _label(response, f"{CLAIM_SUPPORT.id}#s{number}", spans)


def _label(response: _Response, rubric_id: str, spans: Sequence[_Span]) -> Label:
    note = "; ".join(f"{s.label_type}: {clip(response.response[s.start : s.end])}" for s in spans)
    return Label(
        response.id, rubric_id, "fail" if spans else "pass", source="human", note=note or None
    )
