"""Forks and pools that are started in a block."""

import multiprocessing
import os
import socket
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import jevsim
from tests.project import SUPPORT, case
from tests.record.clients import Site, lines_of
from tests.record.intercept.children.work import ask, ask_and_catch, chat, set_key

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="these need fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning"),
]
FORK = multiprocessing.get_context("fork") if hasattr(os, "fork") else None


def in_fork(function, *args):
    with ProcessPoolExecutor(1, FORK) as pool:
        return pool.submit(function, *args).result()


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_records_replays_and_is_steered(method, jev, tape):
    """One pool serves the three blocks, as a library's shared pool would."""
    states = [f"state {number}" for number in range(5)]
    with jevsim.use("record", cassette=tape):
        pool = ProcessPoolExecutor(1, multiprocessing.get_context(method))
        recorded = list(pool.map(ask, states))
    with pool:
        assert len(lines_of(tape)) == len(jev.requests) == 5
        with jevsim.use("replay", cassette=tape, allow_repeats=True) as controls:
            assert list(pool.map(ask, states)) == list(map(ask, states)) == recorded
        assert [sent.body["state"] for sent in controls.requests] == states * 2

        assert "has ended" in pool.submit(ask_and_catch, "between blocks").result()

        with jevsim.use("simulated", seed=7) as controls:
            assert pool.submit(ask, "new").result() == ask("new")
            controls.pin("polite", answer=0.123)
            controls.script("First.")
            controls.script("Second.")
            assert pool.submit(ask, "new").result() == 0.123
            assert [pool.submit(chat, "Hi").result(), chat("Hi")] == ["First.", "Second."]
    assert len(jev.requests) == 5


def test_a_fork_server_keeps_no_block(jev):
    context = multiprocessing.get_context("forkserver")
    with jevsim.use("simulated"), context.Pool(1) as pool:
        pool.apply(ask, ("inside", jev.url))
    assert jev.requests == []
    with context.Pool(1, set_key, (jev.key,)) as pool:
        pool.apply(ask, ("outside", jev.url))
    assert [body["state"] for body in jev.requests] == ["outside"]


def test_forks_from_a_busy_parent_get_the_right_answers(jev, tape):
    states = [f"state {number} " + "x" * 3000 for number in range(12)]
    with jevsim.use("record", cassette=tape):
        recorded = list(map(ask, states))
    stop = threading.Event()

    def keep_asking():
        # Without a pause, these would starve the threads that answer the children.
        while not stop.wait(0.001):
            assert ask(states[0]) == recorded[0]

    with jevsim.use("replay", cassette=tape, allow_repeats=True), ThreadPoolExecutor(2) as threads:
        busy = [threads.submit(keep_asking) for _ in range(2)]
        try:
            with FORK.Pool(3, maxtasksperchild=1) as pool:
                assert pool.map(ask, states, 2) == recorded
        finally:
            stop.set()
        for thread in busy:
            thread.result()
    assert len(jev.requests) == 12


def test_repeats_are_counted_across_processes(jev, tape):
    with jevsim.use("record", cassette=tape):
        recorded = [ask("same"), ask("same"), ask("same")]
    assert len(set(recorded)) == 3
    with jevsim.use("replay", cassette=tape):
        assert [in_fork(ask, "same"), ask("same"), in_fork(in_fork, ask, "same")] == recorded


def test_a_caught_miss_fails_the_block(jev, tape):
    with jevsim.use("record", cassette=tape):
        ask("the old words")
    with pytest.raises(jevsim.MissError, match="1 request not in"):  # noqa: SIM117
        with jevsim.use("replay", cassette=tape) as controls:
            caught = in_fork(ask_and_catch, "the new words")
    assert caught.startswith("MissError") and "new" in caught
    assert [sent.source for sent in controls.requests] == ["miss"]


def look_up_and_catch():
    with pytest.raises(jevsim.BlockedError):
        socket.getaddrinfo("elsewhere.invalid", 80)


def test_a_blocked_host_fails_the_block_from_a_fork():
    with pytest.raises(jevsim.BlockedError, match="elsewhere"), jevsim.use("simulated"):
        in_fork(look_up_and_catch)


def test_faults_are_counted_across_processes(jev):
    with jevsim.use("simulated", faults=jevsim.Faults(overloaded=1, only_first=1)):
        assert "529" in in_fork(ask_and_catch, "busy")
        assert isinstance(in_fork(ask, "busy"), float)


def measure(question):
    metric = jevsim.JevEval("Tone", ["actual_output"], [jevsim.Noul(question)])
    metric.measure(jevsim.LLMTestCase("Hi", "Hello."))
    return metric.score, metric.reason


def score(question):
    questions = [jevsim.Noul(question)]
    metric = jevsim.JevEval("Tone", ["actual_output"], questions, include_reason=False)
    return metric.measure(jevsim.LLMTestCase("Hi", "Hello."))


def test_metrics_follow_the_block(jev):
    with jevsim.use("simulated", seed=3) as controls:
        assert in_fork(measure, "Is it kind?") == measure("Is it kind?")
        controls.pin("Is it kind?", answer=0.25)
        controls.script("Too curt.")
        assert in_fork(measure, "Is it kind?") == (0.25, "Too curt.")
    assert jev.requests == []


