"""Reading the labels of a run: those that were made for the texts that it judged."""

from pathlib import Path
from typing import TYPE_CHECKING

from jevsim.core.text import clip, plural
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.labels import Labels
from jevsim.evals.cases.matching import MatchedLabels, match_labels
from jevsim.evals.run.format import StoredRun

if TYPE_CHECKING:
    from jevsim.evals.run.jobs import JobPlanner

# A benchmark shows the figures of the other labels, as incomplete, if no more than this share is
# stale. Beyond it, the cases that happened not to change are no fair sample of the run.
FEW_STALE = 0.1


def labels_of(source: Source, *runs: StoredRun, stale_share: float = 0) -> MatchedLabels:
    """Read the labels of a run, or of several judges' runs of the same cases.

    It raises `StaleLabelsError` if more than `stale_share` of them are stale.
    """
    texts = {case.case_id: case.fingerprint for case in runs[0].cases}
    # The cases on whose text the runs differ. A comparison leaves these out, and says so.
    differing = set()
    has_repeats = len(texts) < len(runs[0].cases)
    for run in runs if has_repeats else runs[1:]:
        for case in run.cases:
            known = texts.get(case.case_id)
            if not known:
                texts[case.case_id] = case.fingerprint
            elif case.fingerprint not in (None, known):
                differing.add(case.case_id)
    texts |= dict.fromkeys(differing)
    rubric_ids = {check.rubric_id for run in runs for case in run.cases for check in case.checks}
    return match_labels(source, texts, rubric_ids, stale_share=stale_share)


def labels_of_versions(
    sources: tuple[Source, Source], runs: tuple[StoredRun, StoredRun]
) -> tuple[list[Labels], str | None]:
    """Read each version's labels from its source, and say which are stale, if any are.

    In a file for both versions, a label is stale only if it is for neither. A comparison's own
    queue may hold earlier candidates' outputs too, and those are not stale.
    """
    is_one_file = sources[0] == sources[1]
    labels, stale_in = [], []
    for source, run in zip(sources, runs, strict=True):
        texts = {case.case_id: case.fingerprint for case in run.cases}
        rubric_ids = {check.rubric_id for case in run.cases for check in case.checks}
        # With two texts at hand, there is no telling which an unmarked label was made for.
        matched = match_labels(source, texts, rubric_ids, stale_share=1, remember=not is_one_file)
        labels.append(matched.labels)
        stale_in.append(
            {(x.case_id, x.rubric_id, x.fingerprint) for x in matched.stale if not x.chosen_for}
        )
    stale = stale_in[0] & stale_in[1] if is_one_file else stale_in[0] | stale_in[1]
    if not stale:
        return labels, None
    first = min(case_id for case_id, _, _ in stale)
    return labels, (
        f"the figures leave out {plural(len(stale), 'stale label')}, made for other texts, as in "
        f"case {clip(first)!r}. Label a new queue from `jevsim sample A B`"
    )


def truth_of(source: Source, planner: "JobPlanner", *, remember: bool) -> Labels:
    """Read the labels of the cases that a simulated run is about to judge."""
    dataset = planner.dataset
    texts = {}
    # A pipe can be read only once, and that is for the run.
    if planner.outputs or not (isinstance(dataset, Path) and dataset.is_fifo()):
        texts = {case.id: case.fingerprint() for case in planner.cases()}
    rubric_ids = {kind.id for kind in planner.kinds}
    return match_labels(source, texts, rubric_ids, remember=remember).labels
