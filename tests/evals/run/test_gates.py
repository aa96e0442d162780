import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.project import SUPPORT, case, choice, reply, run_args, write_project

ANSWERS = {
    "pass": reply(support=choice(supported=1.0)),
    "fail": reply(support=choice(contradicted=1.0)),
    "review": reply(support=choice(not_covered=1.0)),
    "error": (400, {"detail": "No."}),
}
SKIPPABLE = SUPPORT | {"applicability": {"onlyWhenMetadata": {"on": True}}}
ONE_IN_TEN = ["pass"] * 9


def run(cli, jev, wanted, gates, rubric=SKIPPABLE, *flags):
    cases = [case(n, output=s, metadata={"on": s != "skipped"}) for n, s in enumerate(wanted)]
    write_project(cases, [rubric])
    jev.respond = lambda body: ANSWERS[body["state"]["assistant_response"]]
    Path("jevsim.json").write_text(json.dumps({"ci": gates}))
    return cli(*run_args("live", "--ci", *flags))


@pytest.mark.parametrize(
    ("wanted", "gates", "code", "named"),
    [
        (["pass"], {}, 0, "passed"),
        (["pass", "fail"], {}, 1, "maxFailures"),
        (["pass", "fail"], {"maxFailures": 1}, 0, "passed"),
        (["review", "fail"], {}, 1, "maxReviewRate"),
        ([*ONE_IN_TEN, "review"], {"maxReviewRate": 0.1}, 2, "minDecidedCoverage"),
        ([*ONE_IN_TEN, "review"], {"minDecidedCoverage": 0.9}, 2, "maxReviewRate"),
        ([*ONE_IN_TEN, "review"], {"maxReviewRate": 0.1, "minDecidedCoverage": 0.9}, 0, "passed"),
        (["pass", "error"], {"minDecidedCoverage": 0.5}, 2, "allowErrors"),
        (["pass", "error"], {"minDecidedCoverage": 0.5, "allowErrors": True}, 0, "passed"),
        (["pass", "skipped"], {}, 2, "allowSkippedRequired"),
        (["pass", "skipped"], {"allowSkippedRequired": True}, 0, "passed"),
        (["skipped"], {"allowSkippedRequired": True}, 2, "n/a"),
        ([], {}, 2, "allowEmptyDataset"),
        ([], {"allowEmptyDataset": True}, 0, "passed"),
    ],
)
def test_gates(cli, jev, wanted, gates, code, named):
    outcome = run(cli, jev, wanted, gates)
    assert outcome.code == code
    assert named in outcome.out


def test_critical_failures_have_their_own_limit(cli, jev):
    outcome = run(cli, jev, ["fail"], {"maxFailures": 5}, SUPPORT | {"severity": "critical"})
    assert outcome.code == 1
    assert "maxCriticalFailures" in outcome.out


def test_an_optional_rubric_trips_no_gate(cli, jev):
    assert run(cli, jev, ["fail", "review"], {}, SUPPORT | {"required": False}).code == 0


def test_a_simulated_run_passes_only_if_allowed(cli):
    write_project(20)
    assert cli(*run_args("simulated", "--ci", "--accuracy", 1)).code == 2
    Path("jevsim.toml").write_text("[ci]\nallow_simulated = true\nmax_failures = 20")
    assert cli(*run_args("simulated", "--ci", "--accuracy", 1)).code == 0


def test_no_setting_excuses_a_miss(cli):
    write_project(1)
    Path("jevsim.toml").write_text("[ci]\nallowErrors = true\nminDecidedCoverage = 0")
    assert cli(*run_args("replay", "--ci")).code == 2


def test_junit_counts_each_status(cli, jev):
    run(cli, jev, ["pass", "fail", "review", "error", "skipped"], {}, SKIPPABLE, "--junit", "j.xml")
    suite = ElementTree.parse("j.xml").find("testsuite")
    assert suite.attrib == {
        "name": "support",
        "tests": "5",
        "failures": "1",
        "errors": "1",
        "skipped": "2",
    }


def test_users_text_stays_text_in_junit_and_on_screen(cli):
    write_project([case(0, id='<b a="1">\x1b[2J[red]\uffff')])
    outcome = cli(*run_args("replay", "--junit", "j.xml"))
    assert ElementTree.parse("j.xml").find(".//testcase").get("name").startswith('<b a="1">\\x1b')
    assert "\\x1b[2J[red]" in outcome.err
    assert "\x1b" not in outcome.text
