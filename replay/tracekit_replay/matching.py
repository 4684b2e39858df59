"""How a trial is compared with its golden, as people write it in tracekit.toml and in goldens."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from tracekit_collectors.settings import Section

MatchMode = Literal["effects", "strict", "in_order", "unordered", "subset", "superset", "weighted"]


class Rule(Section):
    """Applies to the calls of `tool`, or to the argument at the dotted path `arg`."""

    tool: str
    arg: str | None = None
    ignore: bool = False
    pattern: str | None = None
    tolerance: float | None = Field(default=None, ge=0)
    unordered: bool = False
    required: bool = False
    forbidden: bool = False
    before: str | None = None


class Matching(Section):
    match: MatchMode = "effects"
    read_only: list[str] = []
    rules: list[Rule] = []
    tolerance: float = Field(default=0.05, ge=0, le=1)
    similarity: str | Callable[[str, str], float] = "rapidfuzz"
