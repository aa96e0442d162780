"""Traces as cases: which model call gave the reply, and what the other steps add to it."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.text import plural
from jevsim.core.wire.chat import LoggedMessage, MessageError, decoded
from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.evals.cases.cases import Document
from jevsim.evals.importers.examples import Converted, Example
from jevsim.evals.importers.left_out import SIMULATED, LeftOut, UnusableError
from jevsim.evals.importers.logs.conversations import CaseBuilder, opening
from jevsim.evals.importers.logs.trace_steps import (
    TraceStep,
    later_results,
    retrieved,
    unlisted_calls,
)
from jevsim.evals.importers.starter_rubrics import starter_rubrics

_NO_TEXT = "whose model calls hold no text"
_MAX_DEPTH = 200


def convert_traces(
    steps: Iterable[TraceStep],
    source: Path,
    failure: re.Pattern[str],
    *,
    every_reply: bool,
    no_text: str,
) -> Converted:
    """Make one case of each trace, or of each reply in it.

    `no_text` tells the user how to have messages logged, should the traces hold none.
    """
    traces: dict[str, dict[str, TraceStep]] = defaultdict(dict)
    for step in steps:
        traces[step.trace][step.id] = step
    maker = CaseBuilder(failure)
    left_out = LeftOut("trace")
    examples = []
    # Counts of traces, for the notes.
    with_other_replies = without_model_call = 0
    ordered = sorted(map(_Trace, traces.values()), key=lambda trace: trace.steps[0].start)
    simulated: set[str | None] = set()
    failed_calls: set[tuple[str, str]] = set()
    for trace in ordered:
        try:
            simulated |= trace.simulated_replies()
            judged, others = trace.replies()
            chosen = sorted([judged, *others], key=lambda s: s.start) if every_reply else [judged]
            conversations = [trace.conversation(step, simulated) for step in chosen]
        except UnusableError as cause:
            left_out.add(str(cause), trace.id)
            continue
        except MessageError as error:
            left_out.add(f"with a message that can't be read ({error})", trace.id)
            continue
        if others and not every_reply:
            with_other_replies += 1
        if judged.kind != "model":
            without_model_call += 1
        for step, messages in zip(chosen, conversations, strict=True):
            _carry_failures(messages, failed_calls)
            case = maker.case(f"{trace.id}-{step.id}" if every_reply else trace.id, messages)
            assert case
            case.context = [*trace.documents(step)] or None
            case.metadata = trace.metadata(step)
            if step.kind != "model" and not case.tool_events:
                # Unknown, which is not the same as none.
                case.tool_events = None
            group = case.metadata.get("session") or (trace.id if every_reply else opening(messages))
            examples.append(Example(case=case, source=str(group)))
    notes = left_out.notes()
    if _NO_TEXT in left_out:
        notes.append(no_text)
    if not examples:
        raise InputError(" ".join(["it holds no trace with a reply to judge.", *notes]), source)
    if without_model_call:
        notes.append(
            f"In {plural(without_model_call, 'trace')} no model call holds the reply, so the case "
            "has the trace's own input and output, and may lack the system prompt and tool calls."
        )
    if with_other_replies:
        notes.append(
            f"In {plural(with_other_replies, 'trace')} a model also replied outside the judged "
            "conversation. `metadata.step` names the call that was taken; --every-reply takes "
            "them all."
        )
    rubrics = starter_rubrics([example.case for example in examples])
    return Converted(examples=examples, rubrics={"rubrics": rubrics}, notes=notes + maker.notes())


def _carry_failures(messages: Sequence[LoggedMessage], known: set[tuple[str, str]]) -> None:
    """Mark the tool results that an earlier trace showed to have failed, and note new ones.

    A later turn's prompt repeats a result, but not that it failed.
    """
    for result in messages:
        if result.call_id and result.failed:
            known.add((result.call_id, result.text))
        elif result.call_id:
            result.failed = (result.call_id, result.text) in known


class _Trace:
    """The steps of one trace, in the order in which they started."""

    def __init__(self, by_id: dict[str, TraceStep]) -> None:
        self._by_id = by_id
        self.steps = sorted(by_id.values(), key=lambda step: step.start)
        self.id = self.steps[0].trace
        self._calls = [step for step in self.steps if step.kind == "model"]
        self._tools = [step for step in self.steps if step.kind == "tool" and self._is_own(step)]
        self._retrievers = [s for s in self.steps if s.kind == "retriever" and self._is_own(s)]

    def simulated_replies(self) -> set[str | None]:
        return {s.reply for s in self._calls if s.metadata.get("model") == SIMULATED_MODEL}

    def replies(self) -> tuple[TraceStep, list[TraceStep]]:
        """Return the step whose reply the user saw, and the calls that replied apart from it."""
        # A call inside a tool or a guardrail speaks to the program.
        calls = [
            call
            for call in self._calls
            if call.reply and all(s.kind in ("model", "other") for s in self._above(call))
        ]
        # Two tracers may each have a span for one call.
        outer = {step.id for call in calls for step in self._above(call)}
        calls = [call for call in calls if call.id not in outer]
        roots = (
            step
            for step in self.steps
            if step.kind == "other" and not any(s.output for s in self._above(step)) and step.reply
        )
        root = next(
            (step for step in roots if step.id in outer or not self._has_parent(step)), None
        )
        if not calls:
            if root is None:
                raise UnusableError(self._why_no_reply())
            return root, []
        shown = [call for call in calls if root and call.reply == root.reply]
        judged = (shown or calls)[-1]
        history = {message.text for message in judged.prompt if message.is_reply} | {judged.reply}
        finished = [call for call in calls if not call.answer[-1].calls]
        return judged, [call for call in finished if call.reply not in history]

    def conversation(self, step: TraceStep, simulated: set[str | None]) -> list[LoggedMessage]:
        """Return the messages up to a step's reply, with the tool calls around it."""
        if step.is_cut:
            raise UnusableError("whose messages were cut off by a size limit")
        answer = list(step.answer)
        if any(message.role == "user" for message in answer):
            # An agent's output may be its whole state.
            prompt = []
        else:
            prompt = self._whole_prompt(step)
            before = [tool for tool in self._tools if tool.start <= step.start]
            after = [tool for tool in self._tools if tool.start > step.start]
            if step.kind != "model":
                before = self._tools
                after = []
            prompt += unlisted_calls(before, prompt)
            answer += later_results(after, answer)
        if any(message.is_reply and message.text in simulated for message in prompt + answer):
            raise UnusableError(SIMULATED)
        return prompt + answer

    def documents(self, step: TraceStep) -> Iterator[Document]:
        for retriever in self._retrievers:
            if retriever.start <= step.start or step.kind != "model":
                yield from retrieved(decoded(retriever.output))

    def metadata(self, step: TraceStep) -> dict[str, Any]:
        shared = {
            key: other.metadata[key]
            for other in reversed(self.steps)
            for key in ("session", "user")
            if key in other.metadata
        }
        return self.steps[0].metadata | step.metadata | shared | {"step": step.name}

    def _whole_prompt(self, step: TraceStep) -> list[LoggedMessage]:
        """Return a call's prompt, completed from earlier calls where the API kept the history."""
        prompt = deque(step.prompt)
        for call in reversed(self._calls):
            if any(message.role == "user" for message in prompt):
                break
            if call.start < step.start and call.parent == step.parent:
                has_system = any(message.role == "system" for message in prompt)
                earlier = [s for s in call.prompt if not (has_system and s.role == "system")]
                prompt.extendleft(reversed(earlier + call.answer))
        return list(prompt)

    def _has_parent(self, step: TraceStep) -> bool:
        return step.parent in self._by_id

    def _above(self, step: TraceStep) -> Iterator[TraceStep]:
        """Yield a step's ancestors, the nearest first."""
        for _ in range(_MAX_DEPTH):
            if step.parent is None or step.parent == step.id or not self._has_parent(step):
                return
            step = self._by_id[step.parent]
            yield step

    def _is_own(self, step: TraceStep) -> bool:
        """Tell whether a step is the application's own.

        A guardrail's is not, nor is a second tracer's span for the same work.
        """
        return not any(
            above.kind == "aside"
            or (above.kind == step.kind and (above.name == step.name or step.kind == "retriever"))
            for above in self._above(step)
        )

    def _why_no_reply(self) -> str:
        if not self._calls:
            return "with no model call"
        if any(call.error is not None for call in self._calls):
            return "whose model call failed"
        return "with no reply in words" if any(c.answer for c in self._calls) else _NO_TEXT
