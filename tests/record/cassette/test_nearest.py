"""Misses and `cassette diff` agree on the recording that a request came from."""

import random

import pytest

from jevsim.record.cassette.misses import explain_misses
from jevsim.record.cassette.nearest import Comparable, Shortlist, find_nearest, pair_nearest
from jevsim.record.cassette.store import Cassette
from jevsim.record.providers.wire import json_request
from tests.record.cassette.test_cassette_commands import TAPE, exchange, request, write


def words(rng):
    return [f"w{rng.randrange(500)}" for _ in range(60)]


@pytest.mark.parametrize("edits", [1, 2, 8])
def test_every_search_finds_the_recording_that_was_edited(tmp_path, edits):
    rng = random.Random(edits)
    texts = [words(rng) for _ in range(40)]
    cassette = Cassette(write(tmp_path / TAPE, *(exchange(" ".join(text)) for text in texts)))
    for text in texts:
        for place in rng.sample(range(len(text)), edits):
            text[place] = "edited"
    sent = {str(line): request(" ".join(text)) for line, text in enumerate(texts, 1)}
    recorded = {str(line): stored.as_request() for line, stored in cassette.exchanges()}

    assert pair_nearest(recorded, sent) == {line: line for line in sent}
    found = find_nearest(list(sent.values()), cassette.exchanges())
    assert [str(nearest.line) for nearest in found] == list(sent)
    shortlist = Shortlist(cassette)
    for line, edited in sent.items():
        assert find_nearest([edited], shortlist.candidates(edited))[0].line == int(line)


def test_unrelated_requests_are_not_paired():
    rng = random.Random(0)
    old, new = (request(" ".join(words(rng))) for _ in range(2))
    assert pair_nearest({"old": old}, {"new": new}) == {}


def test_the_distance_is_the_share_of_word_pairs_that_one_side_lacks():
    first, second = (Comparable(json_request("POST", "/v1/x", text)) for text in ("a b", "a c"))
    # Both have "v1 x" and "x a". One has "a b", and the other "a c".
    assert first.distance(second) == second.distance(first) == (0.5, 2)


def test_a_miss_whose_query_alone_differs_names_the_recording(tmp_path):
    stored = exchange("a")
    cassette = Cassette(write(tmp_path / TAPE, stored))
    sent = stored.as_request()
    sent = type(sent)(sent.method, f"{sent.path}?api-version=2", sent.body)
    assert [found.detail for found in explain_misses(cassette, [sent])] == [
        "The nearest recording, on line 1, went to:\n  /v1/systemone"
    ]
