"""Finding out which tools the agent has today, without asking a model or running a tool that writes."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tracekit_collectors.core.errors import Inconclusive, TracekitError
from tracekit_collectors.core.trajectory import offered_tools
from tracekit_replay.core.golden import Golden
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.project import Project
from tracekit_replay.run.plan import trial_setup
from tracekit_replay.state.outdated import Tools
from tracekit_replay.trial.agents import AgentInfo, Launcher, agent_kind
from tracekit_replay.trial.cassette import tool_names
from tracekit_replay.trial.runner import Runner

_GREETING = "tracekit-greeting"
_NEWEST_OFFERS = """
WITH offers AS (FROM model_calls WHERE tool_definitions IS NOT NULL),
     newest AS (SELECT run_id, service, start_time FROM offers ORDER BY start_time DESC LIMIT 1)
SELECT offers.tool_definitions::VARCHAR AS offer FROM offers, newest
WHERE offers.run_id IS NOT DISTINCT FROM newest.run_id AND offers.service IS NOT DISTINCT FROM newest.service
  AND offers.start_time > newest.start_time - INTERVAL 1 DAY
GROUP BY ALL ORDER BY max(offers.start_time)
"""


@dataclass(frozen=True)
class Toolbox:
    tools: Tools = field(default_factory=dict)
    source: str | None = None
    """None where the agent may well have more tools than these."""
    problem: str | None = None
    """Why the agent itself could not tell."""

    @property
    def described(self) -> Tools:
        """A tool that is only known by name may be a library's, which the agent never uses."""
        return {name: tool for name, tool in self.tools.items() if tool}


def todays_tools(project: Project, launcher: Launcher, goldens: Mapping[str, Golden]) -> Toolbox:
    if not project.agent or agent_kind(project.agent.strip()) != "python":
        return _from_traces(project, {}, "no Python agent is named")
    reads = list(filter(ToolPolicy.of(project.settings).reads, project.settings.live))
    offline = project.overridden(mode="contract", tools="recorded", live=reads)
    tools: Tools = {}
    try:
        with _loaded(offline, launcher, goldens) as (runner, cases):
            loaded = runner.agent_info
            tools = {name: {} for name in (*loaded.intercepted, *project.settings.live)}
            tools |= loaded.definitions
            if not (loaded.intercepted or loaded.builds_tools):
                return _from_traces(project, tools, "tracekit can intercept none of the agent's tools")
            trials = filter(None, map(runner.run_trial, _probes(cases, loaded)))
            offered = offered_tools(trajectory for trial in trials for trajectory in trial.trajectories)
    except (TracekitError, Inconclusive) as error:
        return _from_traces(project, tools, str(error).rstrip("."))
    if loaded.builds_tools and not offered:
        return _from_traces(project, tools, "the agent made no request to the local model endpoint")
    return Toolbox({**tools, **offered}, "the agent")


@contextlib.contextmanager
def _loaded(
    project: Project, launcher: Launcher, goldens: Mapping[str, Golden]
) -> Iterator[tuple[Runner, Mapping[str, Golden]]]:
    """Imports the agent once, unless replay refuses some goldens. It then gets only those it can play."""
    setup = trial_setup(project, launcher, "coverage")
    given = next((golden.input for golden in goldens.values()), "Hello")
    one_of_a_kind = {frozenset(tool_names(golden)): case for case, golden in goldens.items()}
    cases = {case: goldens[case] for case in one_of_a_kind.values()}
    cases[_GREETING] = Golden(input=given, tool_calls=[], output_text="Hello")
    with contextlib.ExitStack() as resources:
        try:
            runner = resources.enter_context(Runner(setup, cases))
        except TracekitError:
            with Runner(setup, {}) as unused:
                cases = _playable(cases, unused.agent_info)
            runner = resources.enter_context(Runner(setup, cases))
        yield runner, cases


def _playable(goldens: Mapping[str, Golden], loaded: AgentInfo) -> dict[str, Golden]:
    return {case: golden for case, golden in goldens.items() if tool_names(golden) <= set(loaded.intercepted)}


def _probes(goldens: Mapping[str, Golden], loaded: AgentInfo) -> list[str]:
    """A case for each tool, to reach every sub-agent."""
    case_of = {
        tool: case for case, golden in _playable(goldens, loaded).items() for tool in tool_names(golden)
    }
    return list(dict.fromkeys(case_of.values())) or ([_GREETING] if loaded.builds_tools else [])


def _from_traces(project: Project, tools: Tools, problem: str) -> Toolbox:
    offers = [json.loads(row["offer"]) for row in project.store.query(_NEWEST_OFFERS).to_pylist()]
    offered = {tool["name"]: tool for offer in offers for tool in offer}
    current = {name: tool for name, tool in tools.items() if "parameters" in tool}
    return Toolbox({**tools, **offered, **current}, "the newest traces" if offered else None, problem)
