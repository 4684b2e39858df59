"""The parts of tracekit.toml that the collector and the store read."""

from pydantic import BaseModel, ConfigDict, PositiveFloat


class Section(BaseModel):
    """A table that people write by hand, where a misspelt key must not go unnoticed."""

    model_config = ConfigDict(extra="forbid", defer_build=True, allow_inf_nan=False)


class MaskingSettings(Section):
    patterns: list[str] = []
    keys: list[str] = []


class CollectorSettings(Section):
    retention_days: PositiveFloat | None = None
