"""What a span's attributes mean, by the GenAI conventions, OpenInference's or Langfuse's."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jevsim.core.wire.chat import as_text, decoded
from jevsim.core.wire.limits import MAX_NESTING
from jevsim.evals.importers.examples import Converted
from jevsim.evals.importers.logs.files import log_files
from jevsim.evals.importers.logs.frameworks import follow_conventions
from jevsim.evals.importers.logs.otlp import LoggedSpan, read_spans
from jevsim.evals.importers.logs.trace_steps import STEP_KINDS, TraceStep
from jevsim.evals.importers.logs.traces import convert_traces

_NO_TEXT = (
    "Have the instrumentation capture messages. For OpenTelemetry's, set "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only, or name the file of log records "
    "as well."
)
_KIND = "openinference.span.kind", "langfuse.observation.type", "gen_ai.operation.name"
_INPUT = "gen_ai.tool.call.arguments", "langfuse.observation.input", "input.value"
_OUTPUT = "gen_ai.tool.call.result", "langfuse.observation.output", "output.value"
_METADATA = {
    "session": ("session.id", "gen_ai.conversation.id"),
    "user": ("user.id",),
    "service": ("service.name",),
    "environment": ("deployment.environment.name", "langfuse.environment"),
    "model": (
        "gen_ai.response.model",
        "llm.model_name",
        "langfuse.observation.model.name",
        "gen_ai.request.model",
    ),
}
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
# What OpenInference writes in place of text that it was told to hide.
_HIDDEN = "__REDACTED__"


def convert_spans(
    sources: Sequence[Path], failure: re.Pattern[str], *, every_reply: bool
) -> Converted:
    """Make cases of the traces in these files and folders of OTLP JSON."""
    steps = map(_step, read_spans(log_files(sources, ".json", ".jsonl")))
    return convert_traces(steps, sources[0], failure, every_reply=every_reply, no_text=_NO_TEXT)


def _step(span: LoggedSpan) -> TraceStep:
    """Read a span as a step of its trace, by whichever conventions it follows."""
    follow_conventions(span)
    hidden = {key for key, value in span.attributes.items() if value == _HIDDEN}
    attributes = {key: value for key, value in span.attributes.items() if key not in hidden}

    def first(*names: str) -> Any:
        return next((attributes[n] for n in names if attributes.get(n) not in (None, "")), None)

    prompt, choices = _from_events(span.events)
    if not span.dropped_attributes:
        # One attribute for each field soon passes the SDK's limit on their number.
        prompt = prompt or _nested(attributes, "llm.input_messages", "gen_ai.prompt")
        choices = choices or _nested(attributes, "llm.output_messages", "gen_ai.completion")
    kind = STEP_KINDS.get(as_text(first(*_KIND, "llm.request.type")).lower())
    if kind is None:
        kind = "model" if choices and not first(*_KIND) else "other"
    step = TraceStep(
        trace=span.trace,
        id=span.id,
        parent=span.parent,
        kind=kind,
        name=span.name,
        start=span.start,
        system=first("gen_ai.system_instructions"),
        input=first("gen_ai.input.messages") or prompt or first(*_INPUT),
        output=first("gen_ai.output.messages") or choices or first(*_OUTPUT),
        error=span.error,
        call_id=as_text(first("gen_ai.tool.call.id", "tool.id")) or None,
        metadata={key: value for key, names in _METADATA.items() if (value := first(*names))},
    )
    if first("langfuse.observation.level") == "ERROR":
        step.error = as_text(first("langfuse.observation.status_message"))
    if step.kind == "tool":
        step.name = as_text(first("gen_ai.tool.name", "tool.name")) or span.name
    elif step.kind == "retriever":
        listed = _nested(attributes, "retrieval.documents")
        step.output = listed or first("gen_ai.retrieval.documents") or step.output
    elif step.kind == "model":
        step.cut = span.dropped_attributes and not step.input
        if any(key.startswith(("llm.input_messages", "input.value")) for key in hidden):
            step.output = None
        elif isinstance(answers := decoded(first("gen_ai.output.messages")), list):
            # Each is another answer to the same prompt.
            step.output = answers[:1]
    return step


def _from_events(events: list[tuple[str, Any]]) -> tuple[list[Any], list[Any]]:
    """Return the prompt and the first choice from a span's events.

    The conventions up to 1.36 have an event for each message, and one for each choice.
    """
    prompt = []
    choices = []
    for name, given in events:
        body = decoded(given)
        if not isinstance(body, dict):
            continue
        if found := _MESSAGE_EVENT.fullmatch(name):
            prompt.append({"role": found[1], "tool_call_id": body.get("id")} | body)
        elif name == "gen_ai.choice":
            message = decoded(body.get("message"))
            if isinstance(message, dict) and message.keys() - {"role"}:
                choices.append({"role": "assistant"} | message)
    return prompt, choices[:1]


def _nested(attributes: dict[str, Any], *prefixes: str) -> list[Any]:
    """Rebuild the list that was flattened into keys such as `llm.input_messages.0.message.role`."""
    for prefix in prefixes:
        tree: dict[str, Any] = {}
        for key, value in attributes.items():
            if key.startswith(f"{prefix}."):
                *steps, last = key[len(prefix) + 1 :].split(".", MAX_NESTING // 2)
                node = tree
                for step in steps:
                    if not isinstance(node.get(step), dict):
                        node[step] = {}
                    node = node[step]
                node[last] = value
        if tree and isinstance(listed := _with_lists(tree), list):
            return listed
    return []


def _with_lists(node: Any) -> Any:
    """Turn each dict whose keys are all numbers into a list."""
    if not isinstance(node, dict):
        return node
    if all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}
