"""The config file: `jevsim.toml`, or the same in JSON, which is also jeval's format."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from jevsim.core.documents import Probability, Typed, read_settings
from jevsim.core.errors import InputError
from jevsim.evals.judges.catalogue import cascade_file
from jevsim.evals.judges.usage import Pricing
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.rubrics.format import ThresholdSetting
from jevsim.evals.run.scalings import Scaling

CONFIG_NAMES = ("jevsim.toml", "jevsim.json", "jevsim.config.json", "jeval.config.json")
CONCURRENCY = 4
MAX_CONCURRENCY = 512

Count = Annotated[int, msgspec.Meta(ge=0)]


class ProviderSetting(Typed):
    # `fixture` is jeval's word for simulated.
    mode: Literal["live", "record", "replay", "simulated", "fixture"] | None = None
    model: str | None = None
    # The LLM that writes metrics' reasons, where a rubric names none.
    reason_model: str | None = None
    fixtures: str | None = None
    strict_fixtures: bool = False


class Digest(Typed):
    max_chars: Annotated[int, msgspec.Meta(ge=200)] = 110_000
    head_share: Probability | None = None


class Gates(Typed):
    max_failures: Count = 0
    max_critical_failures: Count = 0
    max_review_rate: Probability = 0.0
    min_decided_coverage: Probability = 1.0
    allow_errors: bool = False
    allow_skipped_required: bool = False
    allow_empty_dataset: bool = False
    allow_simulated: bool = False
    allow_mixed_models: bool = False


class Redaction(Typed):
    # Names of environment variables, since a config is no place for the secrets themselves.
    secret_variables: list[str] = []
    fields: list[str] = []


class StageSetting(Typed):
    judge: str
    pricing: Pricing | None = None
    recalibration: dict[str, Scaling] = {}


class CascadeSetting(Typed):
    """What `cascade:FILE` stands for. A run keeps it whole, so it replays without that file."""

    first: StageSetting
    second: StageSetting
    threshold: Annotated[float, msgspec.Meta(ge=0.5, le=1)]


class Config(Typed, kw_only=True):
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
    return next((folder / name for name in CONFIG_NAMES if (folder / name).is_file()), None)


def read_config(path: Path) -> Config:
    """The config, with its paths made relative to the working directory instead of the file."""
    config = read_settings(path, Config)
    try:
        config.thresholds.over(Thresholds())
    except ValueError as error:
        raise InputError(str(error), path) from None

    def beside(name: str) -> str:
        # A config that was written on Windows has backslashes.
        return str(path.parent / Path(name.replace("\\", "/")).expanduser())

    for field in ("dataset", "rubrics", "output", "cassette", "labels", "truth"):
        if name := getattr(config, field):
            setattr(config, field, beside(name))
    if name := cascade_file(config.judge):
        config.judge = f"cascade:{beside(name)}"
    if config.provider.fixtures:
        config.provider.fixtures = beside(config.provider.fixtures)
    if config.profile and Path(config.profile).suffix:
        config.profile = beside(config.profile)
    return config
