"""What came of a run, and whether that is complete."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from jevsim.core.errors import MissError
from jevsim.core.text import clip, plural
from jevsim.evals.run.config import Config
from jevsim.evals.run.format import StoredRun, Summary


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Where a run was written, and what went wrong in it."""

    path: Path
    # The run without its cases, which are only in the file.
    header: StoredRun
    summary: Summary
    # The ids of the cases with a miss.
    missed: list[str]
    miss_error: MissError | None
    # The first few cases that ended in another error, each with that error.
    errors: list[tuple[str, str]]
    # The requests that a recording could not store, and why the first reason was not written.
    unrecorded: int
    reason_error: str | None
    # The keys that were replayed or recorded.
    used_keys: Collection[str]
    # Why one of the application's calls was refused, as when its host is blocked.
    app_fault: str | None = None

    def why_incomplete(self, config: Config, *, allow_errors: bool = False) -> str | None:
        """Why a run that had no miss is incomplete all the same, or None if it is complete."""
        if self.summary.case_errors and not allow_errors:
            lines = [f"{plural(self.summary.case_errors, 'case')} ended in an error, among them:"]
            lines += [f"  {clip(case)}: {clip(error, 300)}" for case, error in self.errors]
            return "\n".join(lines)
        return self.recording_problem() or empty_dataset_problem(self.summary.case_count, config)

    def recording_problem(self) -> str | None:
        """Why this run did not replay, or would not. As with a miss, no setting excuses it."""
        if self.app_fault:
            return (
                f"a call of the application was refused: {self.app_fault}\n"
                "A run takes such settings from `[record]` in jevsim.toml."
            )
        if not self.unrecorded:
            return None
        cause = f" A reason failed: {clip(self.reason_error, 300)}." if self.reason_error else ""
        return (
            f"{plural(self.unrecorded, 'request')} got no reply that could be recorded, so a "
            f"replay would miss.{cause} Run this again to ask for only what is missing."
        )


def empty_dataset_problem(cases: int, config: Config) -> str | None:
    """What to say of a dataset with no cases, unless the config allows that."""
    if cases or config.ci.allow_empty_dataset:
        return None
    return "the dataset has no cases. If it may be empty, set ci.allowEmptyDataset in the config."