def test_a_metric_records_and_replays_from_a_worker(jev, tape):
    with jevsim.use("record", cassette=tape):
        recorded = in_fork(score, "Is it kind?")
    with jevsim.use("replay", cassette=tape):
        assert in_fork(score, "Is it kind?") == score("Is it kind?") == recorded
    with pytest.raises(jevsim.MissError, match="rude"), jevsim.use("replay", cassette=tape):
        in_fork(score, "Is it rude?")
    assert len(jev.requests) == 1


def run_one_case():
    return jevsim.run([case(0)], [SUPPORT]).rows()


def test_a_run_follows_the_block_from_a_worker(jev, tape):
    with jevsim.use("simulated", seed=3):
        assert in_fork(run_one_case) == run_one_case()
    with jevsim.use("record", cassette=tape):
        [recorded] = in_fork(run_one_case)
    with jevsim.use("replay", cassette=tape):
        assert in_fork(run_one_case) == run_one_case() == [recorded]
    assert len(jev.requests) == 1


def own_block():
    with jevsim.use("simulated") as controls:
        controls.pin("polite", answer=0.9)
        with ThreadPoolExecutor(1) as threads:
            inner = threads.submit(ask, "state").result()
    return inner, ask("state")


def test_a_childs_own_block_wins_while_it_is_open(jev):
    with jevsim.use("simulated") as controls:
        controls.pin("polite", answer=0.1)
        assert in_fork(own_block) == (0.9, 0.1)


def test_a_fork_steers_and_reads_through_the_same_controls(jev):
    with jevsim.use("simulated") as controls:

        def steer():
            controls.pin("polite", answer=0.4)
            seen.put((ask_and_catch("state"), [sent.body["state"] for sent in controls.requests]))

        seen = FORK.SimpleQueue()
        process = FORK.Process(target=steer)
        process.start()
        process.join()
        assert not seen.empty()
        assert (seen.get(), ask("state")) == ((0.4, ["state"]), 0.4)
        seen.close()


def test_blocks_in_two_threads_keep_their_own_children(jev):
    both = threading.Barrier(2)

    def run(answer):
        with jevsim.use("simulated") as controls:
            controls.pin("polite", answer=answer)
            both.wait()
            got = in_fork(ask, "state")
            both.wait()
        return got

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(run, [0.2, 0.8])) == [0.2, 0.8]


def test_a_reply_that_comes_after_the_block_is_still_stored(tape, jev):
    arrived, ended = threading.Event(), threading.Event()

    def respond(_):
        arrived.set()
        ended.wait()

    jev.respond = respond
    with pytest.warns(UserWarning, match="had not stored"), jevsim.use("record", cassette=tape):
        pool = ProcessPoolExecutor(1, FORK)
        late = pool.submit(ask, "late")
        arrived.wait()
    ended.set()
    with pool:
        answer = late.result()
    with jevsim.use("replay", cassette=tape):
        assert ask("late") == answer


def first_event(url):
    import urllib3

    body = {"model": "any", "messages": [], "stream": True}
    global left_open
    left_open = urllib3.request(
        "POST", f"{url}/v1/chat/completions", json=body, preload_content=False
    )
    return left_open.read(6)


def test_a_stream_that_a_worker_leaves_open_is_recorded_whole(tape):
    events = [b'data: {"choices": []}\n\n', lambda: time.sleep(0.05), b"data: [DONE]\n\n"]
    with Site() as site, jevsim.use("record", cassette=tape):
        site.stream(*events)
        assert in_fork(first_event, site.url) == b"data: "
    assert len(lines_of(tape)) == 1 and "[DONE]" in tape.read_text()


def test_an_older_pool_fails_the_block_and_is_given_no_work(jev):
    with FORK.Pool(1) as pool:
        with (
            pytest.raises(jevsim.JevsimError, match="started outside"),
            jevsim.use("simulated"),
            pytest.raises(jevsim.JevsimError),
        ):
            pool.apply(ask, ("state",))
        pool.apply(os.getpid)
    assert jev.requests == []


def test_what_workers_used_survives_a_prune(pytester, jev, cli):
    pytester.makepyfile(
        test_app="""
        import multiprocessing, os, pytest
        from tests.record.intercept.children.work import ask

        @pytest.mark.jevsim(cassette="tape.jsonl")
        def test_pool():
            with multiprocessing.get_context("fork").Pool(2) as pool:
                pool.map(ask, "abcdef"[: int(os.environ.get("STATES", 6))])
        """
    )
    flags = ["-p", "no:deepeval", "-p", "no:asyncio", "-p", "no:cacheprovider"]
    os.chdir(pytester.path)
    pytester.runpytest_inprocess(*flags, "--jevsim-mode=record").assert_outcomes(passed=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STATES", "5")
        pytester.runpytest_inprocess(*flags, "--jevsim-used=used.json").assert_outcomes(passed=1)
    assert cli("cassette", "prune", "tape.jsonl", "--used", "used.json").code == 0
    kept = [line["request"]["body"]["state"] for line in lines_of(pytester.path / "tape.jsonl")]
    assert sorted(kept) == list("abcde")
