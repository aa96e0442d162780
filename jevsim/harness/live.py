"""Calling Jev through its SDK."""

import os
import threading
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import msgspec

from jevsim.errors import AccessError, JevsimError
from jevsim.protocol.messages import Reply
from jevsim.simulator.script import Ask

if TYPE_CHECKING:
    import httpx2
    from typesafe_sdk import TypeSafeClient

past_the_seam: ContextVar[bool] = ContextVar("jevsim_past_the_seam", default=False)
"""True during a live call that the seam itself makes, which no door may catch a second time."""

# After this many requests in a row that could not connect, the others are not tried.
_MOST_CONNECTION_FAILURES = 20


class ServiceError(JevsimError):
    """One request got no reply."""


class JevService:
    """The SDK is imported, and the key is needed, only once a request has to go live."""

    def __init__(
        self,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        timeout_s: float = 30.0,
        max_attempts: int = 3,
    ) -> None:
        self.secrets = (api_key,) if api_key else ()
        self._api_key = api_key
        self._base_url = base_url
        self._timeout_s = timeout_s
        self._max_attempts = max_attempts
        self._client: TypeSafeClient | None = None
        self._lock = threading.Lock()
        self._last = threading.local()
        self._connection_failures = 0

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def send(self, ask: Ask) -> Reply:
        """The last reply after the SDK's retries, whatever its status."""
        from typesafe_sdk import (
            TypeSafeAPIConnectionError,
            TypeSafeAPIError,
            TypeSafeAPITimeoutError,
            TypeSafeError,
        )

        client = self._connect()
        if self._connection_failures >= _MOST_CONNECTION_FAILURES:
            raise ServiceError("not sent, as the service could not be reached. Check its address.")
        questions: Any = msgspec.to_builtins(ask.questionnaire.questions)
        try:
            client.system_one(msgspec.json.decode(ask.state), questions, model=ask.model)
        except TypeSafeAPIError:
            # The raw reply is kept all the same, and judged by our own validation.
            pass
        except TypeSafeError as error:
            if isinstance(error, TypeSafeAPIConnectionError):
                self._connection_failures += not isinstance(error, TypeSafeAPITimeoutError)
            raise ServiceError(str(error)) from None
        self._connection_failures = 0
        reply = _reply_of(self._last.response)
        if reply.status in (401, 402, 403):
            key = "the api_key that was given" if self._api_key else "TYPESAFE_API_KEY"
            remedy = "the account's billing" if reply.status == 402 else key
            raise AccessError(f"Jev refused access (HTTP {reply.status}). Check {remedy}.")
        return reply

    def _connect(self) -> "TypeSafeClient":
        with self._lock:
            self._client = self._client or self._new_client()
            return self._client

    def _new_client(self) -> "TypeSafeClient":
        import httpx2
        from typesafe_sdk import RetryPolicy, TypeSafeClient, TypeSafeError

        if not (self._api_key or os.environ.get("TYPESAFE_API_KEY", "").strip()):
            raise AccessError(
                "calling Jev needs a key. Set TYPESAFE_API_KEY, or use the replay or simulated "
                "mode, which need none."
            )
        http_client = httpx2.Client(
            timeout=self._timeout_s,
            # The seam bounds the concurrency, so the pool need not.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            event_hooks={"response": [lambda response: setattr(self._last, "response", response)]},
        )
        # The SDK's own budget of 30 s would leave no room to retry after one time-out.
        retry = RetryPolicy(
            max_retries=self._max_attempts - 1,
            timeout=max(30.0, (self._timeout_s + 5) * self._max_attempts),
        )
        try:
            return TypeSafeClient(
                api_key=self._api_key, base_url=self._base_url, retry=retry, http_client=http_client
            )
        except TypeSafeError as error:
            raise AccessError(f"{error} Check TYPESAFE_API_KEY.") from None


def _reply_of(response: "httpx2.Response") -> Reply:
    return Reply(
        response.status_code,
        dict(response.headers),
        response.content,
        latency_ms=round(response.elapsed.total_seconds() * 1000, 1),
        attempts=int(response.request.headers.get("x-typesafe-retry-count", 0)) + 1,
    )
