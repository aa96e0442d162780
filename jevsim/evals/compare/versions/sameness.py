"""Telling what differs between two runs: the judge, the outputs or the inputs."""

from collections.abc import Sequence

from msgspec.structs import replace

from jevsim.core.errors import JevsimError
from jevsim.core.text import clip
from jevsim.evals.benchmark.cautions import run_info
from jevsim.evals.cases.cases import Case
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.run.format import KeptCase, StoredRun

TWO_AT_A_TIME = "versions of an application are compared two at a time. Give only A and B"

# The entries of a run's settings that shape its verdicts, with what a message calls them.
_SETTINGS = {
    "judge": "the judge",
    "recalibration": "the recalibration",
    "maxChars": "`maxChars`",
    "headShare": "`headShare`",
}


def are_versions(runs: Sequence[StoredRun]) -> bool:
    """Tell whether these are two runs of one judge on other texts."""
    if len(runs) != 2 or not all(map(_names_its_texts, runs)):
        return False
    return _texts_differ(*runs) and not _judging_differences(*runs)


def why_not_versions(runs: Sequence[StoredRun]) -> list[str]:
    """Say why runs whose texts differ from the first's are not compared as versions."""
    edited = [run for run in runs[1:] if _texts_differ(runs[0], run)]
    differences = [name for run in edited for name in _judging_differences(runs[0], run)]
    if differences:
        return [f"both the texts and the judging changed: {_confounded(differences)}"]
    if edited and len(runs) > 2:
        return [TWO_AT_A_TIME]
    if are_versions(runs):
        return ["these are two versions of an application, whose gate is --max-regression"]
    return []


def _names_its_texts(run: StoredRun) -> bool:
    return all(case.fingerprint for case in run.cases)


def _texts_differ(a: StoredRun, b: StoredRun) -> bool:
    """Tell whether some case has another text in each run."""
    before = {case.case_id: case.fingerprint for case in a.cases}
    return any(
        case.fingerprint and before.get(case.case_id) not in (None, case.fingerprint)
        for case in b.cases
    )


def _judging_differences(a: StoredRun, b: StoredRun) -> list[str]:
    """Name whatever could give the same output another verdict in each run."""
    if a.simulated != b.simulated:
        return ["the judge, which is simulated in one run only"]
    found = [name for key, name in _SETTINGS.items() if a.settings.get(key) != b.settings.get(key)]
    models = [run_info(run).model for run in (a, b)]
    if all(models) and models[0] != models[1]:
        found.append(f"the judge's model ({clip(' and '.join(map(str, models)), 200)})")
    if _profile(a) != _profile(b):
        found.append("the simulated judge's profile")
    before, after = _own_thresholds(a), _own_thresholds(b)
    if a.thresholds != b.thresholds or any(after.get(name, x) != x for name, x in before.items()):
        found.append("the thresholds")
    rubrics = {rubric.id: (rubric.fingerprint, rubric.split) for rubric in a.rubrics}
    for rubric in b.rubrics:
        if rubrics.get(rubric.id) not in (None, (rubric.fingerprint, rubric.split)):
            found.append(f"the rubric {clip(rubric.id)!r}")
    return found


def _confounded(differences: list[str]) -> str:
    """Say why runs that differ in their judging too say nothing about two versions."""
    named = " and in ".join(dict.fromkeys(differences))
    return (
        f"the runs differ in {named}, so a change in their verdicts can't be put down to the "
        "outputs. Run both versions with the same judge, rubrics and thresholds"
    )


def refuse_unless_versions(a: StoredRun, b: StoredRun) -> None:
    """Raise an error, which exits 2, unless the runs are two versions under one judge."""
    if differences := _judging_differences(a, b):
        raise JevsimError(f"{_confounded(differences)}.")
    for letter, run in zip("AB", (a, b), strict=True):
        if not _names_its_texts(run):
            raise JevsimError(
                f"run {letter} does not say which texts it judged, so there is no telling which "
                "outputs changed. Judge both versions with `jevsim run`."
            )


def have_same_input(a: Case, b: Case) -> bool:
    """Tell whether two versions were asked the same. An application may return its `context`."""
    if isinstance(a, KeptCase) and isinstance(b, KeptCase) and a.given_as == b.given_as:
        return True
    if all(case.context in (None, case.retrieval_context) for case in (a, b)):
        # Their sources are what each version retrieved.
        a, b = replace(a, context=None), replace(b, context=None)
    return input_of(a) == input_of(b)


def input_of(case: Case) -> object:
    """Return what a case asks and is held to, without what the application did or was prompted by.

    A new version may have another system message, and retrieve, call and say other things.
    """
    asked = [message.content for message in case.messages or () if message.role == "user"]
    if not case.scenario:
        # What a user says later depends on the replies.
        asked += [turn.content for turn in case.turns or () if turn.role == "user"][:1]
    stated = case.state.get("input") if isinstance(case.state, dict) else None
    given = case.input, asked, stated, case.context, case.scenario, case.user_description
    standards = case.policy, case.expected_output, case.expected_outcome, case.expected_tools
    return given, standards


def _own_thresholds(run: StoredRun) -> dict[str, Thresholds]:
    """Return each rubric's thresholds, which only its checks hold."""
    checks = (check for case in run.cases for check in case.checks)
    return {check.rubric_id: check.thresholds for check in checks if check.thresholds}


def _profile(run: StoredRun) -> object:
    simulation = run.settings.get("simulation")
    return simulation.get("profile") if isinstance(simulation, dict) else None
