import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.evals.rubrics.sentences import Sentence, split_sentences

# Users' request keys and sentence labels depend on these. Never edit one to fit the code.
GOLDEN = [
    ("", []),
    (" \n... !!! ---", []),
    ("No full stop", ["No full stop"]),
    ("It ships today. Is that soon? Yes!", ["It ships today.", "Is that soon?", "Yes!"]),
    (
        "Dr. X paid $3.50 at 5 p.m. on Jan. 3. Done",
        ["Dr. X paid $3.50 at 5 p.m. on Jan. 3.", "Done"],
    ),
    ('It says "Stop. Wait." Then go.', ['It says "Stop. Wait."', "Then go."]),
    ("Write to a.b@example.com. We reply.", ["Write to a.b@example.com.", "We reply."]),
    ("Café ☕ 😀 open. Él dijo sí.", ["Café ☕ 😀 open.", "Él dijo sí."]),
    ("今日は晴れ。明日は雨。", ["今日は晴れ。", "明日は雨。"]),
    ("Bring:\n- a lock\n- a helmet\n\nThanks.", ["Bring:", "a lock", "a helmet", "Thanks."]),
    ("## Steps\r\n1. Mix. Stir.\r\n2) Bake\r\nc. Eat", ["Steps", "Mix.", "Stir.", "Bake", "Eat"]),
    ("1.\nMix it.\n\n**2.**\nBake it.\n3.", ["Mix it.", "Bake it."]),
    ("Mix it. 2. Bake it.", ["Mix it.", "Bake it."]),
    ("42.", ["42."]),
    ("How many are left? 42.", ["How many are left?", "42."]),
    ("A line that was\nwrapped. Next.", ["A line that was\nwrapped.", "Next."]),
    ("Plan\u2028B. Plan\xa0C. Go.", ["Plan\u2028B. Plan\xa0C.", "Go."]),
    ("Half a pair \ud83d here. Next.", ["Half a pair \ud83d here.", "Next."]),
]


@pytest.mark.parametrize(("text", "expected"), GOLDEN, ids=range(len(GOLDEN)))
def test_golden_sentences(text, expected):
    assert [sentence.text for sentence in split_sentences(text)] == expected


def test_offsets_count_characters():
    assert split_sentences(" 😀 Été fini.  Bien.") == [
        Sentence("😀 Été fini.", 1, 12),
        Sentence("Bien.", 14, 19),
    ]


def test_the_tail_is_merged_past_the_limit():
    text = "One. Two.\n- Three. Four. "
    assert split_sentences(text, 2) == [("One.", 0, 4), ("Two.\n- Three. Four.", 5, 24)]
    assert split_sentences(text, 4) == split_sentences(text, 10**30) == split_sentences(text)
    with pytest.raises(ValueError, match="at least 1"):
        split_sentences(text, 0)


def test_a_long_paragraph_is_not_cut_inside_a_sentence():
    sentences = split_sentences("Él pagó $3.50 por el café. " * 2000)
    assert [sentence.text for sentence in sentences] == ["Él pagó $3.50 por el café."] * 2000


FRAGMENTS = [*"aZ1é日😀İß.!?。…\"'“”()[]-*\0\ud800\u2028 \n\r\t", "Dr. ", "1. ", "word ", ". The "]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=60).map("".join), st.integers(1, 5))
def test_sentences_are_ordered_stripped_slices(text, limit):
    whole, limited = split_sentences(text), split_sentences(text, limit)
    assert len(limited) == min(len(whole), limit)
    assert sum(sentence.text.count("word") for sentence in limited) == text.count("word")
    for sentences in (whole, limited):
        end = 0
        for sentence in sentences:
            assert sentence.start >= end
            assert text[sentence.start : sentence.end] == sentence.text == sentence.text.strip()
            assert any(map(str.isalnum, sentence.text))
            end = sentence.end
