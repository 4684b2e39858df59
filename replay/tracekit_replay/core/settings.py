"""tracekit.toml."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from tracekit_collectors.core.settings import CollectorSettings, MaskingSettings, Section
from tracekit_replay.core.alert_settings import AlertSettings
from tracekit_replay.core.expectations import Expectations
from tracekit_replay.core.records import Mode, ToolMode
from tracekit_replay.core.rules import Matching
from tracekit_replay.core.state_settings import StateSettings


class Suite(Section):
    """Binds an agent to versioned goldens and versioned evaluators."""

    version: str = "v0"
    agent: str | None = None
    goldens: str = "golden_trajectories"
    evaluators: str | list[str] = "default"
    evaluators_version: str | None = None


class ModelSettings(Section):
    """A model that tracekit itself asks."""

    model: str
    api: Literal["openai", "anthropic"] = "openai"
    base_url: str | None = None
    api_key_env: str | None = None
    max_cost: PositiveFloat | None = None


class Settings(Matching):
    agent: str | None = None
    tools: ToolMode | None = None
    mode: Mode = "empirical"
    intercept: list[str] = []
    live: list[str] = []
    allow: list[str] = []
    """The addresses and paths that a trial may really reach."""
    allow_unsealed: bool = False
    """Consent to replay an agent whose side effects tracekit cannot stop, such as a running service."""
    watch: list[str] = []
    knowledge: list[str] = []
    store: str | None = None
    scheduler: str | None = None
    """A Dask scheduler's address."""
    runs: PositiveInt | None = None
    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 120
    min_pass_rate: float | None = Field(default=None, ge=0, le=1)
    max_calls: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    max_rise: float | None = Field(default=None, gt=1)
    """A sure rise in cost, tokens or steps past this many times the baseline's is a regression."""
    probe: bool = True
    """Whether `baseline` pins the models, and a regressed replay asks if they have changed."""
    suite: Suite = Field(default_factory=Suite)
    suites: dict[str, Suite] = {}
    expect: Expectations = Field(default_factory=Expectations)
    judge: ModelSettings | None = None
    claims_model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    """The entailment model of `claims`, by its name on the Hub or its folder."""
    planner: ModelSettings | None = None
    state: StateSettings | None = None
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    masking: MaskingSettings = Field(default_factory=MaskingSettings)
    name_model: str | None = None
    """A model that finds people's names for promotion to replace, by its name on the Hub or its folder."""
    collector: CollectorSettings = Field(default_factory=CollectorSettings)

    @field_validator("tools", "mode", "match", mode="before")
    @classmethod
    def _in_any_case(cls, choice: object) -> object:
        return choice.strip().lower() if isinstance(choice, str) else choice
