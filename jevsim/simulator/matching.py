"""Which of a profile's tables answers a question, and what to tell the user about that choice.

A question gets the table that was fitted to its rubric, or else the nearest in type and size:

- Choices of one size with other names are matched by position.
- Between a noul and pass against fail, true stands for pass.
- Any other type or size gets a calibrated parametric judge, which is as far from chance to
  perfection as the table's balanced accuracy. So does a `review` or `skipped` truth with no rows.
- Any other true option with no rows gets the nearest truth's rows, moved over.
- Unsure mass is left out where the question has no unsure option.

A run prints a note of each adaptation, and stores it in `settings.simulation.notes`.
"""

from typing import NamedTuple

from jevsim.core.text import clip
from jevsim.simulator.profiles import Profile, Table
from jevsim.simulator.shapes import Shape
from jevsim.simulator.tables import Sampler, balanced_accuracy


class Match(NamedTuple):
    """The table that answers questions of one shape, and how it was adapted to them."""

    table: Table
    # At most one sampler is set: of whole answers, or of the masses of a rubric's sides.
    options: Sampler | None
    sides: Sampler | None
    # The table's skill as an accuracy on this question, for whatever no sampler answers.
    accuracy: float
    notes: list[str]


def match_table(profile: Profile, shape: Shape) -> Match | None:
    """Choose the profile's table that is closest to a shape, and adapt it.

    Returns None if the judge is parametric: it has no table, or the rubric has its own accuracy.
    """
    own_traits = profile.rubrics.get(shape.rubric or "")
    if not profile.tables or (own_traits and own_traits.accuracy is not None):
        return None
    table = max(
        profile.tables,
        key=lambda table: (
            table.rubric is not None and table.rubric == shape.rubric,
            _closeness(table, shape),
            (table.unit == "sentence") == shape.split,
        ),
    )
    accuracy = _carried_over(table, 2 if shape.sides.graded else len(shape.options))
    options, sides, notes = _adapt(table, shape)
    if options is None and sides is None and len(shape.options) > 1:
        asked = _describe("verdict" if shape.sides.graded else shape.type, len(shape.options))
        notes.append(
            f"the table is for {_describe(table.type, len(table.options))}, so {asked} gets a "
            f"calibrated parametric judge that is as far above chance: accuracy {accuracy:.2f}"
        )
    if (options or sides) and shape.split and table.unit != "sentence":
        notes.append("the table is for whole cases, and each sentence or question draws from it")
    if table.rubric not in (None, shape.rubric):
        notes.append(f"the table that is used was fitted to rubric {clip(table.rubric or '')!r}")
    return Match(table, options, sides, accuracy, notes)


def _closeness(table: Table, shape: Shape) -> int:
    """Rank how well a table suits a shape, from 0 (not at all) to 4 (the same options)."""
    if table.type == shape.type and len(table.options) == len(shape.options):
        return 4 if set(table.options) == set(shape.options) else 2
    sides = shape.sides
    if sides.graded and sides.passing and sides.failing:
        return {"verdict": 3, "noul": 1}.get(table.type, 0)
    return int(table.type == "verdict" and shape.type == "noul" and not sides.graded)


def _adapt(table: Table, shape: Shape) -> tuple[Sampler | None, Sampler | None, list[str]]:
    """Return a table's sampler of options or of sides, and notes on what had to be assumed."""
    if not _closeness(table, shape):
        return None, None, []
    if table.type == shape.type:
        return _same_type(table, shape)
    if table.type == "noul":
        note = "the table is for a noul: its true stands for pass, and its false for fail"
        return None, Sampler(table, [1, 0, None, None]), [note]
    if not shape.sides.graded:
        note = "the table is for pass against fail: pass stands for a noul's true, fail for false"
        return Sampler(table, [1, 0]), None, [note]
    columns = [side if options else None for side, options in enumerate(shape.sides.in_order()[:3])]
    notes = []
    if table.has_unsure_mass and not shape.sides.unsure:
        notes.append("the question has no unsure option, so the table's mass on one is left out")
    return None, Sampler(table, [*columns, None]), notes


def _same_type(table: Table, shape: Shape) -> tuple[Sampler, None, list[str]]:
    notes = []
    columns = list(range(len(shape.options)))
    if set(table.options) == set(shape.options):
        columns = [table.options.index(option) for option in shape.options]
    else:
        notes.append("the table's options have other names, and are matched by position")
    if table.picks_only:
        notes.append(
            "the table has only picks and their probabilities, so those of the other options are "
            "the simulator's own"
        )
    if unseen := [option for option in table.options if not table.rows.get(option)]:
        notes.append(
            f"the table has no answers for the truth {clip(', '.join(unseen))}, and borrows "
            "those of the nearest truth"
        )
    return Sampler(table, columns), None, notes


def _carried_over(table: Table, classes: int) -> float:
    """Return the accuracy that is as far from chance towards perfection as the table's is."""
    accuracy, own_classes = balanced_accuracy(table)
    skill = max(0.0, (accuracy - 1 / own_classes) / (1 - 1 / own_classes))
    return 1 / classes + skill * (1 - 1 / classes)


def _describe(kind: str, size: int) -> str:
    return {
        "verdict": "pass against fail",
        "noul": "a noul",
        "choice": f"a choice of {size} options",
        "score": f"a score of {size} levels",
    }[kind]
