"""Reading dates and times of day.

A date is read as "2024-03-05", without its year as "--03-05", a month as "2024-03" and a time as
"17:30".
"""

import re

from jevsim.evals.rubrics.values.numerals import NormalForm, Reader, pattern

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
    # In lower case it is a verb, unless a number or an ordinal says otherwise.
    r"|(?-i:May|MAY)|may(?= \d)|(?<=\d[a-z][a-z] of )may|(?<=\d[a-z][a-z] )may)\b"
)
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_TH = r"(?:st|nd|rd|th)?"
_DAYS = rf"(?:(?P<first>{_DAY}){_TH}(?: ?- ?| to | and ))?(?P<day>{_DAY}){_TH}\b"
_YEAR = r"(?P<year>(?:1[5-9]|20)\d\d)(?!\d)"
_NO_TIME = r"(?!:\d|[.,]\d{3}\b| ?[ap]\.?m\b)"


def _date(year: str | None, month: int, day: int) -> tuple[str, ...]:
    valid = 1 <= month <= 12 and 1 <= day <= 31
    return (f"{year or '-'}-{month:02}-{day:02}",) if valid else ()


def _month(match: re.Match[str]) -> int:
    return _MONTHS.index(match["month"][:3].lower()) + 1


def _named_date(match: re.Match[str]) -> NormalForm:
    days = filter(None, (match["first"], match["day"]))
    return tuple(_date(match["year"], _month(match), int(day)) for day in days)


def _iso_date(match: re.Match[str]) -> NormalForm:
    readings = _date(match["year"], int(match["month"]), int(match["day"]))
    return (readings,) if readings else ()


def _numeric_date(match: re.Match[str]) -> NormalForm:
    """Read a date such as 3/5/2024 both ways, since either number may be the month."""
    one, other, year = int(match[1]), int(match[3]), match[4]
    if len(year) == 2 and match[2] != "/":
        return ()
    if len(year) == 2:
        year = f"20{year}"
    readings = tuple(dict.fromkeys(_date(year, one, other) + _date(year, other, one)))
    return (readings,) if readings else ()


def _month_of_year(match: re.Match[str]) -> NormalForm:
    return ((f"{match['year']}-{_month(match):02}",),)


_HALF = r"[ap]\.m\.|[ap]\.?m\b"
_CLOCK = (
    rf"(2[0-4]|[01]?\d)(?::([0-5]\d|0)(?::[0-5]\d(?:\.\d{{1,9}})?)?|\.([0-5]\d)(?= ?(?:{_HALF})))?"
)
_TIME = rf"{_CLOCK}(?!\d)(?: ?({_HALF}|o'clock))?"
# A timestamp's offset from UTC.
_OFFSET = r"(?:(?<=\d\d:\d\d:\d\d)[+-][01]\d:[0-5]\d(?!:))?"


def _clock(hour: str, minute: str | None, half: str | None, *, military: bool) -> tuple[str, ...]:
    """Return the times that a clock reading may mean: two if nothing says a.m. or p.m."""
    hours = [int(hour) % 24]
    if int(hour) <= 12 and half and half[0] in "apAP":
        hours = [int(hour) % 12 + (12 if half[0] in "pP" else 0)]
    elif not (military or _is_military(hour, minute)):
        hours = [int(hour) % 12, int(hour) % 12 + 12]
    return tuple(f"{h:02}:{int(minute or 0):02}" for h in hours)


def _is_military(hour: str, minute: str | None) -> bool:
    """Whether a time can only be on the 24-hour clock."""
    return int(hour) > 12 or hour.startswith("0") or minute == "0"


def _clock_groups(match: re.Match[str], first: int) -> tuple[str, str | None, str | None]:
    """Return the hour, minute and a.m. or p.m. of the `_TIME` whose groups start at `first`."""
    return match[first], match[first + 1] or match[first + 2], match[first + 3]


def _time(match: re.Match[str]) -> NormalForm:
    hour, minute, half = _clock_groups(match, 1)
    if minute is None and half is None:
        return ()
    return (_clock(hour, minute, half, military=match.string.endswith("T", 0, match.start())),)


def _time_range(match: re.Match[str]) -> NormalForm:
    ends = [_clock_groups(match, 1), _clock_groups(match, 5)]
    (hour, minute, half), (_, last_minute, last_half) = ends
    # A bare number starts a range only as in "5-9 pm".
    if not (last_minute or last_half) or not (minute or half or (last_half and int(hour) <= 12)):
        return ()
    military = any(_is_military(hour, minute) and not half for hour, minute, half in ends)
    first, last = (_clock(*end, military=military) for end in ends)
    if len(first) == 2 and last_half and len(last) == 1:
        first = (max((time for time in first if time < last[0]), default=first[1]),)
    return first, last


def _named_time(match: re.Match[str]) -> NormalForm:
    return (("00:00" if match[0].lower().endswith("midnight") else "12:00",),)


# In lower case, how a match can begin other than with a number.
FIRST_WORDS = (
    rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}(?=[.,]{{0,2}} (?:the |of )?\d)|noon|midday|midnight"
)

READERS = (
    Reader("date", pattern(rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!\d)"), _iso_date),
    Reader("date", pattern(r"(\d\d?)([-/.])(\d\d?)\2((?:19|20)\d\d|\d\d)\b"), _numeric_date),
    Reader(
        "date", pattern(rf"{_MONTH}\.? (?:the )?{_DAYS}{_NO_TIME}(?:,? ?{_YEAR})?"), _named_date
    ),
    Reader("date", pattern(rf"(?<!:){_DAYS}[ -](?:of )?{_MONTH}(?:,?[ -]{_YEAR})?"), _named_date),
    Reader("date", pattern(rf"{_MONTH}\.?,? (?:of )?{_YEAR}"), _month_of_year),
    Reader(
        "time",
        pattern(rf"(?<!\d:)(?<!T){_TIME}(?: ?- ?| to | and | until | till ){_TIME}"),
        _time_range,
    ),
    Reader("time", pattern(rf"(?<!\d:){_TIME}{_OFFSET}"), _time),
    Reader("time", pattern(r"(?:noon|midday|midnight)\b"), _named_time),
)
