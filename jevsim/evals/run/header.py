"""What a run says about itself, above its cases."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import msgspec

from jevsim.core.modes import Mode
from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.evals.judges.judge import names_of
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.rubrics.kind import Kind
from jevsim.evals.rubrics.question import QuestionKind
from jevsim.evals.run.config import Config
from jevsim.evals.run.format import CaseResult, DatasetInfo, ProviderInfo, RubricInfo, StoredRun
from jevsim.evals.run.jobs import JobPlanner
from jevsim.evals.run.judges import RunJudges
from jevsim.evals.run.summary import Tally
from jevsim.record.cassette.exchange import now


class HeaderBuilder:
    """Builds a run's header from its results as they stream past.

    Nothing in the header depends on the clock, the folder or the concurrency, unless the run was
    live.
    """

    def __init__(self, mode: Mode, config: Config, planner: JobPlanner, judges: RunJudges) -> None:
        self._judges = judges
        self._mode = mode
        self._config = config
        self._planner = planner
        has_simulated_outputs = bool(planner.outputs and planner.outputs.simulated)
        self._tally = Tally(simulated=mode == "simulated" or has_simulated_outputs)
        self._content = sha256()
        self._reason_models: set[str] = set()

    def add(self, result: CaseResult, requests: int) -> None:
        self._tally.add(result, requests)
        for check in result.checks:
            if check.reason_model:
                self._reason_models.add(check.reason_model)
        if not result.repeat:
            self._content.update(f"{result.case_id}\n{result.fingerprint}\n".encode())

    def finish(
        self, newest_recording: str, simulation: dict[str, Any] | None, warnings: Sequence[str]
    ) -> StoredRun:
        """Return the run so far, with no cases and no id."""
        planner = self._planner
        tally = self._tally
        mode = self._mode
        summary = tally.summary()
        judges = self._judges
        model = names_of(tally.models)
        is_simulator = mode == "simulated" or model == SIMULATED_MODEL
        provider = "jevsim" if is_simulator else judges.maker(model or planner.model)
        created_at = now() if mode == "live" else newest_recording
        cases = summary.case_count // planner.repeats
        settings: dict[str, Any] = {
            "limit": planner.limit,
            "repeats": planner.repeats,
            "maxChars": planner.max_chars,
        }
        if planner.head_share is not None:
            settings["headShare"] = planner.head_share
        if outputs := planner.outputs:
            settings["app"] = {"function": outputs.name, "simulated": outputs.simulated}
            if outputs.volatile:
                settings["volatile"] = outputs.volatile
            warnings = [*outputs.warnings, *warnings]
        settings |= judges.describe()
        if mixed := judges.mixed_models():
            settings["mixedModels"] = mixed
        if warnings := [*warnings, *judges.warnings()]:
            settings["warnings"] = list(warnings)
        if self._reason_models:
            settings["reasonModels"] = sorted(self._reason_models)
        if (redact := self._config.redact).fields or redact.secret_variables:
            # A page of this run keeps the same out, wherever it is made.
            settings["redacted"] = {
                "fields": redact.fields,
                "secretVariables": redact.secret_variables,
            }
        if simulation:
            settings["simulation"] = simulation
        return StoredRun(
            created_at=created_at if created_at and not tally.simulated else None,
            mode=mode,
            simulated=tally.simulated,
            provider=ProviderInfo(provider, model or None, planner.model),
            provenance=self._config.provenance,
            dataset=DatasetInfo(planner.dataset.name, self._content.hexdigest()[:16], cases),
            rubrics=list(map(_describe_rubric, planner.kinds)),
            thresholds=self._config.thresholds.over(Thresholds()),
            settings=settings,
            cost=judges.cost(summary.usage, model),
            summary=summary,
            cases=[],
        )


def _describe_rubric(kind: Kind) -> RubricInfo:
    rubric = kind.rubric
    scale = kind.scale if isinstance(kind, QuestionKind) else None
    return RubricInfo(
        id=rubric.id,
        version=rubric.version,
        kind=rubric.kind,
        severity=rubric.severity,
        required=rubric.required,
        fingerprint=rubric.fingerprint(),
        split=kind.split or msgspec.UNSET,
        levels=scale.names if scale else msgspec.UNSET,
    )
