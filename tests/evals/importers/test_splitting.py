from pathlib import Path

import pytest

from tests.evals.importers.helpers import read_jsonl, write_jsonl


def chat(number, **fields):
    messages = [
        {"role": "user", "content": f"Question {number}"},
        {"role": "assistant", "content": f"Answer {number}"},
    ]
    return {"messages": messages, **fields}


def convert(cli, chats, folder, *flags):
    """Convert the chats, and return what was printed and each reply's split."""
    outcome = cli("dataset", "chat", write_jsonl("chats.jsonl", chats), "-o", folder, *flags)
    assert outcome.code == 0, outcome.text
    sides = {
        case["output"]: split
        for split in ("tuning", "holdout")
        for case in read_jsonl(f"{folder}/dataset.{split}.jsonl")
    }
    return outcome.text, sides


@pytest.mark.parametrize("flags", [("--holdout", "0.5"), ("--seed", "0"), ("--holdout", "50%")])
def test_spelling_out_a_default_gives_the_same_split(cli, flags):
    chats = [chat(number) for number in range(40)]
    _, plain = convert(cli, chats, "plain")
    assert set(plain.values()) == {"tuning", "holdout"}
    assert convert(cli, chats, "spelt", *flags)[1] == plain


def test_a_folder_keeps_its_split_when_the_chats_are_renumbered(cli):
    _, before = convert(cli, [chat(number) for number in range(40)], "out", "--seed", "7")
    text, after = convert(cli, [chat(number) for number in range(60, -1, -1)], "out", "--force")
    assert len(after) == 61
    assert {reply: after[reply] for reply in before} == before
    assert "Kept the split that out already has" in text


def test_new_and_edited_cases_stay_with_their_group(cli):
    chats = [chat(number, id=f"c{number}", task_id=f"t{number}") for number in range(20)]
    _, before = convert(cli, chats, "out", "--seed", "7")
    edited = [chat(number + 100, id=f"c{number}", task_id=f"t{number}") for number in range(20)]
    added = [chat(number + 200, id=f"d{number}", task_id=f"t{number}") for number in range(20)]
    _, after = convert(cli, edited + added, "out", "--force")
    for number in range(20):
        sides = {after[f"Answer {number + 100}"], after[f"Answer {number + 200}"]}
        assert sides == {before[f"Answer {number}"]}


def test_a_new_grouping_moves_no_case_and_says_what_it_divides(cli):
    chats = [chat(number, team="north") for number in range(20)]
    _, before = convert(cli, chats, "out")
    text, after = convert(
        cli, [*chats, chat(20, team="north")], "out", "--force", "--group", "team"
    )
    assert after == before | {"Answer 20": "tuning"}
    assert "1 group on both sides" in text


def test_a_split_that_cannot_be_read_is_not_replaced(cli):
    convert(cli, [chat(number) for number in range(9)], "out")
    Path("out/dataset.holdout.jsonl").write_text('{"id": "chat-1", "out')
    outcome = cli("dataset", "chat", "chats.jsonl", "-o", "out", "--force")
    assert outcome.code == 3
    assert "dataset.holdout.jsonl" in outcome.text
