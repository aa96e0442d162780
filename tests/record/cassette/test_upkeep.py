"""Keeping a cassette in order: torn lines, what a run used, and many misses at the server."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import msgspec
import pytest

from jevsim.record.backends import misses
from jevsim.record.cassette import lines
from jevsim.record.cassette.store import Cassette
from tests.project import POLITE, case, run_args, write_project
from tests.record.cassette.test_cassette_commands import TAPE, exchange, held, request, write
from tests.serving import serving


def test_prune_repairs_a_torn_line_that_a_union_merge_left_in_the_middle(cli):
    write(Path("base"), exchange("a"))
    write(Path("theirs"), exchange("a"), exchange("d"))
    TAPE.write_bytes(write(TAPE, *map(exchange, "abc")).read_bytes()[:-40])
    subprocess.run(["git", "merge-file", "--union", TAPE, "base", "theirs"], check=True)
    refused = cli("cassette", "list", TAPE)
    assert refused.code == 3 and "line 3" in refused.text and "cassette prune" in refused.text
    assert "1 dropped as torn" in cli("cassette", "prune", TAPE).text
    assert [state for state, _ in held(TAPE)] == ["a", "b", "d"]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\0\0\n"])
def test_a_line_is_known_as_torn_wherever_it_stops(tmp_path, end):
    whole = msgspec.json.encode(exchange({"é\n\x01": [True, None, -1.5e-30]})) + b"\n"
    cuts = [whole[:size] + end for size in range(1, len(whole) - 1)]
    (path := tmp_path / TAPE).write_bytes(b"".join(cuts) + whole)
    torn = set()
    assert [line for line, _ in lines.read_exchanges(path, torn)] == [len(cuts) + 1]
    assert len(torn) == len(cuts)


def test_prune_keeps_a_line_that_an_edit_has_broken(cli):
    before = write(TAPE, *map(exchange, "ab")).read_bytes().replace(b'"a"', b"'a'")
    TAPE.write_bytes(before)
    assert cli("cassette", "prune", TAPE).code == 3
    assert TAPE.read_bytes() == before


def test_a_run_lists_what_it_used(cli, jev):
    def run(mode, numbers, *flags):
        write_project(map(case, numbers), [POLITE])
        return cli(*run_args(mode, "--used", "used.json", *flags))

    assert run("record", "abc").code == run("replay", "ac").code == 0
    assert (
        "2 exchanges: 1 dropped as unused" in cli("cassette", "prune", "--used", "used.json").text
    )
    assert run("replay", "ac").code == 0

    missed = run("replay", "ab")
    assert missed.code == 2 and "was not written" in missed.text
    assert not Path("used.json").exists()
    for refused in (run("replay", "ac", "--limit", 1), run("simulated", "ac")):
        assert refused.code == 3 and "a whole run" in refused.text
    assert "another path" in run("replay", "ac", "--used", TAPE).text


def test_many_misses_are_explained_without_a_pass_for_each(tmp_path, monkeypatch):
    states = [f"Parcel {number} for customer c{number * 7} is late." for number in range(100)]
    cassette = Cassette(write(tmp_path / TAPE, *map(exchange, states)))
    decoded, decode = [], lines.decode_exchange
    monkeypatch.setattr(lines, "decode_exchange", lambda line: decoded.append(1) or decode(line))
    missed = misses.Misses(cassette)
    missed.explains_all = True
    for line, state in enumerate(states, 1):
        error = missed.error_for_latest(request(state.replace("late", "lost")))
        assert f"on line {line}," in str(error) and "is lost" in str(error)
    assert len(decoded) < 20 * len(states)


def test_a_hit_does_not_wait_for_a_miss_to_be_explained(tmp_path, monkeypatch):
    explaining, was_answered = threading.Event(), threading.Event()

    def explain(*_):
        explaining.set()
        return [misses.Explanation("after the hit" if was_answered.wait(5) else "before", "")]

    monkeypatch.setattr(misses, "explain_misses", explain)
    tape = write(tmp_path / TAPE, exchange("a"))
    with serving("replay", "--cassette", tape) as server, ThreadPoolExecutor(1) as pool:

        def post(state):
            url = f"{server.url}/v1/systemone"
            return httpx2.post(url, content=request(state).body, verify=False, timeout=20)

        miss = pool.submit(post, "b")
        assert explaining.wait(5) and post("a").status_code == 200
        was_answered.set()
        assert "after the hit" in miss.result().text
