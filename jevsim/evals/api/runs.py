"""`Run`: what a judge said, and what can be asked of that."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, Self, TypedDict

from msgspec.structs import asdict

from jevsim.core.errors import InputError, JevsimError
from jevsim.core.files import refuse_overwrite
from jevsim.core.text import plural
from jevsim.core.wire.answers import pick_of
from jevsim.evals.api.arguments import (
    Cases,
    Data,
    LabelData,
    StrPath,
    flags_explained,
    number,
    share,
)
from jevsim.evals.api.given_data import case_source, label_source
from jevsim.evals.api.limits import checked_limits
from jevsim.evals.api.pages import PageSources
from jevsim.evals.api.results import (
    BenchmarkResult,
    CascadeResult,
    ComparisonResult,
    Format,
    VersionsResult,
)
from jevsim.evals.api.tables import CaseColumns, tabulate_disagreements
from jevsim.evals.benchmark.answers import sole_answer
from jevsim.evals.benchmark.build import Tuning, benchmark
from jevsim.evals.benchmark.format import PickedBy
from jevsim.evals.benchmark.gates import accepted_blind_spots, fits_both_readings, gate_benchmark
from jevsim.evals.benchmark.run_listing import list_run
from jevsim.evals.benchmark.run_report import run_report
from jevsim.evals.benchmark.stale import mark_stale
from jevsim.evals.cases.given_rows import Source, source_of
from jevsim.evals.cases.matching import without_copies
from jevsim.evals.compare.cascade import cascade
from jevsim.evals.compare.gates import gate_comparison, unjudged_cases
from jevsim.evals.compare.judges import compare
from jevsim.evals.compare.listing import list_compared
from jevsim.evals.compare.recalibration import recalibrate
from jevsim.evals.compare.versions.gates import gate_versions
from jevsim.evals.compare.versions.measure import compare_versions
from jevsim.evals.compare.versions.pairs import Version, find_version
from jevsim.evals.compare.versions.sameness import TWO_AT_A_TIME, are_versions, why_not_versions
from jevsim.evals.figures.gates import MIN_LABELS, under_both_readings
from jevsim.evals.figures.table import PAIRED
from jevsim.evals.report.check_list import CheckList
from jevsim.evals.report.report import Report
from jevsim.evals.report.saving import write_report
from jevsim.evals.rubrics.checks import Check, Status
from jevsim.evals.run.format import CaseResult, StoredRun, model_of, read_run
from jevsim.evals.run.labels import FEW_STALE, labels_of
from jevsim.evals.run.page_text import PageText
from jevsim.evals.run.sources import RunSources
from jevsim.evals.run.summary import summarise
from jevsim.evals.run.writer import give_id, write_run

if TYPE_CHECKING:
    from jevsim.evals.labelling.sampling import MoreLabels, QueueRound


class CheckRow(TypedDict):
    """One check. An imported case that failed before any check has a row with no rubric."""

    # A number where the cases were numbered.
    case_id: str | int
    repeat: int
    rubric_id: str | None
    status: Status
    p_pass: float | None
    p_fail: float | None
    # A metric's score, which is no probability.
    score: float | None
    # The likeliest option, where the check asked one question.
    pick: str | None
    reason: str | None
    model: str | None
    simulated: bool
    metadata: dict[str, Any]
    # With `labels`, the check's own.
    expected: NotRequired[str | None]
    answer: NotRequired[object]
    # With `labels` or `cases`, the text that was judged.
    input: NotRequired[str | None]
    output: NotRequired[str | None]


class Run:
    """A judge's verdicts on a dataset. It comes from `jevsim.run` or `Run.load`."""

    def __init__(
        self,
        stored: StoredRun,
        *,
        inputs: Sequence[Path] = (),
        cases: Source | None = None,
        path: Path | None = None,
    ) -> None:
        self._stored = stored
        self._cases = cases.absolute() if isinstance(cases, Path) else cases
        self._inputs = [path.absolute() for path in inputs]
        # The file that holds this run, from which the labelling page takes the verdicts.
        self._path = path.absolute() if path else None
        self.id: str | None = stored.run_id
        self.mode: str = stored.mode
        self.simulated: bool = stored.simulated
        self.model: str | None = stored.provider.model if stored.provider else None
        self.cases: list[CaseResult] = stored.cases

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a run that `save`, `jevsim run` or `jevsim import` wrote."""
        return cls(read_run(Path(path)), path=Path(path))

    def save(self, path: StrPath) -> None:
        """Write the run as the file that the commands read."""
        refuse_overwrite(Path(path), *self._inputs)
        write_run(Path(path), self._stored)
        self._path = Path(path).absolute()

    @property
    def counts(self) -> dict[str, int]:
        """How many checks have each status."""
        return summarise(self.cases, simulated=self.simulated).counts

    def rows(
        self, labels: LabelData | None = None, *, cases: Cases | None = None
    ) -> list[CheckRow]:
        """Return one dict for each check, as `pandas.DataFrame` takes them.

        With `labels`, each has its label and its text too. A loaded run takes its text from
        `cases`.
        """
        rows = []
        for case in self.cases:
            rows += [self._row(case, check) for check in case.checks]
            if case.error and not case.checks:
                rows.append(self._row(case, None))
        columns = self._columns(cases)
        truth = {}
        if labels is not None:
            truth = labels_of(label_source("labels", labels, self._stored), self._stored).labels
        for row in rows:
            case_id = str(row["case_id"])
            row["case_id"] = columns.id_of(case_id)
            if labels is not None:
                label = truth.get((case_id, row["rubric_id"] or ""))
                row["expected"] = label.expected if label else None
                row["answer"] = label.answer if label else None
            if labels is not None or cases is not None:
                text = columns.text_of(case_id)
                row["input"], row["output"] = text["input"], text["output"]
        return rows

    @flags_explained
    def benchmark(
        self,
        labels: LabelData,
        *,
        map: Mapping[str, str] | None = None,
        picked_by: PickedBy | None = None,
        target_accuracy: float | None = None,
        tuned_on: "Run | StrPath | None" = None,
        tuned_labels: LabelData | None = None,
        by: str | Iterable[str] = (),
        confidence: float | Iterable[float] = (),
        min_labels: int = MIN_LABELS,
        allow_simulated: bool = False,
        **gates: float | None,
    ) -> BenchmarkResult:
        """Measure the run against labels, as `jevsim benchmark` does with the same flags.

        Each gate is an argument of its own, such as `min_recall=0.9`.
        """
        limits = checked_limits("benchmark", gates)
        has_scores = (check.score is not None for case in self.cases for check in case.checks)
        # A metric's threshold can be suggested without a target.
        if tuned_on and target_accuracy is None and not any(has_scores):
            raise InputError("--tuned-on picks a threshold, so it needs --target-accuracy.")
        if tuned_labels is not None and not tuned_on:
            raise InputError("--tuned-labels needs --tuned-on, the run that they label.")
        levels = confidence if isinstance(confidence, Iterable) else [confidence]
        source = label_source("labels", labels, self._stored)
        if map:
            from jevsim.evals.importers.sheets import mapped_labels

            source = mapped_labels(source, map)
        matched = labels_of(source, self._stored, stale_share=FEW_STALE)
        tuning = None
        if tuned_on:
            tuning_run = loaded(tuned_on)._stored
            own = (
                source
                if tuned_labels is None
                else label_source("tuned_labels", tuned_labels, tuning_run)
            )
            tuning = Tuning(tuning_run, labels_of(own, tuning_run).labels)
        measure = partial(
            benchmark,
            self._stored,
            labels_path=str(source),
            target_accuracy=share("target_accuracy", target_accuracy),
            by=_names(by),
            tuned_on=tuning,
            confidences=[share("confidence", level) for level in levels],
        )
        measured = measure(matched.labels, picked_by=_picked_by(picked_by))
        tabulate_disagreements(measured.result, self._columns(None))
        listing = partial(list_run, self._stored, matched.labels, measured.result)
        result = BenchmarkResult(**asdict(measured))._keep(self._page_sources(listing))
        if limits:
            originals = without_copies(matched.labels)
            gate = partial(
                gate_benchmark,
                without_copies=measure(originals, picked_by=picked_by) if originals else None,
                run=self._stored,
                limits=limits,
                min_labels=_floor(min_labels),
                allow_simulated=allow_simulated,
            )
            result.verdict = gate(result)
            if fits_both_readings(result.result):
                by_verdict = gate(measure(matched.labels, picked_by="verdict"))
                result.verdict = under_both_readings(result.verdict, by_verdict)
            result.warnings += accepted_blind_spots(result, limits)
        mark_stale(result, matched)
        return result

    @flags_explained
    def compare(
        self,
        other: "Run | StrPath | Iterable[Run | StrPath]",
        labels: LabelData | None = None,
        *,
        shared: bool = False,
        picked_by: PickedBy | None = None,
        min_labels: int = MIN_LABELS,
        allow_simulated: bool = False,
        allow_unlabelled: bool = False,
        labels_b: LabelData | None = None,
        by: str | Iterable[str] = (),
        rubric: str | Iterable[str] = (),
        cases: Sequence[Cases] = (),
        **gates: float | None,
    ) -> ComparisonResult | VersionsResult:
        """Set this run (A) beside another (B) or a list of others, as `jevsim compare` does.

        Two runs of one judge on other outputs are two versions of an application, and `cases` may
        give the cases of each. Each gate is an argument of its own, such as `max_regression=0.05`.
        """
        limits = checked_limits("compare", gates)
        if picked_by and labels is None:
            raise InputError("--picked-by needs --labels.")
        others = other if isinstance(other, Iterable) and not isinstance(other, str) else [other]
        runs = [self, *map(loaded, others)]
        if len(runs) < 2:
            raise InputError("the list of other runs is empty. Give at least one.")
        stored = [run._stored for run in runs]
        names = [run._name for run in runs]
        source = None if labels is None else label_source("labels", labels, self._stored)
        for_versions = "max_regression" in limits or by or rubric or cases or allow_unlabelled
        source_b = source
        if labels_b is not None:
            if labels is None:
                raise InputError("--labels-b needs --labels, which then has those of A.")
            source_b = label_source("labels_b", labels_b, stored[1])
            for_versions = True
        if for_versions or (are_versions(stored) and not limits):
            if of_judges := limits.keys() - {"max_regression"}:
                raise InputError(
                    f"--{min(of_judges).replace('_', '-')} is for two judges of the same outputs. "
                    "Gate two versions of an application with --max-regression alone."
                )
            measured = compare_versions(
                _versions(runs, cases),
                (names[0], names[1]),
                None if source is None or source_b is None else (source, source_b),
                only=_names(rubric),
                by=_names(by),
                picked_by=_picked_by(picked_by),
                shared=shared,
                max_regression=limits.get("max_regression"),
            )
            measured.verdict = gate_versions(
                measured,
                min_labels=_floor(min_labels),
                allow_simulated=allow_simulated,
                allow_unlabelled=allow_unlabelled,
            )
            return VersionsResult(**asdict(measured))
        for figure in PAIRED:
            if figure.gate and figure.gate.setting in limits and labels is None:
                raise InputError(f"{figure.gate.flag} needs --labels.")
        truth = None if source is None else labels_of(source, *stored).labels
        compared = compare(stored, names, truth, _picked_by(picked_by), shared=shared)
        compared.problems += why_not_versions(stored)
        listing = partial(list_compared, stored, truth or {}, picked_by=picked_by)
        result = ComparisonResult(**asdict(compared))._keep(self._page_sources(listing, *runs[1:]))
        unjudged = unjudged_cases(self._stored, truth) if truth and not shared else 0
        originals = without_copies(truth) if truth and limits else None
        counted = compare(stored, names, originals, picked_by, shared=shared) if originals else None
        gate = partial(
            gate_comparison,
            without_copies=counted,
            run=self._stored,
            limits=limits,
            unjudged=unjudged,
            min_labels=_floor(min_labels),
            allow_simulated=allow_simulated,
        )
        result.verdict = gate(result)
        if limits and result.fits_both_readings:
            by_verdict = gate(compare(stored, names, truth, "verdict", shared=shared))
            result.verdict = under_both_readings(result.verdict, by_verdict)
        return result

    @flags_explained
    def cascade(
        self,
        second: "Run | StrPath",
        labels: LabelData,
        *,
        shared: bool = False,
        picked_by: PickedBy | None = None,
        margin: float | None = None,
        threshold: float | None = None,
    ) -> CascadeResult:
        """Try this run's judge first and the other's where it is unsure, as in `jevsim cascade`."""
        other = loaded(second)
        stored = [self._stored, other._stored]
        truth = labels_of(label_source("labels", labels, self._stored), *stored).labels
        found = cascade(
            stored,
            [self._name, other._name],
            truth,
            _picked_by(picked_by),
            shared=shared,
            margin=share("margin", margin),
            threshold=number("threshold", threshold, 0.5, 1),
        )
        thresholds = [point.threshold for point in found.curve if point.threshold]
        listing = partial(list_compared, stored, truth, picked_by=picked_by, thresholds=thresholds)
        return CascadeResult(**asdict(found))._keep(self._page_sources(listing, other))

    @flags_explained
    def recalibrate(
        self,
        tuned_on: "Run | StrPath",
        tuned_labels: LabelData,
        *,
        picked_by: PickedBy | None = None,
    ) -> "Run":
        """Return a copy whose probabilities are corrected by a labelled run of the same judge."""
        tuning_run = loaded(tuned_on)._stored
        truth = labels_of(label_source("tuned_labels", tuned_labels, tuning_run), tuning_run).labels
        stored = recalibrate(self._stored, tuning_run, truth, _picked_by(picked_by))
        give_id(stored)
        return Run(stored, inputs=self._inputs, cases=self._cases)

    @flags_explained
    def sample(
        self,
        n: int,
        queue: StrPath,
        *,
        seed: int = 0,
        rubric: str | Iterable[str] = (),
        cases: Cases | None = None,
        map: Mapping[str, str] | None = None,
        rubrics: Data | None = None,
    ) -> "QueueRound":
        """Add `n` checks to a new or begun queue, as `jevsim sample` does."""
        from jevsim.evals.labelling.sampling import add_round

        texts = RunSources(
            run_path=self._path,
            cases=None if cases is None else case_source(cases),
            rubrics=None if rubrics is None else source_of("rubrics", rubrics),
            inputs=self._inputs,
        )
        named = (source for source in (texts.cases, texts.rubrics) if isinstance(source, Path))
        refuse_overwrite(Path(queue), self._path, *named)
        if map:
            from jevsim.evals.importers.sheets import mapped_cases

            texts = replace(texts, cases=mapped_cases(texts.cases, map)[0])
        return add_round(
            self._stored,
            Path(queue),
            number("n", n or 0, 1, math.inf, whole=True),
            seed=number("seed", seed, -math.inf, math.inf, whole=True),
            only=_names(rubric),
            texts=texts,
        )

    @flags_explained
    def sample_versions(
        self,
        other: "Run | StrPath",
        n: int,
        queue: StrPath,
        *,
        seed: int = 0,
        rubric: str | Iterable[str] = (),
        cases: Sequence[Cases] = (),
        rubrics: Data | None = None,
    ) -> "QueueRound":
        """Add `n` outputs of this version and another to a queue, as `jevsim sample A B` does."""
        from jevsim.evals.labelling.version_sampling import add_version_round

        runs = [self, loaded(other)]
        named = (Path(x) for x in (*cases, rubrics) if isinstance(x, str | PathLike))
        refuse_overwrite(Path(queue), *(run._path for run in runs), *named)
        return add_version_round(
            _versions(runs, cases, rubrics),
            Path(queue),
            number("n", n or 0, 1, math.inf, whole=True),
            seed=number("seed", seed, -math.inf, math.inf, whole=True),
            only=_names(rubric),
        )

    @flags_explained
    def more_labels(
        self,
        labels: LabelData | None = None,
        *,
        margin: float | None = None,
        target_accuracy: float | None = None,
        rubric: str | Iterable[str] = (),
    ) -> "MoreLabels":
        """Estimate how many labels give rates within ±`margin`, or a certified threshold."""
        from jevsim.evals.labelling.sampling import more_labels

        if margin is None and target_accuracy is None:
            raise InputError("say what the labels are for, with --margin or --target-accuracy.")
        return more_labels(
            self._stored,
            None if labels is None else label_source("labels", labels, self._stored),
            margin=number("margin", margin, 0.0001, 0.5),
            target_accuracy=share("target_accuracy", target_accuracy),
            only=_names(rubric),
        )

    def report(
        self,
        path: StrPath | None = None,
        *,
        cases: Cases | None = None,
        rubrics: Data | None = None,
        without_text: bool = False,
        format: Format = None,
    ) -> str:
        """Return the run's page, and write it to `path` if one is given.

        An HTML page holds every check with its case's text, unless `without_text` is set. `cases`
        and `rubrics` are the run's, if they are not found nearby.
        """
        refuse_overwrite(Path(path) if path else None, *self._inputs)
        return write_report(self._report(cases, rubrics, without_text=without_text), path, format)

    def __repr__(self) -> str:
        kind = "simulated" if self.simulated else f"{self.mode}, {self.model}"
        counts = "".join(f", {n:,} {status}" for status, n in self.counts.items() if n)
        return f"<Run {self.id} ({kind}): {plural(len(self.cases), 'case')}{counts}>"

    def _repr_html_(self) -> str:
        return self._report().notebook()

    @property
    def _name(self) -> str | None:
        return self._path.name if self._path else None

    def _report(
        self, cases: Cases | None = None, rubrics: Data | None = None, *, without_text: bool = False
    ) -> Report:
        page = self._page_sources(partial(list_run, self._stored, {}, None)).given(cases, rubrics)
        return page.listed(run_report(self._stored, page.excerpts()), without_text=without_text)

    def _page_sources(
        self, listing: Callable[[PageText | None], CheckList], *others: "Run"
    ) -> PageSources:
        """Say where a page of this run, or of it beside others, finds its checks and their text."""
        # A file is looked for again, as it may have moved or changed since the run.
        given = None if isinstance(self._cases, Path) else self._cases
        sources = RunSources(run_path=self._path, cases=given, rubrics=None, inputs=self._inputs)
        return PageSources([run._stored for run in (self, *others)], sources, listing)

    def _version(self, cases: Cases | None, rubrics: Data | None) -> Version:
        """Join the run with these cases and rubrics, or else with its own if they can be found."""
        sources = RunSources(
            run_path=self._path,
            cases=None if cases is None else case_source(cases),
            rubrics=None if rubrics is None else source_of("rubrics", rubrics),
            inputs=self._inputs,
        )
        if cases is None and not isinstance(self._cases, Path):
            sources = replace(sources, cases=self._cases)
        return find_version(self._stored, sources)

    def _columns(self, cases: Cases | None) -> CaseColumns:
        """Take ids and texts from these cases, or else from the run's own if they are at hand."""
        if cases is not None:
            return CaseColumns(self._stored, case_source(cases))
        is_gone = isinstance(self._cases, Path) and not self._cases.is_file()
        return CaseColumns(self._stored, None if is_gone else self._cases)

    def _row(self, case: CaseResult, check: Check | None) -> CheckRow:
        scores = check.scores if check else None
        answer = sole_answer(check) if check else None
        return CheckRow(
            case_id=case.case_id,
            repeat=case.repeat,
            rubric_id=check.rubric_id if check else None,
            status=check.status if check else "error",
            p_pass=scores.acceptable if scores else None,
            p_fail=scores.unacceptable if scores else None,
            score=check.score if check else None,
            pick=pick_of(answer)[0] if answer else None,
            reason=check.reason if check else str(case.error),
            model=model_of(case, check),
            simulated=self.simulated,
            metadata=dict(case.metadata or {}),
        )


