"""The old cassettes of a suite that is being adopted, each answering by its own library's rules.

The suite's plugin finds and loads them, with its own paths, serializer and matchers. It is only
kept from hooking the HTTP clients and from writing, so it can neither go live nor change a file.
"""

import json
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple, Protocol

import pytest

from jevsim.core.wire.messages import HttpRequest
from jevsim.record.cassette.vcr_file import Interaction
from jevsim.record.pytest.vcr.view import as_bytes, flat_headers, full_url

__tracebackhide__ = True

# Called with the options of each cassette of vcrpy that is opened.
OnOpen = Callable[[dict[str, Any]], None]


class Played(NamedTuple):
    """An old cassette's answer, with the request that it was given to and its place in the file."""

    interaction: Interaction
    place: int


class Player(Protocol):
    """An old cassette that is open."""

    path: str

    def play(self, sent: HttpRequest) -> Played | None: ...

    def interactions(self) -> list[Interaction]: ...


class VcrpyPlayer:
    """A cassette of vcrpy, which pytest-recording and pytest-vcr both use."""

    def __init__(self, cassette: Any) -> None:
        self._cassette = cassette
        self.path = str(cassette._path)
        _protect(cassette)
        # vcrpy sees a method before aiohttp has put it in capitals, and we see it after.
        for request in cassette.requests:
            request.method = request.method.upper()

    def play(self, sent: HttpRequest) -> Played | None:
        cassette = self._cassette
        request_type = import_module("vcr.request").Request
        # vcrpy spells no body in two ways, depending on the client, and tells them apart.
        bodies = [sent.body] if sent.body else [None, b""]
        requests = (request_type(sent.method, full_url(sent), one, sent.headers) for one in bodies)
        request = next(filter(cassette.can_play_response_for, requests), None)
        if request is None:
            return None
        response = cassette.play_response(request)
        place = next(n for n, (_, stored) in enumerate(cassette.data) if stored is response)
        return Played(self._interaction(*cassette.data[place]), place)

    def interactions(self) -> list[Interaction]:
        return [self._interaction(*pair) for pair in self._cassette.data]

    def _interaction(self, request: Any, response: Any) -> Interaction:
        body = request.body
        if hasattr(body, "read"):
            body = body.read()
        elif isinstance(body, Iterator):
            body = b"".join(map(as_bytes, body))
        elif isinstance(body, dict):
            body = json.dumps(body, default=str)
        # The second of each is what vcrpy once wrote for httpx.
        status = response["status"]["code"] if "status" in response else response["status_code"]
        content = response["body"]["string"] if "body" in response else response["content"]
        return Interaction(
            request.method,
            request.uri,
            flat_headers(request.headers),
            as_bytes(body),
            status,
            flat_headers(response["headers"]),
            as_bytes(content),
        )


class CassetterPlayer:
    """A cassette of cassetter."""

    def __init__(self, cassette: Any) -> None:
        self._cassette = cassette
        self.path = str(cassette.path)
        cassette.save = lambda: None

    def play(self, sent: HttpRequest) -> Played | None:
        cassette = self._cassette
        module = import_module("cassetter.cassette")
        headers = {name: [value] for name, value in sent.headers.items()}
        request = module.RawRequest(sent.method, full_url(sent), headers, sent.body or None)
        before = cassette.play_counts
        try:
            if hook := cassette.before_record_request:
                request = hook(request)
            cassette.play(request.method, request.uri, request.headers, request.body)
        except (module.NoMatchError, module.SkipRecording):
            return None
        (place,) = cassette.play_counts - before
        return Played(self._interaction(cassette.interactions[place]), place)

    def interactions(self) -> list[Interaction]:
        return list(map(self._interaction, self._cassette.interactions))

    def _interaction(self, stored: Any) -> Interaction:
        request, response = stored.request, stored.response
        headers = flat_headers(response.headers)
        # cassetter stores every body decoded.
        headers.pop("content-encoding", None)
        return Interaction(
            request.method,
            request.uri,
            flat_headers(request.headers),
            _content(request.body),
            response.status,
            headers,
            _content(response.body),
        )


def _content(body: Any) -> bytes:
    return json.dumps(body.content).encode() if body.body_type == "json" else as_bytes(body.content)


def open_as_players(patch: pytest.MonkeyPatch, players: list[Player], on_open: OnOpen) -> None:
    """Have each cassette that is opened from now on join the `players`, and do nothing else."""
    if find_spec("vcr"):
        decorator = import_module("vcr.cassette").CassetteContextDecorator

        def without_hooks(context: Any, cassette: Any) -> Iterator[Any]:
            on_open(context._args_getter())
            players.append(player := VcrpyPlayer(cassette))
            yield cassette
            players.remove(player)

        patch.setattr(decorator, "_patch_generator", without_hooks)
    if "pytest_recording" in sys.modules:
        # In its mode "rewrite", it would delete the file before it loads it.
        recording = import_module("pytest_recording._vcr")
        merge = recording.merge_kwargs
        patch.setattr(recording, "merge_kwargs", lambda *a: merge(*a) | {"record_mode": "none"})
    if resolve := _loaded("cassetter.pytest_plugin.fixtures", "_resolve_cassette"):

        def without_interceptors(**options: Any) -> tuple[Any, list[Any]]:
            cassette, _ = resolve(**options | {"cli_record_mode": "none"})
            players.append(CassetterPlayer(cassette))
            return cassette, []

        patch.setattr("cassetter.pytest_plugin.fixtures._resolve_cassette", without_interceptors)


def open_as_view(patch: pytest.MonkeyPatch, view: object, on_open: OnOpen) -> None:
    """Have vcrpy's `use_cassette` give the `view` from now on, since the test's block answers."""
    if decorator := _loaded("vcr.cassette", "CassetteContextDecorator"):

        def enter(context: Any) -> object:
            on_open(context._args_getter())
            return view

        patch.setattr(decorator, "__enter__", enter)
        patch.setattr(decorator, "__exit__", lambda *_: None)


def open_protected(patch: pytest.MonkeyPatch) -> None:
    """Have each cassette that vcrpy opens from now on only replay, whatever its record mode."""
    if decorator := _loaded("vcr.cassette", "CassetteContextDecorator"):
        with_hooks = decorator._patch_generator

        def protected(context: Any, cassette: Any) -> Any:
            _protect(cassette)
            return with_hooks(context, cassette)

        patch.setattr(decorator, "_patch_generator", protected)


def _protect(cassette: Any) -> None:
    cassette.record_mode = type(cassette.record_mode)("none")
    cassette._save = lambda *_, **__: None


def _loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)
