"""Checking a cassette for damage and leaks. No finding repeats what it found."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from jevsim.core.errors import InputError
from jevsim.core.files import numbered_lines, reading
from jevsim.core.secrets import KEY_LIKE
from jevsim.record.cassette import lines
from jevsim.record.cassette.errors import keeping_place
from jevsim.record.cassette.exchange import Exchange, make_exchange
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.references import BrokenReferenceError
from jevsim.record.cassette.rewriting import keyed_request, scrubbed, superseded_lines
from jevsim.record.providers.jev.keys import SYSTEM_ONE

_WORD_END = re.compile(rb"(?<!\\)\w\Z")
_PRUNE = "`jevsim cassette prune`"


class Finding(NamedTuple):
    """One problem with one line of a cassette."""

    line: int
    message: str


class Verification(NamedTuple):
    """How many exchanges a cassette has, and what is wrong with them."""

    exchanges: int
    findings: list[Finding]


def verify(path: Path, redactor: Redactor) -> Verification:
    """Check every line of a cassette, and change nothing."""
    findings: list[Finding] = []
    invalid: list[int] = []
    count = 0

    def checked() -> Iterator[tuple[int, Exchange]]:
        nonlocal count
        for number, line, exchange in _readable(path, findings):
            count += 1
            remade = make_exchange(keyed_request(exchange), exchange.as_reply(), exchange.after)
            remade = keeping_place(exchange, remade)
            problems = [*_damage(exchange, remade), *_leaks(line, exchange, remade, redactor)]
            findings.extend(Finding(number, problem) for problem in problems)
            # An LLM's error may be what a test is about. Jev's invalid answer never is.
            from_jev = exchange.request.path.startswith(SYSTEM_ONE)
            if from_jev and exchange.failed and remade.failed and exchange.as_reply().ok:
                invalid.append(number)
            yield number, exchange

    superseded = superseded_lines(checked())
    message = "an answer is invalid or missing, and replays so. Record again to replace it."
    findings += [Finding(number, message) for number in invalid if number not in superseded]
    return Verification(count, sorted(findings))


def _readable(path: Path, findings: list[Finding]) -> Iterator[tuple[int, bytes, Exchange]]:
    """Yield the lines that can be read, and add a finding for each of the others."""
    with reading(path) as file:
        stream = file if file.seekable() else BytesIO(file.read())
        bodies = lines.index_bodies(lambda: stream, path)
        for number, line in numbered_lines(stream, path):
            if cause := lines.why_not_lines(line.removeprefix(BOM_UTF8), stream):
                findings.append(Finding(number, cause))
                return
            try:
                found = [exchange for _, _, exchange in lines.scan(BytesIO(line), path)]
            except InputError as error:
                findings.append(Finding(number, str(error).removeprefix(f"{path}, line 1: ")))
                continue
            if found:
                try:
                    yield number, line, bodies.whole(found[0])
                except BrokenReferenceError as error:
                    findings.append(Finding(number, str(error)))
            elif line.removeprefix(BOM_UTF8).strip():
                message = f"the line is torn, as by a killed recording. {_PRUNE} drops it."
                findings.append(Finding(number, message))


def _damage(exchange: Exchange, remade: Exchange) -> Iterator[str]:
    """Describe how a line differs from the one that its request and reply would make today."""
    if remade.key != exchange.key:
        yield (
            "the key is not that of the request, which was edited. Undo the edit, or let "
            f"{_PRUNE} give this answer to the edited request."
        )
    if remade.failed and not exchange.failed:
        yield f"an error or invalid answer is stored as a good one. Run {_PRUNE}, and record again."
    if exchange.failed and not remade.failed:
        yield f"a good answer is marked as failed. Run {_PRUNE}."


def _leaks(line: bytes, exchange: Exchange, remade: Exchange, redactor: Redactor) -> Iterator[str]:
    """Describe what a line holds that must stay out of cassettes."""
    clean = scrubbed(remade, redactor)
    if clean != remade:
        yield f"it holds a secret or a field to redact. Run {_PRUNE} with the same options."
    elif holds_key_like(line):
        yield (
            f"it holds what looks like a key. Put that in a variable, and run {_PRUNE} with "
            "--secret-variable."
        )
    if exchange.response.headers.keys() - remade.response.headers.keys():
        yield f"it holds a header that jevsim never stores, which may be a cookie. Run {_PRUNE}."


def holds_key_like(line: bytes) -> bool:
    """Tell whether a line holds anything in the usual form of an API key."""
    return any(not _inside_a_word(line, found.start()) for found in KEY_LIKE.finditer(line))


def _inside_a_word(line: bytes, start: int) -> bool:
    """Tell whether a match starts inside a word, like the "sk-" of "task-".

    The n of an escaped line break is no part of a word.
    """
    return bool(_WORD_END.search(line[max(0, start - 2) : start]))
