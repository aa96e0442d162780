"""The keys of a project's file that set up a run. `core.project` finds the file."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from jevsim.core.documents import Probability, StrictStruct, fit
from jevsim.core.errors import InputError
from jevsim.core.files import read_document
from jevsim.core.project import (
    FILE_NAMES,
    PYPROJECT,
    beside,
    find_project_files,
    project_table,
    read_project_file,
)
from jevsim.core.spelling import fold
from jevsim.evals.judges.names import cascade_file
from jevsim.evals.judges.usage import Pricing
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.rubrics.format import ThresholdSetting
from jevsim.evals.rubrics.shortening import DEFAULT_MAX_CHARS
from jevsim.evals.run.scalings import Scaling

CONCURRENCY = 4
MAX_CONCURRENCY = 512

Count = Annotated[int, msgspec.Meta(ge=0)]


class ProviderSetting(StrictStruct):
    # `fixture` is jeval's word for simulated.
    mode: Literal["live", "record", "replay", "simulated", "fixture"] | None = None
    model: str | None = None
    # The LLM that writes metrics' reasons, where a rubric names none.
    reason_model: str | None = None
    fixtures: str | None = None
    strict_fixtures: bool = False


class Digest(StrictStruct):
    max_chars: Annotated[int, msgspec.Meta(ge=200)] = DEFAULT_MAX_CHARS
    head_share: Probability | None = None


class Gates(StrictStruct):
    max_failures: Count = 0
    max_critical_failures: Count = 0
    max_review_rate: Probability = 0.0
    min_decided_coverage: Probability = 1.0
    allow_errors: bool = False
    allow_skipped_required: bool = False
    allow_empty_dataset: bool = False
    allow_simulated: bool = False
    allow_mixed_models: bool = False


class Redaction(StrictStruct):
    # Names of environment variables, since a config is no place for the secrets themselves.
    secret_variables: list[str] = []
    fields: list[str] = []


class StageSetting(StrictStruct):
    judge: str
    pricing: Pricing | None = None
    recalibration: dict[str, Scaling] = {}


class CascadeSetting(StrictStruct):
    """What `cascade:FILE` stands for. A run keeps it whole, so it replays without that file."""

    first: StageSetting
    second: StageSetting
    threshold: Annotated[float, msgspec.Meta(ge=0.5, le=1)]


class Config(StrictStruct, kw_only=True):
    dataset: str | None = None
    rubrics: str | None = None
    output: str | None = None
    cassette: str | None = None
    labels: str | None = None
    truth: str | None = None
    judge: str | CascadeSetting | None = None
    recalibration: dict[str, Scaling] = {}
    seed: int = 0
    profile: str | None = None
    provider: ProviderSetting = msgspec.field(default_factory=ProviderSetting)
    thresholds: ThresholdSetting = msgspec.field(default_factory=ThresholdSetting)
    concurrency: Annotated[int, msgspec.Meta(ge=1, le=MAX_CONCURRENCY)] | None = None
    timeout_ms: Annotated[float, msgspec.Meta(gt=0, le=86_400_000)] = 30_000
    max_attempts: Annotated[int, msgspec.Meta(ge=1, le=100)] = 3
    digest: Digest | bool = True
    pricing: Pricing | None = None
    reason_pricing: Pricing | None = None
    provenance: Any = None
    ci: Gates = msgspec.field(default_factory=Gates)
    redact: Redaction = msgspec.field(default_factory=Redaction)
    volatile: list[str] = []

    @property
    def head_share(self) -> float | None:
        return None if isinstance(self.digest, bool) else self.digest.head_share

    @property
    def max_chars(self) -> int | None:
        if isinstance(self.digest, bool):
            return Digest().max_chars if self.digest else None
        return self.digest.max_chars


def find_config(folder: Path) -> Path | None:
    """The project's file in this very folder, if there is one."""
    for name in FILE_NAMES:
        path = folder / name
        if path.is_file() and (name != PYPROJECT or read_project_file(path)):
            return path
    return None


def read_config(path: Path) -> Config:
    """Read a config, and make its paths relative to the working directory instead of the file."""
    data = read_document(path)
    table = project_table(path, data)
    if table is None and path.name == PYPROJECT:
        raise InputError("there is no `[tool.jevsim]` in it. Add that, or name another file.", path)
    if isinstance(table, dict):
        # That section is for blocks, tests and the server.
        table = {key: value for key, value in table.items() if fold(key) != "record"}
    config = fit(table, Config, data, path)
    try:
        config.thresholds.over(Thresholds())
    except ValueError as error:
        raise InputError(str(error), path) from None

    for field in ("dataset", "rubrics", "output", "cassette", "labels", "truth"):
        if name := getattr(config, field):
            setattr(config, field, str(beside(path, name)))
    if name := cascade_file(config.judge):
        config.judge = f"cascade:{beside(path, name)}"
    if config.provider.fixtures:
        config.provider.fixtures = str(beside(path, config.provider.fixtures))
    if config.profile and Path(config.profile).suffix:
        config.profile = str(beside(path, config.profile))
    return config


def add_project_redaction(config: Config, config_path: Path | None = None) -> None:
    """Add to a config the `[redact]` of every project file that bears on its run.

    They are looked for from the working directory, the config, the dataset and the cassette.
    """
    files = [Path(file) for file in (config_path, config.dataset, config.cassette) if file]
    fields = list(config.redact.fields)
    variables = list(config.redact.secret_variables)
    for project in find_project_files([Path(), *(file.parent for file in files)]):
        fields += project.settings.get("redact", ())
        variables += project.settings.get("secret_variables", ())
    config.redact = Redaction(list(dict.fromkeys(variables)), list(dict.fromkeys(fields)))
