"""What is kept of a run. `replay --json` prints it, and the history stores it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tracekit_replay.core.experiment import Experiment
from tracekit_replay.core.probe import Probe

Verdict = Literal["pass", "regressed", "inconclusive"]
Mode = Literal["empirical", "contract"]
RunMode = Literal[Mode, "experiment"]
"""An experiment asks another model, or with another system prompt, than the agent does."""
ToolMode = Literal["recorded", "live"]
RunKind = Literal["full", "quick", "partial", "baseline"]
Layer = Literal["structure", "correctness", "state"]
FailureClass = Literal["application bug", "agent error", "stale case"]
Measure = Literal["cost", "tokens", "steps"]
Guard = Literal["overlay", "seal", "python", "none"]
"""What kept a run's trials from changing anything. `GUARD_LABELS` explains each."""
GUARD_LABELS: dict[Guard, str] = {
    "overlay": "sealed, file writes vanish",
    "seal": "sealed, file writes refused",
    "python": "guarded inside Python only",
    "none": "not sealed",
}
SCORER_VERSION = 2
"""This goes up whenever a release can give a stored trial another score."""
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "regressed": 1, "inconclusive": 3}
MODE_LABELS: dict[RunMode, str] = {
    "empirical": "empirical evaluation",
    "contract": "contract regression",
    "experiment": "experiment",
}


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Score(Record):
    evaluator: str
    passed: bool | None
    """None where the evaluator itself failed, which is never a pass."""
    score: float | None
    reason: str | None = None
    layer: Layer = "correctness"


NodeType = Literal["model call", "tool call", "condition", "loop", "step", "end"]


class Graph(Record):
    """The agent's steps: LangGraph's compiled graph, or else the steps that the goldens take."""

    nodes: dict[str, NodeType] = {}
    edges: list[tuple[str, str]] = []
    compiled: bool = False


class Node(Record):
    """One step of the graph, in one trial."""

    name: str
    type: NodeType
    status: Literal["ok", "errored", "not run"]
    runs: int = 0
    cost_usd: float | None = 0


class EvaluatorResult(Record):
    evaluator: str
    layer: Layer
    trials: int
    errors: int
    """Trials that it could not evaluate. They count as not passed."""
    pass_rate: float
    mean: float | None


class Block(Record):
    """Something outside a trial that the agent tried to reach or change, and that the seal kept from it."""

    target: str
    remedy: str
    """The line for tracekit.toml that would let it through. It also tells one block from another."""
    place: str | None = None
    """The line of the agent that tried."""
    trials: int = 1
    is_new: bool = False
    """The baseline never saw it."""

    def __str__(self) -> str:
        return f"{self.target} ({self.place})" if self.place else self.target


class TrialResult(Record):
    """What the evaluators made of one trial."""

    case_id: str
    trial: int
    trace_id: str
    passed: bool | None
    """None where the trial could not be evaluated; `problem` says why."""
    score: float | None = None
    scores: list[Score] = []
    problem: str | None = None
    doubt: str | None = None
    """Why its failure might be replay's doing and not the agent's, with the remedy."""
    first_wrong_step: str | None = None
    """Worded so that like failures are equal: `route_to_queue.queue billing → technical`."""
    failure_class: FailureClass | None = None
    turn_trace_ids: list[str] = []
    """For a conversation. `trace_id` is then the turn that failed, or the first."""
    nodes: list[Node] = []
    path: list[str] = []
    path_drift: bool = False
    missed_reads: list[str] = []
    missed_writes: list[str] = []
    needs_real_result: str | None = None
    """The tool of a write that missed, if `accept` would have to invent its result."""
    prompt_had_real_values: bool = False
    response_model: str | None = None
    model_calls: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    judge_cost_usd: float | None = 0
    seconds: float = 0
    match_tables: dict[str, list[dict[str, Any]]] = Field(default_factory=dict, exclude=True)
    """The rows from which `match` was decided. They are kept for SQL, and left out of reports."""

    @property
    def reason(self) -> str | None:
        """Why it did not pass."""
        return next((score.reason for score in self.scores if score.passed is False), self.problem)


