"""Transcripts as lists of chat messages, such as tau-bench's."""

import re
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from jevsim.core.documents import fit
from jevsim.core.errors import InputError
from jevsim.core.wire.chat import MessageError, read_messages
from jevsim.evals.cases.case_ids import CaseIds
from jevsim.evals.cases.records import json_records, parse_object
from jevsim.evals.importers.examples import Converted, Example
from jevsim.evals.importers.ids import SeenIds
from jevsim.evals.importers.left_out import LeftOut
from jevsim.evals.importers.logs.conversations import CaseBuilder
from jevsim.evals.importers.starter_rubrics import starter_rubrics


class _Transcript(msgspec.Struct):
    messages: list[Any]
    id: str | None = None
    task_id: str | None = None
    task: Any = None
    # Anthropic's requests have it beside the messages.
    system: Any = None

    aliases: ClassVar = {"traj": "messages", "conversation": "messages"}


def convert_chat(path: Path, failure: re.Pattern[str]) -> Converted:
    """Make one case of each transcript. A tool call failed if `failure` is found in its result."""
    examples = []
    ids = SeenIds(path)
    new_ids = CaseIds()
    maker = CaseBuilder(failure)
    left_out = LeftOut("transcript")
    for number, (line, raw) in enumerate(json_records(path), 1):
        record = parse_object(raw, path, line)
        transcript = fit(record, _Transcript, raw, path, line)
        try:
            messages = read_messages(transcript.messages)
            if transcript.system and not any(message.role == "system" for message in messages):
                messages = (
                    read_messages([{"role": "system", "content": transcript.system}]) + messages
                )
                record.pop("system", None)
        except MessageError as error:
            raise InputError(str(error), path, line) from None
        case_id = transcript.id or f"chat-{number}"
        if (case := maker.case(case_id, messages)) is None:
            left_out.add("with no reply", case_id)
            continue
        # A split that was drawn with a seed goes by the transcript's number.
        source = case.id
        if not transcript.id:
            case.id = new_ids.new(case.input_digest())
        ids.claim(f"the id {case.id!r}", line)
        case.metadata = _metadata(record)
        task = transcript.task if isinstance(transcript.task, str) else "chat"
        source = transcript.task_id or _task_id(case.metadata) or source
        examples.append(Example(case=case, source=source, task=task))
    if not examples:
        raise InputError("the file holds no transcript in which the assistant replies.", path)
    rubrics = starter_rubrics([example.case for example in examples])
    notes = left_out.notes() + maker.notes()
    return Converted(examples=examples, rubrics={"rubrics": rubrics}, notes=notes)


def _metadata(record: dict[str, Any]) -> dict[str, Any]:
    """Return the record's `metadata`, with its other plain fields."""
    given = record.get("metadata")
    plain = {k: v for k, v in record.items() if k != "id" and isinstance(v, str | int | float)}
    return plain | (given if isinstance(given, dict) else {})


def _task_id(metadata: dict[str, Any]) -> str | None:
    given = metadata.get("task_id")
    return None if given is None else str(given)
