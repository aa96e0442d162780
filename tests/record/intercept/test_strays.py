"""Work that outlives its block is refused and reported, and a worker may serve a later block."""

import asyncio
import queue
import threading
import urllib.request
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

import jevsim
from jevsim.record.intercept import strays
from tests.record.clients import PLAIN, body_of


@pytest.fixture
def reported(monkeypatch):
    errors = []
    monkeypatch.setattr(strays, "reporters", [errors.append])
    return errors


@pytest.fixture
def ask(jev):
    return lambda: PLAIN["urllib"](f"{jev.url}/v1/systemone", body_of("A"))


class Worker(threading.Thread):
    """A thread that lasts, and runs whatever it is handed."""

    def __init__(self):
        super().__init__(daemon=True)
        self.jobs = queue.SimpleQueue()
        self.start()

    def run(self):
        for job, future in iter(self.jobs.get, None):
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)

    def do(self, job):
        self.jobs.put((job, future := Future()))
        return future.result()

    def stop(self):
        self.jobs.put(None)
        self.join()


@pytest.mark.parametrize("mode", ["record", "replay", "simulated"])
def test_a_thread_is_refused_between_blocks_and_serves_the_next(
    jev, site, tape, ask, reported, mode
):
    sent = []
    tool = jevsim.recorded(lambda: sent.append("mail"), name="send_mail", version=1)
    with jevsim.use(mode, cassette=tape):
        worker = Worker()
    for call in (ask, tool, lambda: ThreadPoolExecutor(1).submit(ask).result()):
        with pytest.raises(jevsim.JevsimError, match=f"started in .*{mode}.* outlived"):
            worker.do(call)
    assert worker.do(lambda: PLAIN["urllib"](site.url, {})) == {"from": "the site"}
    with jevsim.use("simulated") as controls:
        worker.do(ask)
    worker.stop()
    assert (len(controls.requests), len(reported), jev.requests, sent) == (1, 3, [], [])
    ask()
    assert len(jev.requests) == 1


@pytest.mark.parametrize("mode", ["record", "live"])
def test_an_offline_blocks_thread_never_goes_live_in_a_later_one(jev, tape, ask, reported, mode):
    with jevsim.use("simulated"):
        worker = Worker()
    with jevsim.use(mode, cassette=tape), pytest.raises(jevsim.JevsimError, match="outlived"):
        worker.do(ask)
    worker.stop()
    assert (len(reported), jev.requests) == (1, [])


def test_a_later_recording_refuses_a_left_job_and_warns_of_a_worker(jev, tape, ask, reported):
    later = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with jevsim.use("record", cassette=tape):
            left = pool.submit(lambda: later.wait() and ask())
            worker = Worker()
        with (
            pytest.warns(UserWarning, match="made a call during this recording"),
            jevsim.use("record", cassette=tape),
        ):
            later.set()
            assert isinstance(left.exception(), jevsim.JevsimError)
            worker.do(ask)
    worker.stop()
    assert len(reported) == len(jev.requests) == 1


def test_a_fixtures_worker_serves_a_recording_test(project, jev):
    project.write(
        """
import queue, threading

@pytest.fixture(scope="module")
def jobs():
    jobs = queue.Queue()
    def work():
        for state in iter(jobs.get, None):
            try:
                ask(state)
            finally:
                jobs.task_done()
    threading.Thread(target=work).start()
    yield jobs
    jobs.put(None)

@pytest.mark.jevsim
def test_hands_over(jobs):
    jobs.put("A")
    jobs.join()
"""
    )
    assert "made a call" not in project.run("--jevsim-mode=record", passed=1)
    assert len(jev.requests) == 1


def test_a_task_is_refused_and_the_code_after_the_block_is_not(jev, ask, capsys, monkeypatch):
    monkeypatch.setattr(strays, "reporters", [])

    async def main():
        async with jevsim.use("simulated"):
            task = asyncio.create_task(asyncio.to_thread(ask))
        [outcome] = await asyncio.gather(task, return_exceptions=True)
        assert isinstance(outcome, jevsim.JevsimError)
        assert jev.requests == []
        await asyncio.to_thread(ask)

    asyncio.run(main())
    assert len(jev.requests) == 1
    assert "POST /v1/systemone was not sent" in capsys.readouterr().err


def test_a_pools_job_belongs_to_whoever_submitted_it(jev, ask, reported):
    ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with jevsim.use("simulated"):
            late = pool.submit(lambda: ended.wait() and ask())
        ended.set()
        assert isinstance(late.exception(), jevsim.JevsimError)
        pool.submit(ask).result()
    assert len(jev.requests) == len(reported) == 1


def test_a_metric_is_refused_too(jev, reported):
    fields = [jevsim.SingleTurnParams.ACTUAL_OUTPUT]
    metric = jevsim.JevEval(name="x", evaluation_params=fields, questions=[jevsim.Noul("Polite?")])
    with jevsim.use("simulated"):
        worker = Worker()
    with pytest.raises(jevsim.JevsimError, match="outlived"):
        worker.do(lambda: metric.measure(jevsim.LLMTestCase(input="Hi", actual_output="Hello")))
    worker.stop()
    assert (len(reported), jev.requests) == (1, [])


def test_hooks_that_stayed_are_renewed_after_another_tool_has_undone_them(jev, ask):
    original = urllib.request.AbstractHTTPHandler.do_open
    original = getattr(original, "__wrapped__", original)
    with jevsim.use("simulated"):
        worker = Worker()
    urllib.request.AbstractHTTPHandler.do_open = original
    with jevsim.use("simulated"):
        ask()
    worker.stop()
    assert jev.requests == []


@pytest.mark.parametrize("setting", ["", "jevsim_offline = true"])
def test_the_last_tests_thread_fails_the_run(project, jev, setting):
    project.configure(setting)
    project.write(
        """
import contextlib, threading

def late():
    with contextlib.suppress(Exception):
        ask("A")

@pytest.mark.jevsim("simulated")
def test_leaves_a_thread():
    threading.Timer(0.1, late).start()
"""
    )
    printed = project.run(passed=1, errors=1)
    assert "started in test_it.py::test_leaves_a_thread outlived it" in printed
    assert jev.requests == []