class IncompleteRunError(JevsimError):
    """A run had errors or no cases. Its `run` holds the answers, which may have been paid for."""

    run: Run


def _versions(
    runs: Sequence[Run], cases: Sequence[Cases], rubrics: Data | None = None
) -> tuple[Version, Version]:
    """Join two versions' runs with their cases, of which `cases` has both or neither."""
    if len(runs) != 2:
        raise InputError(f"{TWO_AT_A_TIME}.")
    if not isinstance(cases, list | tuple) or len(cases) not in (0, 2):
        raise InputError("two versions have two datasets. Give --dataset twice, with A's first.")
    of_a, of_b = cases or (None, None)
    return runs[0]._version(of_a, rubrics), runs[1]._version(of_b, rubrics)


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _floor(min_labels: int) -> int:
    return int(number("min_labels", min_labels or 0, 1, math.inf, whole=True))


def _picked_by(word: PickedBy | None) -> PickedBy | None:
    if word not in ("verdict", "class", None):
        raise InputError(f'picked_by is {word!r}. Use "verdict" or "class".')
    return word


def loaded(run: Run | StrPath) -> Run:
    """The run itself, or the one in the file at this path."""
    # What `evaluate` returns holds its run.
    if isinstance(held := getattr(run, "run", None), Run):
        return held
    if not isinstance(run, Run | str | PathLike):
        raise InputError(f"a {type(run).__name__} is not a run. Give a Run, or the path of one.")
    return run if isinstance(run, Run) else Run.load(run)
