"""The results of `evaluate`, as a run."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from jevsim.core.modes import Mode
from jevsim.core.secrets import Scrubber
from jevsim.evals.cases.cases import Case
from jevsim.evals.judges.judge import AND, SIMULATED_INFO, combined, names_of
from jevsim.evals.judges.usage import RequestInfo, Usage
from jevsim.evals.metrics.evaluator import Evaluator
from jevsim.evals.metrics.results import Evaluation, MetricData
from jevsim.evals.rubrics.checks import Check, Status
from jevsim.evals.rubrics.given_metrics import rubric_of
from jevsim.evals.run.format import CaseResult, DatasetInfo, ProviderInfo, RubricInfo, StoredRun
from jevsim.evals.run.groups import EqualInputs
from jevsim.evals.run.summary import Tally
from jevsim.evals.run.writer import give_id

_STATUSES: dict[bool | None, Status] = {True: "pass", False: "fail", None: "skipped"}


def stored_run(
    evaluation: Evaluation,
    cases: Sequence[Case],
    evaluators: dict[str, Any],
    mode: Mode,
    scrubber: Scrubber,
) -> StoredRun:
    """Make a run of an evaluation. `evaluators` are by the ids of their rubrics."""
    inputs = EqualInputs()
    tally = Tally()
    results = []
    content = sha256()
    for case, result in zip(cases, evaluation.test_results, strict=True):
        results.append(_case_result(case, result.metrics_data, evaluators))
        results[-1].grouped_with = inputs.earlier(case)
        tally.add(results[-1], len(result.metrics_data))
        content.update(f"{case.id}\n{case.fingerprint()}\n".encode())
    rubrics = []
    for name, evaluator in evaluators.items():
        info = RubricInfo(id=name, kind="deepeval", required=not evaluator.blank.flaky)
        if isinstance(evaluator, Evaluator):
            rubric = rubric_of(name, evaluator)
            info.kind, info.fingerprint = rubric.kind, rubric.fingerprint()
        elif _fails_high_scores(evaluation, evaluator.blank.name):
            info.low_is_good = True
        rubrics.append(info)
    cost = evaluation.evaluation_cost
    run = StoredRun(
        mode=mode,
        simulated=evaluation.simulated or mode == "simulated",
        provider=ProviderInfo(model=names_of(tally.models) or None),
        dataset=DatasetInfo("cases", content.hexdigest()[:16], len(cases)),
        rubrics=rubrics,
        settings=_mixed_models(results),
        cost=None if cost is None else {"estimatedUsd": round(cost, 9)},
        summary=tally.summary(),
        cases=results,
    )
    run = scrubber.copy(run)
    give_id(run)
    return run


def _fails_high_scores(evaluation: Evaluation, name: str) -> bool:
    """Tell a metric's direction by its verdicts, since deepeval's metrics don't declare one."""
    as_if_low_is_good = [
        data.success == (data.score < data.threshold)
        for result in evaluation.test_results
        for data in result.metrics_data
        if data.name == name
        and data.score is not None
        and data.threshold is not None
        and data.score != data.threshold
    ]
    return bool(as_if_low_is_good) and all(as_if_low_is_good)


def _case_result(case: Case, measured: list[MetricData], evaluators: dict[str, Any]) -> CaseResult:
    by_name = {data.name: data for data in measured}
    checks = []
    for rubric_id, evaluator in evaluators.items():
        check = Check(case_id=case.id, rubric_id=rubric_id, status="skipped", question_keys=[])
        checks.append(check)
        if data := by_name.get(evaluator.blank.name):
            check.status = "error" if data.score is None else _STATUSES[data.success]
            check.reason = data.error or data.reason
            check.model = data.evaluation_model
            check.question_keys = None
            check.score = None if data.score is None else float(data.score)
            check.breakdown = data.score_breakdown
        elif evaluator.conversational == bool(case.turns):
            check.status = "review"
            check.reason = "Not judged: the case lacks a field that the metric lists."
        else:
            check.reason = "The metric is for the other kind of test case."
    return CaseResult(
        case_id=case.id,
        fingerprint=case.fingerprint(),
        checks=checks,
        request=combined(_request(data) for data in measured if data.score is not None),
        error=next((data.error for data in measured if data.error), None),
        metadata=case.metadata,
    )


def _request(data: MetricData) -> RequestInfo:
    if data.simulated:
        return SIMULATED_INFO
    usage = Usage(data.input_tokens, data.output_tokens)
    return RequestInfo(model=data.evaluation_model, usage=usage)


def _mixed_models(results: list[CaseResult]) -> dict[str, Any]:
    """Return the setting that names the metrics which several models answered, if any were."""
    models: dict[str, set[str]] = {}
    for result in results:
        for check in result.checks:
            if check.model:
                models.setdefault(check.rubric_id, set()).update(check.model.split(AND))
    mixed = {name: sorted(found) for name, found in models.items() if len(found) > 1}
    return {"mixedModels": mixed} if mixed else {}
