"""What can be named as volatile: the ready kinds, and the user's own patterns and fields."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest

VolatileSetting = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]

KINDS = ("uuid", "uuid_hex", "timestamp", "date", "tmp_path")
# A narrower kind: those timestamps and dates that are of the day on which the request is sent.
TODAY = "today"
PATTERN, FIELD = "re:", "field:"

_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
_HEX = "[0-9a-fA-F]"
_WEEKDAY = r"(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? )?"
_MONTH = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    "|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_ISO_DATE = r"20\d\d-[01]\d-[0-3]\d"
_WRITTEN_DATE = rf"(?:{_MONTH}  ?{_DAY},? |{_DAY} {_MONTH},? |\d\d?[/.]\d\d?[/.])20\d\d"
_DATE = rf"(?<!\d){_WEEKDAY}(?:{_ISO_DATE}|{_WRITTEN_DATE})"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[AP]M)?(?:Z| UTC| GMT| ?[+-]\d\d:?\d\d)?"
_CTIME = rf"{_WEEKDAY}{_MONTH}  ?\d\d? {_CLOCK} 20\d\d"
_TIME_FIELD = re.compile(
    r"(?i:time|stamp|date|elapsed|duration|latency|created|updated|expires|seconds)$"
    r"|(?:^|_)(?:at|ts|ms|now)$|[a-z](?:At|Ms)$"
)


class Span(NamedTuple):
    """Where a volatile value stands in a text, and the name of its placeholder.

    An id's placeholder is numbered, and a time's is not.
    """

    start: int
    end: int
    name: str
    is_id: bool


class Finder(NamedTuple):
    """Finds one kind of volatile value in texts.

    Every match holds the `hint`, and lies within `reach` characters of it. A hint starts with a
    literal, which `re` finds ten times as fast as it tries a whole pattern.
    """

    name: str
    is_id: bool
    pattern: re.Pattern[str]
    hint: re.Pattern[str] | None = None
    reach: int = 0
    # Which of the matches count, if not all do.
    counts: Callable[[str], bool] | None = None

    def spans(self, text: str) -> Iterator[Span]:
        """Yield the matches in a text, from left to right."""
        if self.hint is None:
            yield from self._own_spans(text)
            return
        done = 0
        while hint := self.hint.search(text, done):
            start = max(done - self.reach, hint.start() - self.reach, 0)
            stop = hint.end() + self.reach
            found = self.pattern.search(text, start, stop)
            while found and found.end() <= hint.start():
                found = self.pattern.search(text, found.end(), stop)
            done = hint.start() + 1
            if found and found.start() <= hint.start():
                done = found.end()
                if self.counts is None or self.counts(found[0]):
                    yield Span(found.start(), done, self.name, self.is_id)

    def _own_spans(self, text: str) -> Iterator[Span]:
        """Yield the matches of a user's pattern, or its groups named `id` and `time`."""
        groups = [name for name in ("id", "time") if name in self.pattern.groupindex]
        for found in self.pattern.finditer(text):
            for group in groups or (0,):
                start, end = found.span(group)
                if start < end:
                    is_id = group != "time" and not is_time(found[group])
                    yield Span(start, end, "id" if is_id else "time", is_id)


def is_time(text: str, field: str = "") -> bool:
    """Tell whether a value that the user named is a moment or a duration, and so is no id.

    A whole number may be either. Its size would tell by chance, so only its field's name does.
    """
    return bool(_TIME_FIELD.search(field) or _times().fullmatch(text))


@cache
def _times() -> re.Pattern[str]:
    return re.compile(rf"(?:{_DATE}[T ]?)?(?:{_CLOCK})?|{_CTIME}|-?\d+\.\d+")


