"""What a run hands down to its trials."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tracekit_collectors.core.spans import Span
from tracekit_collectors.masking import Masker
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.records import Score
from tracekit_replay.core.settings import Settings
from tracekit_replay.goldens.borrowing import Lender
from tracekit_replay.trial.agents import (
    Launcher,
)
from tracekit_replay.trial.gateway import Rewrite


@dataclass(frozen=True)
class TrialSetup:
    """All that trials need besides their goldens. It can be sent to another machine."""

    agent: str
    root: Path
    settings: Settings
    masker: Masker
    launcher: Launcher
    run_id: str
    stored_spans: Callable[[str], list[Span]]
    """Looks a trace up in the store, where a service's own exporter may have sent it."""
    rewrite: Rewrite = field(default_factory=Rewrite)
    keeps_keys: bool = False
    """The agent gets its real keys in contract mode too, which shows the gateway how to reach its models."""
    lender: Lender | None = None
    """Finds recordings in other runs for the reads that a golden lacks."""


class Environment(Protocol):
    """Something outside the agent that is set up before each trial and checked after it."""

    can_reset: bool

    def prepare(self, golden: Golden) -> Score | None:
        """Gives a failure if the case cannot be set up. The agent does not run then."""

    def check(self, case_id: str, golden: Golden, trace_id: str) -> list[Score]: ...
