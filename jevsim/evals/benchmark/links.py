"""Names for the sets of checks that a table's cells and a chart's bins count.

A block names its set, the list of checks holds the members, and the page links the two.
"""


def of_rubric(rubric_id: str, status: str) -> str:
    return f"{rubric_id}: {status}"


def of_statuses(label: str, status: str, *, sentences: bool) -> str:
    return f"{_subject(sentences)} labelled {label}, judged {status}"


def of_fail_chance(low: float, high: float, *, sentences: bool) -> str:
    return f"{_subject(sentences)} labelled, and given a {low:.0%} to {high:.0%} chance of failing"


def of_picks(rubric_id: str, label: str, pick: str) -> str:
    return f"{rubric_id}: labelled “{label}”, picked “{pick}”"


def of_pick_chance(rubric_id: str, low: float, high: float) -> str:
    return f"{rubric_id}: labelled, and picked with a probability of {low:.0%} to {high:.0%}"


def of_change(letter: str, before: str, after: str) -> str:
    return f"Judged {before} by A, and {after} by {letter}"


def of_escalation(threshold: float) -> str:
    return f"Escalated below {threshold:g}"


def _subject(sentences: bool) -> str:
    return "Checks with a sentence" if sentences else "Checks"
