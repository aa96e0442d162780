"""Agents that run at once, and reach one tool in another order than when they were recorded."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from typesafe_sdk import AsyncTypeSafeClient, TypeSafeClient

import jevsim

QUESTIONS = {"q": {"type": "noul", "instructions": "Urgent?"}}
NUMBERS = itertools.count()


@jevsim.recorded
def ticket():
    return next(NUMBERS)


def in_threads(order):
    def agent(name):
        with TypeSafeClient() as client:
            client.system_one(f"{name} 2b1f1a0e-52c7-4c39-9d0a-6f6f4cbb1f11", QUESTIONS)
            return ticket()

    with ThreadPoolExecutor(1) as pool:
        return dict(zip(order, pool.map(agent, order), strict=True))


def in_tasks(order):
    async def agent(name, ready, turns):
        async with AsyncTypeSafeClient() as client:
            await client.system_one(name, QUESTIONS)
        await ready.wait()
        await turns[name].wait()
        if later := order.partition(name)[2]:
            turns[later[0]].set()
        return name, ticket()

    async def all_of_them():
        ready, turns = asyncio.Barrier(len(order)), {name: asyncio.Event() for name in order}
        turns[order[0]].set()
        return dict(await asyncio.gather(*(agent(name, ready, turns) for name in "abc")))

    return asyncio.run(all_of_them())


@pytest.mark.parametrize("agents", [in_threads, in_tasks])
def test_each_gets_its_own_answer(jev, tape, agents):
    with jevsim.use("record", cassette=tape):
        recorded = agents("abc")
    for order in ("cba", "bca"):
        with jevsim.use("replay", cassette=tape):
            assert agents(order) == recorded


def test_that_outlasts_a_rekeying(cli, jev, tape):
    with jevsim.use("record", cassette=tape):
        recorded = in_threads("abc")
    assert cli("cassette", "rekey", tape, "--volatile", "uuid").code == 0
    with jevsim.use("replay", cassette=tape, volatile="uuid"):
        assert in_threads("cba") == recorded


@pytest.mark.parametrize("second", ["bb", "ba", "cab", "aab"])
def test_a_recording_that_was_topped_up_replays_as_it_ran(jev, tape, second):
    def calls(names):
        return [in_threads(name)[name] for name in names]

    with jevsim.use("record", cassette=tape):
        calls("a")
    with jevsim.use("record", cassette=tape):
        recorded = calls(second)
    with jevsim.use("replay", cassette=tape):
        assert calls(second) == recorded
