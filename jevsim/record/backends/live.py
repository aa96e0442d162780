"""The client for jevsim's own live requests, to any provider."""

import os
import random
import re
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from jevsim import __version__
from jevsim.core.errors import AccessError, JevsimError
from jevsim.core.wire.messages import Reply
from jevsim.record.backends.faults import in_its_own_words, is_quota_spent, what_to_check
from jevsim.record.backends.recorder import ms_since
from jevsim.record.backends.throttle import Throttle
from jevsim.record.providers.provider import Provider

if TYPE_CHECKING:
    import httpx2

_LONGEST_WAIT_S = 60.0
# Where Google's errors say how long to wait, in seconds that are rounded down.
_RETRY_DELAY = re.compile(rb'"retryDelay":\s*"(\d{1,9})(?:\.\d+)?s"')


class ServiceError(JevsimError):
    """One request got no reply."""


class LiveClient:
    """An HTTP client for one provider, with retries and a throttle.

    Nothing is imported, and no key is needed, until a request is sent. After `patience` requests in
    a row that could not connect, the others are not tried. Nor are they after an error that every
    request will get, unless the caller says that it `is_expected`.
    """

    def __init__(
        self,
        provider: Provider,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        timeout_s: float = 30.0,
        max_attempts: int = 3,
        patience: int = 20,
        is_expected: Callable[[Reply], bool] = lambda _: False,
    ) -> None:
        self.secrets = (api_key,) if api_key else ()
        self._provider = provider
        self._api_key = api_key
        self._key_name = "the api_key that was given" if api_key else provider.key_variable
        self._base_url = base_url
        self._timeout_s = timeout_s
        self._max_attempts = max_attempts
        self._patience = patience
        self._is_expected = is_expected
        self._key = ""
        self._throttle = Throttle()
        self._unreached = 0
        self._refusal: str | None = None
        self._client: httpx2.Client | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def post(self, endpoint: str, body: bytes, headers: dict[str, str] | None = None) -> Reply:
        """Send a request, and return the last reply after any retries.

        Raises `ServiceError` if no reply comes, and `AccessError` if no request can succeed.
        """
        import httpx2

        provider = self._provider
        with self._lock:
            if self._client is None:
                self._client = self._connect()
            client = self._client
        if self._refusal:
            raise AccessError(self._refusal)
        if self._unreached >= self._patience:
            raise ServiceError(
                f"not sent, as {provider.title} could not be reached. Check its address."
            )
        try:
            reply = self._retrying(client, self._address(endpoint), body, headers)
        except httpx2.TimeoutException:
            raise ServiceError(f"the request timed out after {self._timeout_s:g} s.") from None
        except httpx2.HTTPError as error:
            self._unreached += 1
            raise ServiceError(f"{provider.title} could not be reached: {error}") from None
        self._unreached = 0
        remedy = None if reply.ok else what_to_check(reply, body, self._key_name)
        if remedy and not self._is_expected(reply):
            words = in_its_own_words(reply, (self._key,))
            self._refusal = f"{provider.title} refused access ({words}). Check {remedy}."
            raise AccessError(self._refusal)
        return reply

    def _address(self, endpoint: str) -> "httpx2.URL":
        """Add an endpoint to the base URL, which may have a query or already end with it."""
        path, _, query = endpoint.removeprefix(self._provider.prefix).partition("?")
        base, _, base_query = self._url.raw_path.decode().partition("?")
        target = base.rstrip("/").removesuffix(path) + path
        if queries := "&".join(filter(None, (base_query, query))):
            target += f"?{queries}"
        return self._url.copy_with(raw_path=target.encode())

    def _retrying(
        self,
        client: "httpx2.Client",
        url: "httpx2.URL",
        body: bytes,
        own_headers: dict[str, str] | None,
    ) -> Reply:
        from httpx2 import TransportError

        attempt = 0
        # The attempts that don't count towards the limit.
        excused = 0
        while True:
            attempt += 1
            is_last = attempt - excused >= self._max_attempts
            reply = None
            with self._throttle.turn() as turn:
                start = time.perf_counter()
                try:
                    got = client.post(url, content=body, headers=own_headers)
                except TransportError:
                    if is_last:
                        raise
                else:
                    status = got.status_code
                    reply = Reply(status, dict(got.headers), got.content, ms_since(start), attempt)
                    if is_quota_spent(reply):
                        return reply
                    # A request that our own other requests kept out has not had its chance.
                    is_crowded_out = self._throttle.note(turn, limited=status == 429)
                    if is_crowded_out and self._max_attempts > 1:
                        excused += 1
                    elif is_last or not (status in (408, 429) or status >= 500):
                        return reply
                # It keeps its place while it waits, so that no other request takes it.
                time.sleep(_wait_s(reply, max(1, attempt - excused)))

    def check_key(self) -> None:
        """Raise `AccessError` if the key is missing or malformed. Nothing is sent."""
        self._key_and_url()

    def _key_and_url(self) -> tuple[str, str]:
        provider = self._provider
        key = (self._api_key or os.environ.get(provider.key_variable, "")).strip()
        url = self._base_url or os.environ.get(provider.url_variables[0], "").strip()
        if not (key or (url and provider.has_keyless_servers)):
            variables = provider.key_variable
            if provider.has_keyless_servers:
                variables += f", or {provider.url_variables[0]} for a local server"
            raise AccessError(
                f"calling {provider.title} needs a key. Set {variables}, or use the replay or "
                "simulated mode, which need none."
            )
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise AccessError(f"a key is printable ASCII with no spaces. Check {self._key_name}.")
        return key, url

    def _connect(self) -> "httpx2.Client":
        import httpx2

        provider = self._provider
        key, url = self._key_and_url()
        headers = {"content-type": "application/json", "user-agent": f"jevsim/{__version__}"}
        headers |= provider.own_headers(key or "none")
        self._key = key
        try:
            self._url = httpx2.URL(url or provider.public_url)
            # Azure takes a key in a header of its own, and an Entra token as a bearer's.
            if "api-version" in self._url.params and key and not key.startswith("eyJ"):
                headers["api-key"] = key
            client = httpx2.Client(
                headers=headers,
                timeout=self._timeout_s,
                follow_redirects=True,
                # The batch bounds the concurrency, so the pool need not.
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            )
        except httpx2.InvalidURL:
            raise AccessError(
                f"the address of {provider.title} is not a URL. Correct it."
            ) from None
        weakref.finalize(self, client.close)
        return client


def _wait_s(reply: Reply | None, attempt: int) -> float:
    """Return the seconds to wait: what the service asks for, or else a jittered backoff."""
    if reply:
        for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
            with suppress(KeyError, ValueError):
                if (asked := float(reply.headers[name]) / per_second) >= 0:
                    return min(asked, _LONGEST_WAIT_S)
        if delay := _RETRY_DELAY.search(reply.content):
            return min(int(delay[1]) + 1, _LONGEST_WAIT_S)
    return min(0.25 * 2.0**attempt, 5.0) * random.uniform(0.75, 1)
