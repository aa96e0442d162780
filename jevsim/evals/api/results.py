"""Results as a program holds them: the files' fields, and ways to show them."""

from pathlib import Path
from typing import Self

from msgspec.structs import asdict

from jevsim.core.text import plural
from jevsim.evals.api.arguments import Cases, StrPath
from jevsim.evals.api.given_data import case_source
from jevsim.evals.benchmark.format import Benchmark
from jevsim.evals.benchmark.report import benchmark_report
from jevsim.evals.compare.cascade_format import Cascade
from jevsim.evals.compare.cascade_report import cascade_report
from jevsim.evals.compare.format import Comparison
from jevsim.evals.compare.report import comparison_report
from jevsim.evals.compare.versions.format import VersionComparison
from jevsim.evals.compare.versions.report import answer, versions_report
from jevsim.evals.figures.format import Verdict
from jevsim.evals.report.report import Report
from jevsim.evals.report.saving import PageFormat, save_result, write_report
from jevsim.evals.run.excerpts import Excerpts
from jevsim.evals.run.format import StoredRun

Format = PageFormat | None


class BenchmarkResult(Benchmark, dict=True):
    """A run measured against labels, as `Run.benchmark` returns it.

    It is false if a gate was set and did not pass, so it can be asserted as it is.
    """

    @classmethod
    def _of(cls, measured: Benchmark, run: StoredRun) -> Self:
        result = cls(**asdict(measured))
        # Its page quotes from the run, which is no field because the file doesn't hold it.
        result.__dict__["quoted"] = run
        return result

    def save(self, path: StrPath) -> None:
        """Write it as JSON, or as a page if `path` ends in .html or .md."""
        save_result(self, self._report(None), Path(path))

    def report(
        self, path: StrPath | None = None, *, cases: Cases | None = None, format: Format = None
    ) -> str:
        """Return the benchmark's page, and write it to `path` if one is given.

        With `cases` it quotes whole responses.
        """
        return write_report(self._report(cases), path, format)

    def __bool__(self) -> bool:
        return self.verdict is None or self.verdict.outcome == "passed"

    def __repr__(self) -> str:
        kind = " (simulated)" if self.run.simulated else ""
        labelled = plural(self.result.sample_count, "labelled check")
        return f"<BenchmarkResult{kind}: {labelled}{_outcome(self.verdict)}>"

    def _repr_html_(self) -> str:
        return self._report(None).notebook()

    def _report(self, cases: Cases | None) -> Report:
        source = None if cases is None else case_source(cases)
        return benchmark_report(self, Excerpts(self.__dict__.get("quoted"), source))


class ComparisonResult(Comparison):
    """Runs set side by side, as `Run.compare` returns them.

    It is false if a gate did not pass, or if the runs can't be compared in full.
    """

    def save(self, path: StrPath) -> None:
        """Write it as JSON, or as a page if `path` ends in .html or .md."""
        save_result(self, comparison_report(self), Path(path))

    def report(self, path: StrPath | None = None, *, format: Format = None) -> str:
        """Return the comparison's page, and write it to `path` if one is given."""
        return write_report(comparison_report(self), path, format)

    def __bool__(self) -> bool:
        return self.verdict is not None and self.verdict.outcome == "passed"

    def __repr__(self) -> str:
        kind = " (simulated)" if self.simulated else ""
        flips = f"{len(self.flips):,} of {plural(self.compared, 'check')} flipped"
        return f"<ComparisonResult{kind}: {flips}{_outcome(self.verdict)}>"

    def _repr_html_(self) -> str:
        return comparison_report(self).notebook()


class VersionsResult(VersionComparison):
    """Two versions of an application, as `Run.compare` returns them.

    It is false if `max_regression` was set and not met, or if they can't be compared in full.
    """

    def save(self, path: StrPath) -> None:
        """Write it as JSON, or as a page if `path` ends in .html or .md."""
        save_result(self, versions_report(self), Path(path))

    def report(self, path: StrPath | None = None, *, format: Format = None) -> str:
        """Return the comparison's page, and write it to `path` if one is given."""
        return write_report(versions_report(self), path, format)

    def __bool__(self) -> bool:
        return self.verdict is not None and self.verdict.outcome == "passed"

    def __repr__(self) -> str:
        kind = " (simulated)" if self.simulated else ""
        return f"<VersionsResult{kind}: {answer(self).removesuffix('.')}{_outcome(self.verdict)}>"

    def _repr_html_(self) -> str:
        return versions_report(self).notebook()


class CascadeResult(Cascade):
    """The advice on a cascade of two judges, as `Run.cascade` returns it.

    With a `threshold`, it can be the `judge` of `jevsim.run`.
    """

    def save(self, path: StrPath) -> None:
        """Write it as JSON, or as a page if `path` ends in .html or .md."""
        save_result(self, cascade_report(self), Path(path))

    def report(self, path: StrPath | None = None, *, format: Format = None) -> str:
        """Return the cascade's page, and write it to `path` if one is given."""
        return write_report(cascade_report(self), path, format)

    def __repr__(self) -> str:
        kind = " (simulated)" if self.simulated else ""
        return f"<CascadeResult{kind}: {self.reason}>"

    def _repr_html_(self) -> str:
        return cascade_report(self).notebook()


def _outcome(verdict: Verdict | None) -> str:
    """Say which gates did not pass, for the repr that a failed assertion shows."""
    if verdict is None or not (verdict.gates or verdict.obstacles):
        return ""
    unmet = []
    for gate in verdict.gates:
        if not gate.passed:
            value = "n/a" if gate.value is None else f"{gate.value:.4g}"
            if isinstance(gate.low, float) and isinstance(gate.high, float):
                value += f" ({gate.low:.4g} to {gate.high:.4g})"
            unmet.append(f"{gate.name} is {value} but must be at {gate.bound} {gate.limit:g}")
    return "; ".join(["", verdict.outcome, *unmet, *verdict.obstacles])
