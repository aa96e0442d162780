"""OTLP JSON, as OpenTelemetry's file exporters write it: spans, with their log records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.documents import TOO_DEEP, syntax_error
from jevsim.core.errors import InputError
from jevsim.core.wire.limits import MAX_NESTING, too_deep
from jevsim.evals.cases.records import json_documents

_NOT_OTLP = (
    "this is not OTLP JSON, which has `resourceSpans`. Export the spans with the Collector's file "
    "exporter, or an SDK's OTLP JSON file exporter."
)


@dataclass(kw_only=True)
class LoggedSpan:
    """A span, with its attributes as plain values."""

    trace: str
    id: str
    parent: str | None = None
    name: str = ""
    start: int = 0
    attributes: dict[str, Any] = field(default_factory=dict)
    dropped_attributes: bool = False
    error: str | None = None
    # Its own events and the log records that point to it, as names and bodies.
    events: list[tuple[str, Any]] = field(default_factory=list)


class _Wire(msgspec.Struct, rename="camel"):
    """The base of OTLP's messages, of which only the fields that we read are declared."""


class _AnyValue(_Wire):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: "_Values | None" = None
    kvlist_value: "_Pairs | None" = None

    def plain(self) -> Any:
        if self.array_value:
            return [value.plain() for value in self.array_value.values]
        if self.kvlist_value:
            return _plain(self.kvlist_value.values)
        scalars = self.string_value, self.bool_value, self.int_value, self.double_value
        return next((value for value in scalars if value is not None), None)


class _Attribute(_Wire):
    key: str
    value: _AnyValue | None = None


class _Values(_Wire):
    values: list[_AnyValue] = []


class _Pairs(_Wire):
    values: list[_Attribute] = []


class _Attributed(_Wire, kw_only=True):
    attributes: list[_Attribute] = []


class _SpanEvent(_Attributed):
    name: str = ""


class _SpanStatus(_Wire):
    code: int | str = 0
    message: str = ""


class _WireSpan(_Attributed):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str | None = None
    start_time_unix_nano: int = 0
    dropped_attributes_count: int = 0
    events: list[_SpanEvent] = []
    status: _SpanStatus | None = None


class _LogRecord(_Attributed):
    trace_id: str = ""
    span_id: str = ""
    event_name: str = ""
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    body: _AnyValue | None = None


class _Scoped(_Wire):
    spans: list[_WireSpan] = []
    log_records: list[_LogRecord] = []


class _OfResource(_Wire):
    resource: _Attributed | None = None
    scope_spans: list[_Scoped] = []
    scope_logs: list[_Scoped] = []


class _Export(_Wire):
    resource_spans: list[_OfResource] | None = None
    resource_logs: list[_OfResource] | None = None
    resource_metrics: msgspec.Raw = msgspec.Raw()


def read_spans(paths: Sequence[Path]) -> list[LoggedSpan]:
    """Read the spans of these files, each with its resource's attributes and its log records.

    A span that was exported twice counts once.
    """
    spans: dict[tuple[str, str], LoggedSpan] = {}
    records: dict[bytes, _LogRecord] = {}
    for group in chain.from_iterable(map(_resources, paths)):
        shared = _plain(group.resource.attributes) if group.resource else {}
        for scope in group.scope_spans + group.scope_logs:
            for span in scope.spans:
                spans[span.trace_id, span.span_id] = _span(span, shared)
            records |= {msgspec.json.encode(r): r for r in scope.log_records if r.span_id}
    for record in sorted(records.values(), key=_time):
        attributes = _plain(record.attributes)
        name = record.event_name or str(attributes.get("event.name", ""))
        if name.startswith("gen_ai."):
            lone = LoggedSpan(trace=record.trace_id, id=record.span_id, start=_time(record))
            logged = spans.setdefault((record.trace_id, record.span_id), lone)
            logged.attributes = attributes | logged.attributes
            logged.events.append((name, record.body and record.body.plain()))
    return list(spans.values())


def _resources(path: Path) -> Iterator[_OfResource]:
    decode = msgspec.json.Decoder(_Export, strict=False).decode
    for line, raw in json_documents(path):
        # OTLP spends four levels on each level of a value.
        if too_deep(raw, 4 * MAX_NESTING):
            raise InputError(TOO_DEEP, path, line)
        try:
            export = decode(raw)
        except msgspec.ValidationError as error:
            raise InputError(f"{error}: {_NOT_OTLP}", path, line) from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise syntax_error(error, raw, path, line) from None
        if export == _Export():
            raise InputError(_NOT_OTLP, path, line)
        yield from (export.resource_spans or []) + (export.resource_logs or [])


def _span(span: _WireSpan, shared: dict[str, Any]) -> LoggedSpan:
    attributes = shared | _plain(span.attributes)
    events = [(event.name, _plain(event.attributes)) for event in span.events]
    for name, given in events:
        if name.startswith("gen_ai."):
            attributes = given | attributes
    status = span.status or _SpanStatus()
    error = None
    if status.code in (2, "STATUS_CODE_ERROR") or "error.type" in attributes:
        error = status.message or str(attributes.get("error.type", ""))
    return LoggedSpan(
        trace=span.trace_id,
        id=span.span_id,
        parent=span.parent_span_id or None,
        name=span.name or "",
        start=span.start_time_unix_nano,
        attributes=attributes,
        dropped_attributes=span.dropped_attributes_count > 0,
        error=error,
        events=events,
    )


def _plain(attributes: list[_Attribute]) -> dict[str, Any]:
    return {item.key: item.value and item.value.plain() for item in attributes}


def _time(record: _LogRecord) -> int:
    return record.time_unix_nano or record.observed_time_unix_nano
