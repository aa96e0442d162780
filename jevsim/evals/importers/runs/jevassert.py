"""A jevassert pack's predictions as a run, and its expected answers as labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.evals.cases.labels import Label
from jevsim.evals.importers.runs.imported import (
    Imported,
    answer_check,
    answer_label,
    assemble,
    error_check,
)
from jevsim.evals.importers.runs.jevassert_pack import Pack, Prediction, read_pack, read_predictions
from jevsim.evals.judges.usage import RequestInfo, Usage
from jevsim.evals.run.format import CaseResult, RubricInfo


def import_jevassert(source: Path, predictions: Sequence[Path] = ()) -> Imported:
    """Import a pack. Several files of `predictions` become the repeats of one run."""
    pack = read_pack(source)
    paths = predictions or [pack.predictions]
    cases = [
        _case(pack, prediction, repeat)
        for repeat, path in enumerate(paths)
        for prediction in read_predictions(pack, path)
    ]
    rubrics = [RubricInfo(id=key, version=pack.version, kind="question") for key in pack.questions]
    run = assemble("jevassert", pack.folder, None, rubrics, cases)
    run.provenance["predictions"] = [path.name for path in paths]
    return Imported(run, list(_labels(pack)))


def _case(pack: Pack, prediction: Prediction, repeat: int) -> CaseResult:
    case_id = prediction.case_id
    usage = prediction.usage
    error = str(prediction.error) if prediction.error else None
    checks = []
    for key, question in pack.questions.items():
        if error:
            checks.append(error_check(case_id, key, error))
        else:
            options = question.wire().options()
            given = prediction.answers.get(key)
            checks.append(answer_check(case_id, key, question.type, options, given))
    request = RequestInfo(
        model=prediction.model,
        latency_ms=prediction.latency_ms,
        usage=Usage(usage.input_tokens, usage.output_tokens) if usage else None,
    )
    return CaseResult(case_id=case_id, repeat=repeat, checks=checks, request=request, error=error)


def _labels(pack: Pack) -> Iterator[Label]:
    path = pack.folder / "cases.jsonl"
    for line, case in pack.cases.values():
        for key, expected in case.expect.items():
            if (question := pack.questions.get(key)) is None:
                remedy = suggest(key, pack.questions)
                raise InputError(f"the pack has no question {clip(key)!r}. {remedy}", path, line)
            if expected is None:
                continue
            options = question.wire().options()
            # A pack names its levels, and Jev numbers them.
            names = tuple(question.levels) if question.type == "score" else options
            label = Label(case.id, key, answer=expected)
            name = label.option(names)
            option = options[names.index(name)] if name else label.option(options)
            if option is None:
                remedy = suggest(str(expected), names)
                raise InputError(f"`{key}` can't be {clip(str(expected))!r}. {remedy}", path, line)
            yield answer_label(case.id, key, question.type, option)
