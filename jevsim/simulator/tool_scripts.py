"""The results that a test has written for its recorded tools."""

import threading
from fnmatch import fnmatchcase
from urllib.parse import unquote, urlsplit

from jevsim.core.text import clip
from jevsim.core.wire.messages import Reply, Request


def tool_name(request: Request) -> str:
    """Name a call as a script does: by its function, or by its method, host and path."""
    url = urlsplit(request.endpoint)
    return f"{request.method} {url.hostname}{url.path}" if url.hostname else unquote(url.path)


class ToolScripts:
    """Scripted replies by the tool's name. Each name's are served in order, and then its last."""

    def __init__(self) -> None:
        self._replies: dict[str, list[Reply]] = {}
        self._served: dict[str, int] = {}
        self._lock = threading.Lock()

    def add(self, name: str, reply: Reply) -> None:
        with self._lock:
            self._replies.setdefault(name, []).append(reply)

    def next_for(self, request: Request) -> Reply | None:
        """Serve the next reply of the longest name that matches a call."""
        called = tool_name(request)
        with self._lock:
            matching = (name for name in self._replies if _matches(name, called))
            if (name := max(matching, key=len, default=None)) is None:
                return None
            served = self._served[name] = self._served.get(name, 0) + 1
            replies = self._replies[name]
            return replies[min(served, len(replies)) - 1]

    def complaints(self) -> list[str]:
        return [
            f"a scripted result of the tool {clip(name)!r} was never served."
            for name, replies in self._replies.items()
            if self._served.get(name, 0) < len(replies)
        ]


def _matches(name: str, called: str) -> bool:
    """A function's name may lack its module or class, and a request's may lack its host."""
    if " " in name:
        return fnmatchcase(called, name) or fnmatchcase(_without_host(called), name)
    return " " not in called and f".{called}".endswith(f".{name}")


def _without_host(called: str) -> str:
    method, _, address = called.partition(" ")
    return f"{method} /{address.partition('/')[2]}"
