"""Gathering the options that a suite gives to vcrpy or to cassetter, in vcrpy's terms."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import pytest

from jevsim.record.pytest.vcr.view import Headers, VcrRequest, flat_headers

Hook = Callable[[Any], Any]


def options_of(request: pytest.FixtureRequest, plugin: str | None) -> dict[str, Any]:
    """Gather a test's options from its recorder, `vcr_config` and its markers. The last wins."""
    if plugin == "pytest_vcr":
        # This plugin's suites set their recorder up by overriding a fixture.
        recorder = request.getfixturevalue("vcr")
    else:
        recorder = _stand_in_recorder()
        request.config.hook.pytest_recording_configure(config=request.config, vcr=recorder)
    configured = request.getfixturevalue("vcr_config")
    if is_dataclass(configured):
        configured = {one.name: getattr(configured, one.name) for one in fields(configured)}
    options: dict[str, Any] = vars(recorder) | dict(configured or {})
    for marker in reversed(list(request.node.iter_markers("vcr"))):
        options |= marker.kwargs
    if plugin == "cassetter.pytest_plugin":
        if hook := options.get("before_record_request"):
            options["before_record_request"] = _from_cassetter_request_hook(hook)
        if hook := options.get("before_record_response"):
            options["before_record_response"] = _from_cassetter_response_hook(hook)
    return options


def _stand_in_recorder() -> SimpleNamespace:
    """Make something that takes a hook's settings as `vcr.VCR` would, without importing it."""
    serializers: dict[str, object] = {}
    recorder: SimpleNamespace = SimpleNamespace(
        register_matcher=lambda *_, **__: None,
        register_serializer=lambda name, serializer: serializers.update({name: serializer}),
        register_persister=lambda persister: setattr(recorder, "persister", persister),
        serializer="yaml",
        serializers=serializers,
        match_on=(),
        filter_headers=(),
        filter_query_parameters=(),
        filter_post_data_parameters=(),
        ignore_hosts=(),
        before_record_request=None,
        before_record_response=None,
    )
    return recorder


def _from_cassetter_request_hook(hook: Hook) -> Hook:
    cassetter = import_module("cassetter.cassette")

    def adapted(request: VcrRequest) -> VcrRequest | None:
        headers = {name: [value] for name, value in request.headers.items()}
        try:
            new = hook(cassetter.RawRequest(request.method, request.uri, headers, request.body))
        except cassetter.SkipRecording:
            return None
        return VcrRequest(new.method, new.uri, new.body, Headers(flat_headers(new.headers)))

    return adapted


def _from_cassetter_response_hook(hook: Hook) -> Hook:
    cassetter = import_module("cassetter.cassette")

    def adapted(response: dict[str, Any]) -> dict[str, Any] | None:
        status, content = response["status"]["code"], response["body"]["string"]
        try:
            new = hook(cassetter.RawResponse(status, response["headers"], content))
        except cassetter.SkipRecording:
            return None
        return {
            "status": {"code": new.status},
            "headers": new.headers,
            "body": {"string": new.body},
        }

    return adapted
