"""What `custom` and `policy-compliance` judge, and the warning when it isn't there."""

import pytest

from tests.project import POLITE, case, choice, read_json, reply, run_args, statuses, write_project

TICKET = {"id": "t", "state": {"ticket": "Go away."}}
TURNS = [{"role": "user", "content": "Hello?"}]


@pytest.mark.parametrize(
    ("judged", "subject", "named", "warning"),
    [
        (TICKET, None, "assistant_response", 'set `params.subject` to "state"'),
        (TICKET, "conversation", "conversation", "names `conversation`, which the judge is not"),
        (TICKET, "state", "the state as a whole", None),
        ({"id": "t", "state": {"assistant_response": "Hi."}}, None, "assistant_response", None),
        ({"id": "t", "turns": TURNS}, None, "assistant_response", 'to "conversation"'),
        ({"id": "t", "turns": TURNS}, "conversation", "throughout conversation", None),
        (case(0), "response", "assistant_response", None),
    ],
)
def test_the_question_names_its_subject(cli, jev, judged, subject, named, warning):
    jev.respond = lambda body: reply(polite=choice(acceptable=1))
    write_project([judged], [POLITE | ({"params": {"subject": subject}} if subject else {})])
    outcome = cli(*run_args("live"))
    assert (outcome.code, statuses()) == (0, ["pass"])
    assert f"{named} by the criterion" in str(jev.requests)
    assert len(read_json()["settings"].get("warnings", ())) == bool(warning)
    assert not warning or warning in outcome.text


def test_without_a_conversation_there_is_none_to_judge(cli):
    write_project(1, [POLITE | {"params": {"subject": "conversation"}}])
    cli(*run_args("simulated"))
    assert statuses() == ["review"]


def test_other_kinds_warn_too_when_a_state_hides_their_evidence(cli):
    hidden = [TICKET | {"id": name, "context": ["We open at nine."]} for name in "ab"]
    write_project(hidden)
    shown = cli(*run_args("simulated", "--repeats", 2)).text
    assert "in 2 cases such as 'a': the question names `reference_material` and" in shown
