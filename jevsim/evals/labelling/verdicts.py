"""The judge's verdicts on the rows of a queue, read from the run."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from jevsim.core.wire.answers import pick_of
from jevsim.evals.benchmark.answers import sole_answer
from jevsim.evals.cases.offered import offered_in
from jevsim.evals.rubrics.checks import Status
from jevsim.evals.run.format import read_run


class JudgeVerdict(msgspec.Struct, rename="camel"):
    """The judge's verdict on one check, as the page shows it."""

    status: Status
    fail_probability: float | None
    reason: str | None
    simulated: bool
    # Whether another repeat of the case came out otherwise. The first repeat is the one shown.
    varies: bool
    # For a row that offers answers: the one that it picked.
    pick: str | None
    pick_probability: float | None

    def sureness(self) -> float:
        """Return the probability that the judge gave to what it said."""
        if self.pick and self.pick_probability is not None:
            return self.pick_probability
        failing = self.fail_probability or 0
        return max(failing, 1 - failing)


class RunVerdicts:
    """The judge's verdicts, which come from the run and never from the queue."""

    def __init__(self, path: Path) -> None:
        run = read_run(path)
        self.simulated = run.simulated
        self._fingerprints = {case.case_id: case.fingerprint for case in run.cases}
        self._verdicts: dict[tuple[str, str], JudgeVerdict] = {}
        self._scores: set[str] = set()
        for case in sorted(run.cases, key=lambda case: case.repeat):
            for check in case.checks:
                failing = check.scores.unacceptable if check.scores else None
                answer = sole_answer(check)
                pick, chance = pick_of(answer) if answer else (None, None)
                verdict = JudgeVerdict(
                    check.status, failing, check.reason, run.simulated, False, pick, chance
                )
                if answer and answer.type == "score":
                    self._scores.add(check.rubric_id)
                first = self._verdicts.setdefault((case.case_id, check.rubric_id), verdict)
                first.varies |= first.status != check.status
                if check.status == "skipped":
                    first.varies |= first.pick != pick

    def of(self, row: Mapping[str, str]) -> JudgeVerdict | None:
        """Return the verdict on a row, or None if the run lacks it or judged another text."""
        judged = self._fingerprints.get(row["caseId"])
        if judged and judged != row.get("fingerprint", judged):
            return None
        verdict = self._verdicts.get((row["caseId"], row["rubricId"]))
        if verdict is None or verdict.pick is None:
            return verdict
        offered = offered_in(row)
        if offered is None:
            return msgspec.structs.replace(verdict, pick=None)
        if row["rubricId"] not in self._scores:
            return verdict
        levels = {str(place): name for place, name in enumerate(offered.options)}
        return msgspec.structs.replace(verdict, pick=levels.get(verdict.pick))
