"""Matching labels with the texts that they were made for.

Everything that uses a user's labels gets them here, so that none is used for another text.

Labels follow their text. They survive new ids, and an unlabelled case shares the label of an equal
one, except where that would skew a sample. One file may label several texts of a case, each with
its fingerprint, and each run takes its own.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from jevsim.core.errors import InputError, JevsimError
from jevsim.core.text import clip, plural
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.label_memory import LabelMemory, memory_of
from jevsim.evals.cases.labels import Label, Labels, read_versioned_labels

Texts = Mapping[str, str | None]
"""Each case's fingerprint by its id. An imported run may have none."""

# How much larger a share of the labelled cases than of all the cases the copies may be.
_MOST_SKEW = 0.05


class StaleLabelsError(JevsimError):
    """Labels were made for other texts than their cases now have."""


@dataclass(frozen=True)
class MatchedLabels:
    """A file's labels, as they apply to one version of the cases."""

    # Those that hold, and those of cases that this version lacks.
    labels: Labels
    # Those whose case has changed, and has no label for its new text.
    stale: list[Label]
    # What is stale and how to go on, if anything is.
    problem: str | None
    # That a change to the labelled texts would go unnoticed, if it would.
    caution: str | None = None


def match_labels(
    source: Source,
    texts: Texts,
    rubric_ids: Collection[str] | None,
    *,
    stale_share: float = 0,
    remember: bool = True,
) -> MatchedLabels:
    """Read labels, and give each case those that were made for its text.

    It raises `StaleLabelsError` if more than `stale_share` of the cases' labels are stale. With no
    `rubric_ids`, those of every rubric count.
    """
    given = read_versioned_labels(source)
    if rubric_ids is None:
        rubric_ids = {label.rubric_id for label in given}
    _respell(given, texts, rubric_ids)
    unmarked = [label for label in given if not label.fingerprint]
    memory = memory_of(source) if unmarked and any(texts.values()) else None
    if memory:
        memory.recall(unmarked, texts)

    labels, others = _by_own_case(given, texts, source)
    followed: set[tuple[str | None, str]] = set()
    if others or len(set(texts.values())) < len(texts):
        followed = _share_by_text(labels, others, texts)
        _drop_skewing_copies(labels, len(texts))
    others = [label for label in others if (label.fingerprint, label.rubric_id) not in followed]
    remembered = set(map(id, unmarked)) if others else set()
    stale = _stale(others, labels, texts, rubric_ids, remembered)
    problem = None
    if stale:
        total = len(stale) + sum(case_id in texts for case_id, _ in labels)
        problem = _explain(stale, total, remembered, memory)
        if len(stale) > stale_share * total:
            raise StaleLabelsError(f"{source}: {problem}")
    for label in others:
        if label.case_id not in texts:
            labels.setdefault((label.case_id, label.rubric_id), label)
    if memory and remember:
        memory.save()
    caution = None
    if memory and memory.gap:
        caution = (
            "the labels could not be checked against the texts that they were made for, as they "
            f"have no fingerprints and {memory.gap}."
        )
    return MatchedLabels(labels, stale, problem, caution)


def without_copies(labels: Labels) -> Labels | None:
    """Leave out the labels that cases have from an equal text, or return None if there are none."""
    own = {key: label for key, label in labels.items() if not label.same_as}
    return own if len(own) < len(labels) else None


def _respell(labels: Iterable[Label], texts: Texts, rubric_ids: Collection[str]) -> None:
    """Mend a rubric's id in another letter case, and a case's id that was saved as 12.0 for 12."""
    spellings = defaultdict(list)
    for rubric_id in rubric_ids:
        spellings[rubric_id.casefold()].append(rubric_id)
    for label in labels:
        if label.case_id not in texts:
            whole = label.case_id.removesuffix(".0")
            if whole.isdecimal() and whole in texts:
                label.case_id = whole
        if label.rubric_id in rubric_ids:
            continue
        rubric, mark, part = label.rubric_id.partition("#")
        meant = [rubric] if rubric in rubric_ids else spellings.get(rubric.casefold(), [])
        if len(meant) == 1:
            label.rubric_id = meant[0] + mark + part.lower()


def _by_own_case(given: list[Label], texts: Texts, source: Source) -> tuple[Labels, list[Label]]:
    """Divide labels into those that hold for the case that they name, and the others."""
    labels: Labels = {}
    others = []
    for label in given:
        present = texts.get(label.case_id)
        if present:
            holds = label.fingerprint == present or not label.fingerprint
        else:
            holds = label.case_id in texts
        if not holds:
            others.append(label)
            continue
        first = labels.setdefault((label.case_id, label.rubric_id), label)
        if first is not label and not _agree(first, label):
            reason = "" if present else ", and the run does not say which text it judged"
            raise InputError(
                f"case {clip(label.case_id)!r}, rubric {clip(label.rubric_id)!r} has two labels "
                f"that disagree{reason}. Keep one.",
                source,
            )
    return labels, others


