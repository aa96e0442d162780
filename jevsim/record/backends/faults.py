"""Telling a service's error about one request from one that every request will get."""

import re

from jevsim.core.secrets import Scrubber
from jevsim.core.wire.messages import Reply
from jevsim.record.cassette.errors import without_key_hints

_ABOUT_THE_TEXT = re.compile(
    rb"flagged|moderation|guardrail|content[ _](?:policy|filter|management)|invalid_prompt"
    rb"|context[ _](?:length|window|size)|too (?:long|large)|max_tokens_exceeded",
    re.IGNORECASE,
)
# OpenAI's empty account and Gemini's quota for the day have the status of a passing limit.
_SPENT_QUOTA = re.compile(rb'insufficient_quota|"quotaId":\s*"\w*PerDay')

_BILLING, _MODEL, _KEY = "the account's billing", "the model's name", "{key}"
# What to check, by the words of a 400 or a 403. The first that fits holds.
_CAUSES = (
    (_BILLING, r"credit balance|usage limits|billing|key limit|organization has been disabled"),
    (
        f"{_MODEL}, and that the account may use it",
        r"(?:unknown|invalid|not a valid|access to|no such) model|model (?:is )?not (?:found|exist)"
        r"|model \S+ does not exist",
    ),
    (_KEY, r"api[ _-]?key"),
    ("where the service may be used from", r"(?:location is|territory) not supported"),
)
_ACCESS = re.compile(
    r"\b(?:key|token|permissions?|authori[sz]|unauthori[sz]|authenticat|not allowed)", re.IGNORECASE
)


def is_about_the_text(reply: Reply) -> bool:
    """Whether an error says that the request's own text is flagged, or too long."""
    return reply.status == 413 or bool(_ABOUT_THE_TEXT.search(reply.content))


def is_quota_spent(reply: Reply) -> bool:
    """Whether a reply is a 429 that no wait will mend."""
    return reply.status == 429 and bool(_SPENT_QUOTA.search(reply.content))


def what_to_check(reply: Reply, request_body: bytes, key_name: str) -> str | None:
    """What the user should check, if every request will get this error. Otherwise None."""
    if reply.status == 401:
        return key_name
    if reply.status == 402:
        return _BILLING
    if is_quota_spent(reply):
        return f"{_BILLING} and quota"
    if reply.status == 404:
        return f"{_MODEL} and the service's address"
    if reply.status not in (400, 403) or is_about_the_text(reply):
        return None
    message = reply.describe_error()
    for remedy, words in _CAUSES:
        found = re.search(words, message, re.IGNORECASE)
        # An error may quote the request, whose words say nothing of the account.
        if found and found[0].encode() not in request_body:
            return remedy.format(key=key_name)
    # A firewall's page, which may be about one request's text, has words of every kind.
    is_json = reply.content.lstrip().startswith((b"{", b"["))
    if reply.status == 403 and is_json and _ACCESS.search(message):
        return f"what {key_name} is allowed to do"
    return None


def in_its_own_words(reply: Reply, secrets: tuple[str, ...]) -> str:
    """Give an error's status and message on one line, without any key or part of one."""
    scrubber = Scrubber(secrets)
    content = without_key_hints(reply.content, scrubber.secrets)
    message = Reply(reply.status, {}, content).describe_error()
    return " ".join(scrubber.without_pieces(message).split()).rstrip(".")
