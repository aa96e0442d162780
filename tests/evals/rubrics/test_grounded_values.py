"""`grounded-values` on whole cases."""

import pytest

from tests.project import read_json, run_args, write_project

PRICES = {"prices": [100, 250]}


@pytest.fixture
def judge(cli):
    def run(output, source, tool="look_up", code=0, **params):
        evidence = {"context": [source]}
        if not isinstance(source, str):
            evidence = {"toolEvents": [{"name": tool, "status": "success", "output": source}]}
        rubric = {"id": "values", "kind": "grounded-values", "params": params}
        write_project([{"id": "a", "output": output} | evidence], [rubric])
        assert cli(*run_args("simulated")).code == code
        return read_json()["cases"][0]["checks"][0]

    return run


@pytest.mark.parametrize(
    ("output", "source", "status"),
    [
        ("They are $100 and $250.", PRICES, "pass"),
        ("It is $100,250.", PRICES, "fail"),
        ("You get a 100% refund.", {"items": 1}, "review"),
        ("It is $30.", "Order #30", "review"),
        ("It is $30, or $31.", "Order #30", "fail"),
        ("Down -5%.", "Change +5%", "fail"),
        ("It fell by 5%.", "Change +5%", "fail"),
        ("It is ₹1,90,000.", "₹1,20,000", "fail"),
        ("It is 1 200 €.", "5 200 €", "fail"),
        ("Up 30.2%.", "Growth 30.2052%", "pass"),
        ("It is about $20.", "$19.99", "pass"),
        ("It is near its 52-week high of $40.", "High: $40", "pass"),
        ("It has a 52-week warranty, for $40.", "Warranty: $40", "fail"),
    ],
)
def test_statuses(judge, output, source, status):
    assert judge(output, source)["status"] == status


def test_a_tools_name_explains_a_lone_number(judge):
    assert judge("It is $30.", 30, tool="getPrice")["status"] == "pass"
    assert "don't say that it is a price" in judge("It is $30.", 30, tool="calculate")["reason"]


def test_plain_numbers_are_checked_on_request(judge):
    output = "1. One of the six rooms has 3 beds.\n2. It opened in 2019, and seats 41."
    source = {"rooms": 6, "note": "3 days from 2019-05-01", "seats": 40}
    assert judge(output, source)["status"] == "skipped"
    parts = judge(output, source, valueKinds=["number"])["parts"]
    assert [(part["text"], part["status"]) for part in parts] == [
        ("six", "pass"),
        ("3", "pass"),
        ("2019", "pass"),
        ("41", "fail"),
    ]


def test_too_many_values_are_refused_with_the_limit(judge):
    flood = "$5 " * 1_700_000
    assert "response has over 10,000" in judge(flood, "$5", code=2)["reason"]
    assert "sources have over 200,000" in judge("$5", flood, code=2)["reason"]