def _share_by_text(
    labels: Labels, others: list[Label], texts: Texts
) -> set[tuple[str | None, str]]:
    """Add to `labels` those that cases get from an equal text under another id.

    Return the fingerprint and rubric of each label that was handed on.
    """
    cases_with = defaultdict(list)
    for case_id, text in texts.items():
        if text:
            cases_with[text].append(case_id)
    offers = defaultdict(list)
    for label in labels.values():
        if len(cases_with.get(label.fingerprint or "", ())) > 1:
            offers[label.fingerprint, label.rubric_id].append(label)
    for label in others:
        if label.fingerprint in cases_with:
            offers[label.fingerprint, label.rubric_id].append(label)
    followed: set[tuple[str | None, str]] = set()
    for (text, name), offered in offers.items():
        if not text or not all(_agree(offered[0], label) for label in offered):
            continue
        moved = [label for label in offered if texts.get(label.case_id) != text]
        holder = next((case for case in cases_with[text] if (case, name) in labels), None)
        for case_id in cases_with[text]:
            if (case_id, name) in labels:
                continue
            if moved:
                labels[case_id, name] = replace(moved.pop(), case_id=case_id)
                holder = holder or case_id
                followed.add((text, name))
            # A queue's weights already let its label stand for the checks that were not chosen.
            elif not any(label.inclusion for label in offered):
                labels[case_id, name] = replace(offered[0], case_id=case_id, same_as=holder)
    return followed


def _drop_skewing_copies(labels: Labels, case_count: int) -> None:
    """Take back the shared labels of a rubric in whose sample they would weigh too much.

    Where only some cases are labelled, one label on a stock reply would bring in all its copies,
    and the figures would be those of the stock reply.
    """
    if not any(label.same_as for label in labels.values()):
        return
    labelled = defaultdict(set)
    copies = defaultdict(list)
    for (case_id, name), label in labels.items():
        level = name.partition("#")[:2]
        labelled[level].add(case_id)
        if label.same_as:
            copies[level].append((case_id, name))
    for level, keys in copies.items():
        copied = len({case_id for case_id, _ in keys})
        if copied / len(labelled[level]) - copied / case_count > _MOST_SKEW:
            for key in keys:
                del labels[key]


def _stale(
    others: list[Label],
    labels: Labels,
    texts: Texts,
    rubric_ids: Collection[str],
    remembered: set[int],
) -> list[Label]:
    """Pick the labels of changed cases whose new text has no label under the same rubric.

    `remembered` has the `id` of each label that came with no fingerprint.
    """
    changed = [label for label in others if label.case_id in texts]
    if not changed:
        return []
    covered = {(case_id, *name.partition("#")[:2]) for case_id, name in labels}
    stale = []
    for label in changed:
        rubric, mark, _ = label.rubric_id.partition("#")
        is_asked = rubric in rubric_ids or label.rubric_id in rubric_ids
        # Another version has other sentences, so a label of any of them covers it. A file without
        # fingerprints is of one version, and each of its rows counts.
        if id(label) in remembered:
            is_covered = (label.case_id, label.rubric_id) in labels
        else:
            is_covered = (label.case_id, rubric, mark) in covered
        if is_asked and not is_covered:
            stale.append(label)
    return stale


def _agree(one: Label, other: Label) -> bool:
    return (one.expected, one.answer) == (other.expected, other.answer)


def _explain(
    stale: list[Label], total: int, remembered: set[int], memory: LabelMemory | None
) -> str:
    """Say which labels are stale, and how to go on."""
    case_ids = list(dict.fromkeys(label.case_id for label in stale))
    named = ", ".join(repr(clip(case_id)) for case_id in case_ids[:5])
    if len(case_ids) > 5:
        named += f" and {len(case_ids) - 5:,} more"
    were_remembered = {id(label) in remembered for label in stale}
    steps = []
    if memory and True in were_remembered:
        steps.append(memory.remedy)
    if False in were_remembered:
        steps.append("empty their `fingerprint`")
    verb = "is" if len(stale) == 1 else "are"
    return (
        f"{len(stale):,} of {plural(total, 'label')} {verb} stale, as the text of "
        f"{plural(len(case_ids), 'case')} has changed since it was labelled: {named}. Label the "
        "new texts in a new queue from `jevsim sample`, or check these labels against them and "
        f"then {', and '.join(steps)}."
    )
