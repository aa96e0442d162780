from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevsim.evals.rubrics.values.scanning import ValueKind, find_values
from jevsim.evals.rubrics.values.sources import SourceValues

SAME = [
    ("$1,200", "1200 dollars"),
    ("$1,200.00", '{"total": 1200}'),
    ("USD 1200", "twelve hundred dollars"),
    ("$1.2 million", "US$1,200,000"),
    ("$5k", "five thousand dollars"),
    ("$250", "two hundred and fifty bucks"),
    ("50 cents", "$.50"),
    ("12,50 €", "€12.50"),
    ("1.200,50 EUR", "1,200.50 euros"),
    ("$10-20", "from $10 to $20"),
    ("$2-3 million", "$2,000,000 or $3m"),
    ("15%", "fifteen per cent"),
    ("15 percent", '{"discount": 0.15}'),
    ("20%", "between 10 and 20%"),
    ("5pm", "17:00"),
    ("5:00\u202fP.M.", '"Monday": "9:0-17:0"'),
    ("5.30pm", "2024-03-03T17:30:00-05:00"),
    ("5:30", "17:30"),
    ("5 o'clock", "5 pm"),
    ("noon", "12 PM"),
    ("12 am", "0:0"),
    ("5\u20139 pm", "17:0-21:0"),
    ("11-2pm", "11:00 to 14:00"),
    ("March 3rd", "2024-03-03"),
    ("3rd of March, 2024", "2024-03-03T10:00:00Z"),
    ("Mar. 3, 2024", "03/03/24"),
    ("13/04/2024", "April 13, 2024"),
    ("03/04/2024", "3 April 2024"),
    ("March 2024", "2024-03-03"),
    ("May 20, 2024", "It is 2024-05-15. Fly on may 20th."),
    ("June 3-5", "3 June and 5 June"),
    ("two weeks", "14 days"),
    ("14-day", "a fortnight"),
    ("1 hour and 30 minutes", "1½ hours"),
    ("two and a half hours", "2h30min"),
    ("half an hour", "30 mins"),
    ("2 years", "twenty-four months"),
    ("90 minutes", '{"durationMinutes": 90}'),
    ("5-7 business days", "five to seven days"),
    ("24 hours", '"Cancel within:\\none day"'),
    ("₹1,90,000", "Rs. 190000"),
    ("₹1.9 lakh", "₹1,90,000"),
    ("1\u202f200,5 €", "€1,200.50"),
    ("1.200 €", "1 200 EUR"),
    ("1.799 €", {"price": 1.799}),
    ("€1.200.000", "EUR 1.2 million"),
    ("CHF 1\u2019200.50", {"amount": 1200.5, "currency": "chf"}),
    ("12,5 %", "12.5%"),
    ("30.2%", "30.2052%"),
    ("30%", {"growthRate": 0.302052}),
    ("$1.2 million", "$1,249,000"),
    ("$19.99", {"unit_price": 19.9875}),
    ("-5%", "It fell 5%."),
    ("5%", "Change -5%"),
    ("-$5", {"balance": -5}),
    ("$90", {"prices": {"economy": 90}}),
    ("$90", {"price_per_night": "90.00"}),
    ("$12.50", {"total_cents": 1250}),
    ("€5", {"currency": "EUR", "lines": [{"amount": {"value": 5}}]}),
    ("$250", 'It gave {"prices":[100,250]} back.'),
    ("$250", {"body": '{"prices":[100,250]}'}),
    ("$250", "{'prices': [100, 250]}"),
    ("$30", "Order 7. The total is 30."),
    ("$30", "**Price (USD):** 30"),
    ("40%", "Humidity: 40"),
    ("90 minutes", 'broken {"duration_minutes": 90, '),
    ("March 3", {"2024-03-03": "free"}),
]
DIFFERENT = [
    ("$1,200", "$12,000 or $120"),
    ("$5", "€5"),
    ("$3", "March 3, 3% and 3 days"),
    ("$41", "HAT041"),
    ("$5", "version 1.2.5"),
    ("$10-30", "$10-20"),
    ("15%", "$15"),
    ("5pm", "5am"),
    ("8pm", "8:00 to 18:00"),
    ("9 PM", "9:0-14:0"),
    ("10pm", "2024-03-03T10:00"),
    ("5am", "2024-03-03T17:30:00-05:00"),
    ("March 4", "2024-03-03"),
    ("March 3, 2023", "2024-03-03, founded in 2023"),
    ("March 3, 2023", "March 3"),
    ("30 days", "1 month"),
    ("6 days", "5-7 days"),
    ("2 days", "2 bikes"),
    ("5 minutes", '{"admin": 5}'),
    ("3 days", "On day 3 it rained."),
    ("$12,50", "$12,99"),
    ("12,5%", "11,5%"),
    ("$1 200", "$1 500"),
    ("30.3%", "30.2052%"),
    ("30.2052%", "30.2%"),
    ("$20", "$19.99"),
    ("$1 million", "$600,000"),
    ("+5%", "It is down 5%."),
    ("-5%", {"change_pct": 5}),
    ("+$5", "$-5"),
    ("$5", {"price": 5, "currency": "EUR"}),
    ("$5", {"price_eur": 5}),
    ("$1250", {"total_cents": 1250}),
    ("$15", {"discount_percent": 15}),
    ("15%", {"price": 15}),
    ("$1", {"price": True}),
    ("$100,250", 'It gave {"prices":[100,250]} back.'),
]
UNEXPLAINED = [
    ("$3", {"total_bags": 3}),
    ("$3", {"price": {"id": 3}}),
    ("$3", {"pricing": {"guests": 3}}),
    ("$3", "a total of 3 bags"),
    ("$3", {"price": "ask at desk 3"}),
    ("15%", [0.15]),
]


