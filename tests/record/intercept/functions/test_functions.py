"""`jevsim.recorded`: what it stores, what it replays and what it refuses."""

import asyncio
import enum
import json
import sys
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import httpx2
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typesafe_sdk import TypeSafeClient

import jevsim
from jevsim.record.intercept.functions import values
from tests.record.clients import lines_of, noul


class Size(enum.Enum):
    LARGE = "L"


class Point(NamedTuple):
    x: int
    y: int


@dataclass(frozen=True, slots=True)
class Parcel:
    size: Size
    at: Point


class Order(pydantic.BaseModel):
    parcels: list[Parcel]
    placed: datetime
    note: str = ""


class OutOfStockError(LookupError):
    def __init__(self, item, left):
        super().__init__(f"only {left} of {item}")
        self.left = left


def record(tape, **options):
    return jevsim.use("record", cassette=tape, **options)


def replay(tape, **options):
    return jevsim.use("replay", cassette=tape, **options)


@pytest.fixture
def calls():
    return []


@pytest.fixture
def stock(calls):
    @jevsim.recorded
    def stock(item, shop="main", **more):
        calls.append(item)
        return len(calls)

    return stock


def test_calls_replay_by_their_arguments_and_in_order(tape, stock, calls):
    with record(tape):
        assert [stock("tea"), stock("jam"), stock("tea")] == [1, 2, 3]
    with replay(tape):
        assert [stock(item="jam"), stock("tea", "main"), stock("tea")] == [2, 1, 3]
    assert len(calls) == 3
    with pytest.raises(jevsim.MissError, match="shop"), replay(tape), suppress(Exception):
        stock("tea", shop="other")


def test_where_tools_run_it_is_the_plain_function(stock):
    assert stock(object()) == 1
    for number, mode in enumerate(("live", "simulated"), 2):
        with jevsim.use(mode, run_tools=True):
            assert stock(object()) == number


def test_an_async_function_with_models_and_dataclasses(tape, calls):
    order = Order(parcels=[Parcel(Size.LARGE, Point(1, 2))], placed=datetime.now(UTC))

    @jevsim.recorded
    async def echo(value):
        calls.append(value)
        return value

    for block in (record, replay):
        with block(tape):
            got = asyncio.run(echo(order))
        assert got == order
        assert type(got.parcels[0].at) is Point
        assert got.model_fields_set == {"parcels", "placed"}
    assert len(calls) == 1


_SCALARS = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.text(), st.binary(), st.floats(allow_nan=False)),
    *(
        st.dates(),
        st.datetimes().map(lambda t: t.replace(fold=0)),
        st.timedeltas(),
        st.uuids(),
        st.sampled_from(["$set", "$class"]),
    ),
)


@given(
    st.recursive(
        _SCALARS,
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(_SCALARS, inner),
        max_leaves=6,
    )
)
def test_values_come_back_with_their_types(value):
    assert repr(values.decode(json.loads(json.dumps(values.encode(value))))) == repr(value)


@pytest.mark.parametrize(
    "error", [OutOfStockError("tea", 2), KeyError("tea"), FileNotFoundError(2, "Gone", "a.txt")]
)
def test_an_exception_replays(tape, error):
    @jevsim.recorded
    def fail():
        raise error

    with record(tape), pytest.raises(type(error)):
        fail()
    with replay(tape), pytest.raises(type(error)) as caught:
        fail()
    assert caught.value is not error
    assert (str(caught.value), vars(caught.value)) == (str(error), vars(error))


def test_an_edit_to_the_code_misses_but_a_comment_does_not(tape):
    @jevsim.recorded(name="double")
    def first(n):
        return n * 2

    @jevsim.recorded(name="double")
    def commented(n: int) -> int:
        """Twice as much."""
        return n * 2

    @jevsim.recorded(name="double")
    def edited(n):
        return n * 3

    with record(tape):
        first(4)
    with replay(tape):
        assert commented(4) == 8
    with pytest.raises(jevsim.MissError, match="code has changed"), replay(tape):
        edited(4)
    # Users' cassettes hold this digest, whichever Python made them.
    assert lines_of(tape)[0]["request"]["path"] == "python:double?source=ba9c5bf45124"


def test_what_cannot_be_recorded_fails_even_if_caught(tape, stock):
    with (
        pytest.raises(jevsim.InputError, match=r"ignore=\['item'"),
        record(tape),
        suppress(Exception),
    ):
        stock(object())
    opaque = jevsim.recorded(lambda: object(), name="opaque", version=1)
    with pytest.raises(jevsim.InputError, match="type object"), record(tape), suppress(Exception):
        opaque()


def test_a_method_is_known_by_the_settings_of_its_object(tape):
    class Index:
        def __init__(self, name, key):
            self.name, self.key = name, key

        @jevsim.recorded(ignore=["connection"])
        def find(self, query, connection):
            return f"{query} in {self.name}"

    with record(tape, secrets="k3y9a8b7c6d5e4f3g2"):
        for name in "ab":
            Index(name, "k3y9a8b7c6d5e4f3g2").find("x", object())
    with replay(tape):
        assert Index("b", None).find("x", None) == "x in b"
    assert "k3y" not in tape.read_text()


def test_functions_from_one_factory_need_their_own_names(tape):
    def make(table):
        @jevsim.recorded
        def count():
            return table

        return count

    with pytest.raises(jevsim.InputError, match="differ in 'table'"), record(tape):
        make("users")(), make("orders")()


def test_prose_under_a_secrets_name_is_still_compared(tape, stock):
    with record(tape):
        stock("a", secret="the butler did it", api_key="s3cr3t-k3y-0123456789")
    assert "s3cr3t" not in tape.read_text()
    with replay(tape):
        stock("a", secret="the butler did it", api_key=None)
    with pytest.raises(jevsim.MissError), replay(tape):
        stock("a", secret="the cook did it")


@pytest.mark.filterwarnings("error::UserWarning")
def test_what_it_does_inside_is_not_needed_again(tape, jev, web, remote):
    web.serve("/x", b"fetched")

    @jevsim.recorded
    def research():
        with TypeSafeClient() as client:
            return httpx2.get(remote("a") + "/x").text, noul(client, "Hello")

    with record(tape):
        recorded = research()
    with replay(tape) as controls:
        assert research() == recorded
    assert [sent.method for sent in controls.requests] == ["CALL"]
    assert len(lines_of(tape)) == 2


def test_volatile_arguments(tape):
    @jevsim.recorded
    def book(order, at):
        return {"order": order, "text": f"booked {order}", "seat": uuid.uuid4().hex}

    seats = set()
    for block in (record, replay):
        with block(tape, volatile=["uuid", "timestamp"]):
            booked = book(order := uuid.uuid4(), datetime.now(UTC))
        seats.add(booked.pop("seat"))
        assert booked == {"order": order, "text": f"booked {order}"}
    assert len(seats) == 1


def test_a_changed_argument_is_warned_of(tape):
    @jevsim.recorded
    def add(basket):
        basket.append("tea")

    with pytest.warns(UserWarning, match="changed its arguments"), record(tape):
        add([])


@pytest.mark.parametrize("name", ["tabnanny:NannyNag", "pathlib:Path"])
def test_a_cassette_neither_imports_nor_builds_other_classes(tape, stock, name):
    with record(tape):
        stock("tea")
    tape.write_text(tape.read_text().replace('"returned":1', f'"returned":{{"$class":"{name}"}}'))
    with pytest.raises(jevsim.InputError, match="can't be rebuilt"), replay(tape):
        stock("tea")
    assert "tabnanny" not in sys.modules