class CaseResult(Record):
    case_id: str
    fingerprint: str
    """Of the golden, match rules, evaluators and tool mode. Results compare only where it is equal."""
    trials: int = 0
    passes: int = 0
    pass_rate: float | None = None
    baseline_rate: float | None = None
    regressed: bool = False
    set_apart: bool = False
    """It never passed in the baseline, so it guards nothing and is left out of the pass rate."""
    reason: str | None = None
    """Why its first failed trial failed."""


class Observed(Record):
    """What the agent was made of during a run. Causes come from comparing two of these."""

    response_models: dict[str, int] = {}
    """Model calls, by response model."""
    request_models: dict[str, str] = {}
    """The name that was asked for, by response model."""
    model_cases: dict[str, str] = {}
    """For each model that the agent asked through the gateway, one case in which it did."""
    provider_fingerprints: list[str] = []
    system_prompts: dict[str, str] = {}
    """Text by hash."""
    case_prompts: dict[str, list[str]] = {}
    """The hashes of each case's system prompts."""
    tool_definitions: dict[str, Any] = {}
    tool_results: dict[str, str] = {}
    """A hash of what each call returned, by the tool's name and a hash of its arguments."""
    watched_files: dict[str, str] = {}
    """SHA-256 by path, taken when the run began."""
    goldens_folders: list[str] = []
    commit_content: str | None = None
    """A hash of the commit's files, without the goldens and the files that tracekit writes."""


class Cause(Record):
    kind: str
    summary: str
    detail: str | None = None
    """A diff, where there is one."""
    next_steps: list[str] = []


class Rise(Record):
    """A large and sure rise over the baseline in what one trial takes on average."""

    measure: Measure
    baseline: float
    now: float

    @property
    def factor(self) -> float:
        return self.now / self.baseline


class FailureGroup(Record):
    step: str
    failures: int
    case_ids: list[str]


class Versions(Record):
    """What a run was a run of, as a certificate records it."""

    agent_hash: str = ""
    goldens_hash: str = ""
    goldens_version: str = "v0"
    evaluators_hash: str = ""
    evaluators_version: str = "v0"
    judge_model: str | None = None
    judge_prompt_version: str | None = None
    overrides: dict[str, Any] = {}
    """The agent's settings that flags gave, in place of tracekit.toml."""


class Run(Record):
    run_id: str
    started_at: datetime
    seconds: float = 0
    verdict: Verdict
    reasons: list[str] = []
    """Why the verdict is what it is, in sentences."""
    pass_rate: float | None = None
    interval: tuple[float, float] | None = None
    baseline_rate: float | None = None
    pass_k: dict[int, float] = {}
    detectable_drop: float | None = None
    agent_calls: int = 0
    cost_usd: float | None = None
    judge_cost_usd: float | None = 0
    kind: RunKind = "full"
    """`partial` is a run of filtered cases."""
    most_rounds: int | None = None
    """The limit on its rounds, where one was set."""
    suite_size: int = 0
    """How many cases the whole suite had."""
    complete: bool = True
    """False where the run was cut short: by Ctrl-C, a budget or an outage."""
    mode: RunMode = "empirical"
    tools: ToolMode = "recorded"
    match: str = "effects"
    agent: str = ""
    suite: str = "default"
    baseline_id: str | None = None
    """The run that measured the baseline to which this one was held."""
    git_commit: str | None = None
    git_branch: str | None = None
    on_default_branch: bool = True
    versions: Versions = Field(default_factory=Versions)
    warnings: list[str] = []
    unchecked_answers: int = 0
    """How many of the goldens' answers are prose whose meaning no evaluator looked at."""
    proposed_rules: dict[str, list[dict[str, Any]]] = {}
    """By case, the rules that a baseline offers to write into the goldens."""
    graph: Graph = Field(default_factory=Graph)
    evaluators: list[EvaluatorResult] = []
    causes: list[Cause] = []
    rises: list[Rise] = []
    probe: Probe | None = None
    experiment: Experiment | None = None
    guard: Guard | None = None
    blocks: list[Block] = []
    misdated_runs: list[str] = []
    """Earlier runs that bear a later date than this one, since their machine's clock ran ahead."""
    failure_groups: list[FailureGroup] = []
    cases: list[CaseResult] = []
    trials: list[TrialResult] = []
    observed: Observed = Field(default_factory=Observed)
