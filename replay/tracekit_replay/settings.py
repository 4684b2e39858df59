"""tracekit.toml."""

from pydantic import Field, PositiveFloat, PositiveInt

from tracekit_collectors.settings import CollectorSettings, MaskingSettings, Section
from tracekit_replay.matching import Matching
from tracekit_replay.records import ToolMode


class Suite(Section):
    """Binds an agent to versioned goldens and versioned evaluators."""

    version: str = "v0"
    agent: str | None = None
    goldens: str = "golden_trajectories"


class Settings(Matching):
    agent: str | None = None
    tools: ToolMode | None = None
    intercept: list[str] = []
    live: list[str] = []
    watch: list[str] = []
    knowledge: list[str] = []
    store: str | None = None
    runs: PositiveInt | None = None
    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 120
    min_pass_rate: float | None = Field(default=None, ge=0, le=1)
    max_calls: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    suite: Suite = Field(default_factory=Suite)
    suites: dict[str, Suite] = {}
    masking: MaskingSettings = Field(default_factory=MaskingSettings)
    collector: CollectorSettings = Field(default_factory=CollectorSettings)