@cache
def ready(kind: str) -> Finder:
    """Return the finder of one of the ready `KINDS`, or of `TODAY`."""
    if kind == TODAY:
        either = f"{ready('timestamp').pattern.pattern}|{ready('date').pattern.pattern}"
        return Finder(kind, False, re.compile(either), re.compile(r"20\d\d"), 48, _is_today)
    is_id, pattern, hint, reach = {
        "uuid": (True, rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", f"-{_HEX}{{4}}-", 24),
        # Our own digests of images and of redacted fields have this form too.
        "uuid_hex": (
            True,
            r"(?<![0-9a-f])(?<!redacted:)(?<!<image:)"
            r"[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}(?![0-9a-f])",
            "4[0-9a-f]{3}[89ab][0-9a-f]{15}",
            13,
        ),
        "timestamp": (False, rf"{_DATE}(?:T|,? | at ){_CLOCK}|{_CTIME}", r":\d\d", 48),
        "date": (False, rf"{_DATE}(?!\d)", r"20\d\d", 32),
        "tmp_path": (True, *_temporary_path(), 300),
    }[kind]
    return Finder(kind, is_id, re.compile(pattern), re.compile(hint), reach)


def _is_today(text: str) -> bool:
    """Tell whether a date or a timestamp is of today, here or in UTC."""
    date = re.sub(_CLOCK, "", text)
    numbers = [int(number) for number in re.findall(r"\d+", date)]
    if month := re.search(_MONTH, date):
        numbers.insert(0, _MONTHS.index(month[0][:3]) + 1)
    now = datetime.now(UTC)
    # A test that began before midnight may send its request after it.
    for moment in (now, now - timedelta(minutes=10)):
        for day in (moment, moment.astimezone()):
            spellings = [[day.year, day.month, day.day], [day.month, day.day, day.year]]
            if not month:
                spellings.append([day.day, day.month, day.year])
            if numbers in spellings:
                return True
    return False


def _temporary_path() -> tuple[str, str]:
    """Return the pattern and the hint of a temporary path.

    They cover every system, since a cassette is recorded on one and replayed on another.
    """
    slash = r"(?:/|\\+)"
    own = re.split(r"[/\\]", tempfile.gettempdir())
    roots = (
        slash.join(map(re.escape, own)),
        r"(?:/private)?(?:(?:/var)?/tmp|/var/folders/[\w+-]+/[\w+-]+/T)",
        slash.join(("[A-Z]:", "Users", r"[^/\\]+", "AppData", "Local", "Temp")),
    )
    of_pytest = rf"pytest-of-[^/\\]+{slash}pytest-\d+(?:{slash}popen-gw\d+)?(?:{slash}\w+\d)?"
    # With a prefix of its own, a random name can't be told from a chosen one.
    of_tempfile = r"tmp(?:[a-z0-9_]{8}|\.[A-Za-z0-9]{10})"
    pattern = rf"(?:{'|'.join(roots)}){slash}(?:{of_pytest}|{of_tempfile})"
    return pattern, rf"(?:tmp|Temp|/T|{re.escape(own[-1])})[/\\]"


def own_pattern(source: str) -> Finder:
    """Return the finder of a user's pattern."""
    return Finder("id", True, re.compile(source))


def field_in_text(name: str) -> Finder:
    """Return a finder of a field's values in JSON or a dict that is quoted inside a string.

    That is how a tool's result reaches a prompt.
    """
    value = r"""(?<=")[^"\\]+(?=")|(?<=')[^'\\]+(?=')|(?<!["'])-?\d[\d.]*"""
    group = "time" if _TIME_FIELD.search(name) else "id"
    return own_pattern(rf"""["']{re.escape(name)}["']: ?["']?(?P<{group}>{value})""")


def parse_volatile(given: Any) -> tuple[str, ...]:
    """Check a `volatile` setting, and return it as the strings that flags would give."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(dict.fromkeys(_entry(one) for one in several if one is not None))


def _entry(given: Any) -> str:
    if isinstance(given, re.Pattern) and isinstance(given.pattern, str):
        flags = "".join(letter for flag, letter in _FLAGS.items() if given.flags & flag)
        inline_flags = f"(?{flags})" if flags else ""
        given = PATTERN + inline_flags + given.pattern
    if not isinstance(given, str):
        raise InputError(
            f"volatile has {clip(repr(given))}. Give a list of kinds and patterns, such as "
            '["uuid", "timestamp", re.compile(r"ORD-\\d+")].'
        )
    if given in (PATTERN, FIELD):
        raise InputError(f"volatile has {given!r} with nothing after it. Complete it.")
    if given.startswith(PATTERN):
        try:
            re.compile(given.removeprefix(PATTERN))
        except (re.error, RecursionError, OverflowError) as error:
            raise InputError(f"volatile has {clip(given)!r}, a bad pattern: {error}.") from None
    elif not (given in KINDS or given == TODAY or given.startswith(FIELD)):
        raise InputError(
            f"volatile has no kind {clip(given)!r}. {suggest(given, KINDS)} "
            f"Your own are written {PATTERN}PATTERN and {FIELD}NAME."
        )
    return given
