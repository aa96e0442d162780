"""The judge's verdicts, which come from the run and never from the queue."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from jevsim.evals.rubrics.checks import Status
from jevsim.evals.run.format import read_run


class JudgeVerdict(msgspec.Struct, rename="camel"):
    status: Status
    fail_probability: float | None
    reason: str | None
    simulated: bool
    # Whether another repeat of the case came out otherwise. The first repeat is the one shown.
    varies: bool


class RunVerdicts:
    def __init__(self, path: Path) -> None:
        run = read_run(path)
        self.path = path
        self.simulated = run.simulated
        self._fingerprints = {case.case_id: case.fingerprint for case in run.cases}
        self._verdicts: dict[tuple[str, str], JudgeVerdict] = {}
        for case in sorted(run.cases, key=lambda case: case.repeat):
            for check in case.checks:
                failing = check.scores.unacceptable if check.scores else None
                verdict = JudgeVerdict(check.status, failing, check.reason, run.simulated, False)
                first = self._verdicts.setdefault((case.case_id, check.rubric_id), verdict)
                first.varies |= first.status != check.status

    def of(self, row: Mapping[str, str]) -> JudgeVerdict | None:
        """None if the run lacks the check, or judged another text under the same id."""
        judged = self._fingerprints.get(row["caseId"])
        if judged and judged != row.get("fingerprint", judged):
            return None
        return self._verdicts.get((row["caseId"], row["rubricId"]))
