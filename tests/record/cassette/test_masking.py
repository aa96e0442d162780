"""What each volatile kind covers, and that masking loses nothing."""

import re
import uuid
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim import InputError
from jevsim.record.cassette.volatile import Volatile, unmasked
from jevsim.record.cassette.volatile_kinds import KINDS, parse_volatile, ready
from jevsim.record.providers.wire import json_request

A, B = "3f2b8c1e-9d4a-4e7b-8a6c-1b2d3e4f5a6b", "7c9e6679-7425-40de-944b-e07fc1f90ae7"


def chat(body):
    return json_request("POST", "/v1/chat/completions", body)


def masked(value, *setting):
    request = Volatile(parse_volatile(setting or KINDS)).mask(chat({"x": value}))
    return msgspec.json.decode(request.body)["x"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            f"{A}, {B.upper()} and run-{A}",
            "<jevsim:uuid:1>, <jevsim:uuid:2> and run-<jevsim:uuid:1>",
        ),
        (f"id_{uuid.UUID(A).hex}.", "id_<jevsim:uuid_hex:1>."),
        ("2026-03-04 05:06:07 to 2026-03-04T05:06:08Z", "<jevsim:timestamp> to <jevsim:timestamp>"),
        ("Today is Friday, March 6, 2026.", "Today is <jevsim:date>."),
        ("/tmp/tmpa1_b2c3d/notes.txt", "<jevsim:tmp_path:1>/notes.txt"),
        ("/tmp/pytest-of-ann/pytest-7/popen-gw1/test_a0/x", "<jevsim:tmp_path:1>/x"),
        ("/private/var/folders/zz/a_b/T/tmpa1_b2c3d.csv", "<jevsim:tmp_path:1>.csv"),
        (r"C:\Users\Ann\AppData\Local\Temp\tmpa1_b2c3d", "<jevsim:tmp_path:1>"),
        ({A: 1, B: 2}, {"<jevsim:uuid:1>": 1, "<jevsim:uuid:2>": 2}),
        ({"2026-01-01": 1, "2026-01-02": 2}, {"<jevsim:date:1>": 1, "<jevsim:date:2>": 2}),
    ],
)
def test_the_placeholders_that_users_keys_depend_on(value, expected):
    assert masked(value) == expected


@pytest.mark.parametrize(
    "value",
    [
        "/tmp/invoices and /tmp/quarterly_report.txt",
        "At 10:30, for $2026 or 20.26, in 2026, born 1984-05-06",
        "d41d8cd98f00b204e9800998ecf8427e",
        {"model": "gpt-4o-2024-08-06", "anthropic_version": "bedrock-2023-05-31"},
    ],
)
def test_what_the_ready_kinds_leave(value):
    assert masked(value) == value


ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=-5, minutes=-30))])
STAMPS = ("%a, %d %b %Y %H:%M:%S GMT", "%A, %B %d, %Y at %I:%M %p", "%d/%m/%Y %H:%M")


@given(st.datetimes(datetime(2000, 1, 1), datetime(2099, 1, 1)), ZONES)
def test_every_moment_is_masked_whole(moment, zone):
    moment = moment.replace(tzinfo=zone)
    for text in (str(moment), moment.isoformat(), moment.ctime(), *map(moment.strftime, STAMPS)):
        assert masked(f"It is {text}.", "timestamp") == "It is <jevsim:timestamp>."
    for form in ("%Y-%m-%d", "%d %B %Y", "%A, %b %d, %Y", "%m/%d/%Y", "%d.%m.%Y"):
        assert masked(f"It is {moment:{form}}.", "date") == "It is <jevsim:date>."


def test_own_patterns_and_fields():
    assert masked("ord-7, ORD-8, ord-7", re.compile(r"ord-\d", re.I)) == (
        "<jevsim:id:1>, <jevsim:id:2>, <jevsim:id:1>"
    )
    assert (
        masked("took 12 ms, 12 rows", r"re:took (?P<time>\d+)") == "took <jevsim:time> ms, 12 rows"
    )
    nested = {"meta": {"trace": "x1"}, "trace": "x2"}
    assert masked(nested, "field:meta.trace") == {"meta": {"trace": "<jevsim:id:1>"}, "trace": "x2"}
    assert masked('{"trace": "x1", "n": 1}', "field:trace") == '{"trace": "<jevsim:id:1>", "n": 1}'


@given(st.integers(0, 2**64), st.integers(0, 2**32) | st.floats(0, 9).map(lambda x: round(x, 2)))
def test_a_key_does_not_depend_on_what_a_number_happens_to_be(number, moment):
    value = {"job": number, "created_at": moment, "text": f"#{number}"}
    assert masked(value, "field:job", "field:created_at", r"re:#(?P<id>\d+)") == {
        "job": "<jevsim:number:1>",
        "created_at": "<jevsim:value>",
        "text": "#<jevsim:id:1>",
    }


PIECES = st.sampled_from(
    [
        A,
        B,
        uuid.UUID(B).hex,
        "2026-03-04",
        "2027-01-02 03:04:05",
        "/tmp/tmpa1_b2c3d",
        "ORD-1",
        "<jevsim:uuid:1>",
        "<jevsim:date>",
        "<jevsim:",
        " ",
        "-",
        ":00",
        "é\n",
        "2026",
        "May 5, ",
    ]
)
TEXTS = st.lists(PIECES, max_size=6).map("".join)
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(TEXTS | st.sampled_from(["trace", "model"]), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(VALUES)
def test_unmasking_gives_the_request_back(value):
    request = chat({"x": value})
    assert unmasked(Volatile([*KINDS, r"re:ORD-\d", "field:trace"]).mask(request)) == request


@given(st.lists(PIECES, max_size=12).map(" ".join))
def test_the_hints_find_what_the_patterns_do(text):
    for finder in map(ready, KINDS):
        found = [span[:2] for span in finder.spans(text)]
        assert found == [match.span() for match in finder.pattern.finditer(text)]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("uuids", "Did you mean 'uuid'"),
        (["request_id"], "field:NAME"),
        (["re:("], "a bad pattern"),
        (["field:"], "nothing after it"),
        (True, "Give a list"),
        ([re.compile(b"x")], "Give a list"),
    ],
)
def test_a_bad_setting_is_explained(setting, message):
    with pytest.raises(InputError, match=message):
        parse_volatile(setting)
