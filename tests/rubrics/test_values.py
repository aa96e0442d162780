import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevsim.rubrics.values.matching import Grounds, find_values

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
]


def only_value(text):
    (value,) = find_values(f"It was {text}, they said.")
    assert value.text == text
    return value


@pytest.mark.parametrize(("stated", "source"), SAME)
def test_a_value_counts_in_any_spelling(stated, source):
    assert Grounds(["Nothing here.", source]).holds(only_value(stated))


@pytest.mark.parametrize(("stated", "source"), DIFFERENT)
def test_another_value_does_not_count(stated, source):
    assert not Grounds([source]).holds(only_value(stated))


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
    assert find_values(text) == [
        ("duration", "5 days", 14, 20, (("432000 seconds",),)),
        ("money", "£6", 25, 27, (("£6",),)),
        ("percent", "10%", 37, 40, (("10%",),)),
        ("date", "May 3", 46, 51, (("--05-03",),)),
        ("time", "5:30", 55, 59, (("05:30", "17:30"),)),
    ]
    assert [value.text for value in find_values(text, ["time", "money"])] == ["£6", "5:30"]


PIECES = [
    *"0159,.:-/ $€%½T\u017f٣\ud800",
    *("12", "2024", "000", "9" * 20, "1/2", " to ", " and ", "a ", "half ", '"days": ', "pm"),
    *("twenty", "one ", "hundred ", "thousand ", " million", " cents", " hours", "May ", "rd"),
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_grounds_its_own_values(text):
    grounds, end = Grounds([text]), 0
    for value in find_values(text):
        assert end <= value.start < value.end
        assert text[value.start : value.end] == value.text
        assert grounds.holds(value)
        assert not Grounds([]).holds(value)
        end = value.end


@given(st.integers(0, 10**12))
def test_an_amount_matches_itself_alone(cents):
    value = only_value(f"${cents // 100:,}.{cents % 100:02}")
    assert Grounds([f"{cents} cents"]).holds(value)
    assert not Grounds([f"{cents + 1} cents"]).holds(value)
