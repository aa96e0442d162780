"""Concurrent programs replay as they were recorded, and changed ones get a miss or an answer."""

import asyncio
import json
import multiprocessing
import shutil
import subprocess
import sys
import threading
import time
import uuid
from concurrent import futures
from contextlib import asynccontextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import aiohttp
import httpx
import httpx2
import pytest
import urllib3

import jevsim
from jevsim.record.backends.order import timeline
from scripts import concurrent_replay

CHAT = "/v1/chat/completions"
FROZEN = Path(__file__).parents[2] / "frozen" / "cassette-v3-timing.jsonl"
PLAIN = {"verify": False, "trust_env": False}
NUMBERS = count()


class Service(BaseHTTPRequestHandler):
    """Answers with a new number, after the delay and with the status that the headers ask for."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps({"choices": [{"message": {"content": next(NUMBERS)}}]}).encode()
        time.sleep(float(self.headers.get("x-delay", 0)))
        with suppress(OSError):
            self.send_response(int(self.headers.get("x-status", 200)))
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{CHAT}"
        server.shutdown()


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr(timeline, "GRACE_S", 0.05)


def sent(delay=0, prompt="a", status=200):
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
    return {"json": body, "headers": {"x-delay": str(delay), "x-status": str(status)}}


def said(body):
    return body["choices"][0]["message"]["content"]


def ask(url, delay=0, prompt="a"):
    with urllib3.PoolManager() as pool:
        return said(pool.request("POST", url, **sent(delay, prompt)).json())


@asynccontextmanager
async def asking(url, library="httpx2", **options):
    async def with_httpx(*args):
        response = await client.post(url, **sent(*args))
        return said(response.json()) if response.is_success else "failed"

    async def with_aiohttp(*args):
        async with client.post(url, **sent(*args)) as response:
            return said(await response.json())

    if library == "aiohttp":
        async with aiohttp.ClientSession() as client:
            yield with_aiohttp
    else:
        module = {"httpx": httpx, "httpx2": httpx2}[library]
        async with module.AsyncClient(**PLAIN, **options) as client:
            yield with_httpx


async def best_of_three(chat):
    answers = await asyncio.gather(chat(0.06), chat(0.03), chat(0))
    return answers, await chat(0, f"choose from {answers}")


async def as_they_come(chat):
    async def numbered(index):
        return index, await chat(0.06 - 0.03 * index)

    answers = [await first for first in asyncio.as_completed(map(numbered, range(3)))]
    return await chat(0, f"sum up {answers}")


async def race(chat):
    tasks = [asyncio.create_task(chat(5, "slow")), asyncio.create_task(chat(0, "quick"))]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    await asyncio.wait(tasks)
    return [task in done for task in tasks]


async def fall_back(chat, limit=0.03):
    try:
        return await asyncio.wait_for(chat(5, "slow"), limit)
    except TimeoutError:
        return "late", await chat(0, "instead")


async def one_fails(chat):
    return await asyncio.gather(chat(0.02), chat(0, "a", 400), chat(0.01))


def run(program, url, *args, library="httpx2", **options):
    async def main():
        async with asking(url, library, **options) as chat:
            return await program(chat, *args)

    return asyncio.run(main())


def recorded_and_replayed(tape, program, **settings):
    with jevsim.use("record", cassette=tape, **settings):
        recorded = program()
    with jevsim.use("replay", cassette=tape, **settings):
        assert program() == recorded
    return recorded


def lines(tape):
    return [json.loads(line) for line in tape.read_text().splitlines()]


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_replays_as_it_ran(tmp_path, seed):
    with concurrent_replay.serving() as url:
        runner = concurrent_replay.Runner(url)
        with runner.client:
            assert concurrent_replay.differing(runner, seed, 2, tmp_path) == 0


@pytest.mark.parametrize("seed", range(4))
def test_another_program_ends_with_a_miss_or_with_recorded_answers(tape, short_grace, seed):
    program = concurrent_replay.program
    with concurrent_replay.serving() as url:
        runner = concurrent_replay.Runner(url)
        with runner.client:
            concurrent_replay.run(runner, program(seed), "record", tape)
            recorded = set(runner.log)
            outcome = concurrent_replay.run(runner, program(seed + 1), "replay", tape)
    assert isinstance(outcome, jevsim.MissError | tuple)
    assert set(runner.log) <= recorded | {line for line in runner.log if "data:" in line}


@pytest.mark.parametrize("library", ["httpx", "httpx2", "aiohttp"])
@pytest.mark.parametrize("program", [best_of_three, as_they_come, race, fall_back])
def test_tasks(url, tape, program, library):
    recorded_and_replayed(tape, lambda: run(program, url, library=library))


def test_a_failure_stays_with_its_caller_until_it_is_recorded_again(url, tape, cli):
    assert recorded_and_replayed(tape, lambda: run(one_fails, url))[1] == "failed"
    assert cli("cassette", "prune", tape).code == 0
    assert len(lines(tape)) == 3

    async def none_fails(chat):
        return await asyncio.gather(chat(0.02), chat(), chat(0.01))

    assert "failed" not in recorded_and_replayed(tape, lambda: run(none_fails, url))


def in_a_pool(url, make=futures.ThreadPoolExecutor, work=ask):
    with make(3) as pool:
        jobs = [pool.submit(work, url, delay) for delay in (0.08, 0.04, 0)]
        order = [jobs.index(job) for job in futures.as_completed(jobs)]
    return order, [job.result() for job in jobs]


def test_threads(url, tape):
    recorded_and_replayed(tape, lambda: in_a_pool(url))


def forking_pool(workers):
    return futures.ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_child_processes_and_their_threads(url, tape):
    def program():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            mapped = pool.starmap(ask, [(url, 0.05), (url, 0)])
            in_threads = pool.apply(in_a_pool, (url,))
        return mapped, in_threads, in_a_pool(url, forking_pool)

    recorded_and_replayed(tape, program)


def test_a_transport_keeps_the_order(url, tape):
    def program(mode):
        with httpx2.Client(transport=jevsim.Transport(mode, cassette=tape), **PLAIN) as client:
            return in_a_pool(url, work=lambda _, s: said(client.post(url, **sent(s)).json()))

    assert program("record") == program("replay")


TRANSPORT_PROGRAM = """
import threading, httpx2, jevsim
start = threading.Thread.start
with httpx2.Client(transport=jevsim.Transport("record", cassette="tape.jsonl")):
    assert threading.Thread.start is not start