def only_value(text):
    (value,) = find_values(f"It was {text}, they said.")
    assert value.text == text
    return value


@pytest.mark.parametrize(("stated", "source"), SAME)
def test_a_value_counts_in_any_spelling(stated, source):
    assert SourceValues(["Nothing here.", source]).status(only_value(stated)) == "pass"


@pytest.mark.parametrize(("stated", "source"), UNEXPLAINED)
def test_a_number_that_nothing_explains_is_left_to_a_person(stated, source):
    assert SourceValues([source]).status(only_value(stated)) == "review"


@pytest.mark.parametrize(("stated", "source"), DIFFERENT)
def test_another_value_does_not_count(stated, source):
    assert SourceValues([source]).status(only_value(stated)) == "fail"


@pytest.mark.parametrize(
    "text",
    [
        "Order 4471 has 3 items and 4.5 stars.",
        "These 5 may help a 25-year-old who is 30 years old.",
        "Open seven days a week. One day, wait a second.",
        "Version 1.2.30 won 3:1 at a market in someone's hours.",
    ],
)
def test_other_numbers_are_no_values(text):
    assert find_values(text) == []


def test_kinds_offsets_and_normal_forms():
    text = "😀 In 2019 and 5 days on: £6 an hour, 10% off, May 3 at 5:30."
    assert [value[:5] for value in find_values(text)] == [
        ("duration", "5 days", 14, 20, (("432000 seconds",),)),
        ("money", "£6", 25, 27, ((("£", 6),),)),
        ("percent", "10%", 37, 40, ((("%", 10),),)),
        ("date", "May 3", 46, 51, (("--05-03",),)),
        ("time", "5:30", 55, 59, (("05:30", "17:30"),)),
    ]
    assert [value.text for value in find_values(text, ["time", "money"])] == ["£6", "5:30"]


PIECES = [
    *"0159,.:-+'/ $€%½T\u017f٣\ud800",
    *("12", "2024", "000", "9" * 20, "1/2", " to ", " and ", "a ", "half ", '"days": ', "pm"),
    *("twenty", "one ", "hundred ", "thousand ", " million", " cents", " hours", "May ", "rd"),
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_grounds_its_own_values(text):
    grounds, end = SourceValues([text]), 0
    for value in find_values(text, get_args(ValueKind)):
        assert end <= value.start < value.end
        assert text[value.start : value.end] == value.text
        assert grounds.status(value) == "pass"
        assert SourceValues([]).status(value) == "fail"
        end = value.end


@given(st.integers(0, 10**12))
def test_an_amount_matches_itself_alone(cents):
    value = only_value(f"${cents // 100:,}.{cents % 100:02}")
    assert SourceValues([f"{cents} cents"]).status(value) == "pass"
    assert SourceValues([f"{cents + 1} cents"]).status(value) == "fail"


@given(st.integers(1, 10**12), st.sampled_from([",.", ".,", " ,", "\u202f,", "'.", " ."]))
def test_digits_may_be_grouped_in_any_usual_way(cents, marks):
    written = f"{cents // 100:,}.{cents % 100:02}".translate(str.maketrans(",.", marks))
    for text in (f"{written} €", f"€{written}"):
        assert SourceValues([{"price_cents": cents}]).status(only_value(text)) == "pass"
        assert SourceValues([{"price_cents": cents + 100_000}]).status(only_value(text)) == "fail"