assert threading.Thread.start is start
"""


def test_a_transport_leaves_no_hook(tmp_path):
    # In this process, the threads and transports of other tests may still need the hooks.
    subprocess.run([sys.executable, "-c", TRANSPORT_PROGRAM], cwd=tmp_path, check=True)


def test_equal_tool_calls_with_volatile_ids(tape):
    @jevsim.recorded(version=1, ignore="delay")
    async def fetch(request_id, delay):
        await asyncio.sleep(delay)
        return next(NUMBERS)

    async def program():
        return await asyncio.gather(*(fetch(str(uuid.uuid4()), s) for s in (0.02, 0.01, 0)))

    recorded_and_replayed(tape, lambda: asyncio.run(program()), volatile="uuid")


def test_a_sequential_program_keeps_its_lines(url, tape):
    async def twice(chat):
        return await chat(), await chat()

    recorded_and_replayed(tape, lambda: (ask(url), run(twice, url), run(twice, url)))
    assert {(line["v"], "timing" in line) for line in lines(tape)} == {(1, False)}


def test_a_repeat_that_was_not_recorded_is_a_miss(url, tape):
    first = recorded_and_replayed(tape, lambda: ask(url))
    with (
        pytest.raises(jevsim.MissError, match=r"recorded 1 time.*allow_repeats"),
        jevsim.use("replay", cassette=tape),
    ):
        [ask(url) for _ in range(3)]
    with jevsim.use("replay", cassette=tape, allow_repeats=True):
        assert [ask(url) for _ in range(3)] == [first] * 3
    again = recorded_and_replayed(tape, lambda: [ask(url), ask(url)], allow_repeats=True)
    assert again[0] == first != again[1]


def test_renamed_callers_keep_their_answers(url, tape):
    async def renamed(chat):
        async def draft():
            return await asyncio.wait_for(chat(), 60)

        answers = await asyncio.gather(draft(), draft(), draft())
        return answers, await chat(0, f"choose from {answers}")

    with jevsim.use("record", cassette=tape):
        recorded = run(best_of_three, url), in_a_pool(url)
    with jevsim.use("replay", cassette=tape):
        assert (run(renamed, url), in_a_pool(url, work=lambda *a: ask(*a))) == recorded


def test_a_thread_that_could_be_any_of_the_recorded_ones_is_a_miss(url, tape):
    with jevsim.use("record", cassette=tape):
        in_a_pool(url)
    with (
        pytest.raises(jevsim.MissError, match="which answer is its own"),
        jevsim.use("replay", cassette=tape),
        futures.ThreadPoolExecutor() as pool,
    ):
        pool.submit(in_a_pool, url).result()


def test_a_call_that_is_gone_is_not_waited_for_long(url, tape, short_grace):
    async def slowest_alone(chat):
        return await chat(0.06)

    with jevsim.use("record", cassette=tape):
        answers, _ = run(best_of_three, url)
    with jevsim.use("replay", cassette=tape):
        assert run(slowest_alone, url) == answers[0]


@pytest.mark.parametrize("limit", [None, 600])
def test_a_call_that_is_no_longer_given_up_is_a_miss(url, tape, short_grace, limit):
    with jevsim.use("record", cassette=tape):
        run(fall_back, url)
    with pytest.raises(jevsim.MissError, match="gave up"), jevsim.use("replay", cassette=tape):
        run(fall_back, url, limit)


def test_a_recording_that_is_added_to_replays_as_it_last_ran(url, tape):
    async def drafts(chat, *prompts):
        async def draft(index, prompt):
            return index, await chat(0.04 - 0.01 * index, prompt)

        jobs = [draft(*pair) for pair in enumerate(prompts)]
        return await chat(0, str([await first for first in asyncio.as_completed(jobs)]))

    for prompts in ("aaa", "aaaa", "abaa", "baaac"):
        recorded_and_replayed(tape, lambda prompts=prompts: run(drafts, url, *prompts))


def every_kind(url):
    return [run(program, url) for program in (best_of_three, race, fall_back)], in_a_pool(url)


@pytest.mark.parametrize("command", [None, "prune", "rekey", "merge"])
def test_the_frozen_sample_replays_even_after_a_rewrite(url, tape, cli, command):
    if command == "merge":
        assert cli("cassette", "merge", FROZEN, FROZEN, "--out", tape).code == 0
    else:
        shutil.copy(FROZEN, tape)
    if command == "prune":
        assert cli("cassette", "prune", tape).code == 0
    if command == "rekey":
        assert cli("cassette", "rekey", tape, "--volatile", "uuid").code == 0
    assert tape.read_bytes() == FROZEN.read_bytes()
    with jevsim.use("replay", cassette=tape):
        assert every_kind(url) == (
            [([0, 2, 1], 3), [False, True], ("late", 7)],
            ([2, 1, 0], [8, 10, 9]),
        )


def test_equal_metrics_in_threads_keep_their_scores(jev, tape):
    def measure(_, delay):
        # The last to be started is the first to ask, but only while recording.
        time.sleep(delay if next(arrivals) < 3 else 0)
        metric = jevsim.JevEval(
            "Tone", ["actual_output"], [jevsim.Noul("Is it kind?")], include_reason=False
        )
        return metric.measure(jevsim.LLMTestCase("Hi", "Hello."))

    arrivals = count()
    _, scores = recorded_and_replayed(tape, lambda: in_a_pool(None, work=measure))
    assert len(set(scores)) == 3


async def against_a_sleep(chat):
    call, clock = asyncio.create_task(chat(0.15)), asyncio.create_task(asyncio.sleep(0.05))
    done, _ = await asyncio.wait([call, clock], return_when=asyncio.FIRST_COMPLETED)
    return call in done, await call


async def with_a_limit(chat):
    call = asyncio.create_task(chat(0.15))
    done, _ = await asyncio.wait([call], timeout=0.05)
    return call in done, await call


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
@pytest.mark.parametrize("program", [against_a_sleep, with_a_limit])
def test_a_call_that_lost_to_the_clock_loses_again(url, tape, program, loop):
    async def main():
        async with asking(url) as chat:
            return await program(chat)

    run_loop = pytest.importorskip(loop).run
    recorded_and_replayed(tape, lambda: run_loop(main()))


def test_a_sleep_that_is_longer_today_is_not_waited_for(url, tape):
    async def watched(chat, seconds):
        clock = asyncio.create_task(asyncio.sleep(seconds))
        try:
            return await chat(0.05)
        finally:
            clock.cancel()

    with jevsim.use("record", cassette=tape):
        recorded = run(watched, url, 0.02)
    with jevsim.use("replay", cassette=tape):
        assert run(watched, url, 600) == recorded


def test_a_thread_that_was_not_joined_in_time_is_late_again(url, tape):
    def program():
        thread = threading.Thread(target=ask, args=(url, 0.15))
        thread.start()
        thread.join(0.05)
        is_late = thread.is_alive()
        thread.join()
        return is_late

    recorded_and_replayed(tape, program)


def test_a_replay_that_is_held_up_keeps_its_time_outs_in_step(url, tape, monkeypatch):
    async def held_up(chat, seconds):
        async def work():
            await chat(0, "first")
            time.sleep(seconds)
            await asyncio.sleep(0.02)
            return await chat(0, "second")

        return await asyncio.wait_for(asyncio.create_task(work()), 0.1 if seconds else 60)

    with jevsim.use("record", cassette=tape):
        recorded = run(held_up, url, 0)
    monkeypatch.setattr(timeline, "GRACE_S", 0.2)
    with jevsim.use("replay", cassette=tape):
        assert run(held_up, url, 0.3) == recorded
