"""The support agent in each framework, and the environments of those whose pins clash with ours."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks.peers import peer_python
from tests.support import AGENTS, REPOSITORY, Finished

REQUEST = "I was charged twice. zoe.mueller@example.com"
TOOL_NAMES = ["classify_intent", "lookup_customer", "route_to_queue"]
NO_TELEMETRY = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "HF_HUB_OFFLINE": "1",
}


@dataclass(frozen=True)
class Stack:
    module: str
    framework: str
    """Its row in the support table."""
    requirements: tuple[str, ...] = ()
    """Of an environment of its own. Empty for the base install."""
    extra: str = ""
    is_loop: bool = False
    survives_errors: bool = True

    @property
    def python(self):
        if not self.requirements:
            return sys.executable
        project = f"{REPOSITORY}[{self.extra}]" if self.extra else str(REPOSITORY)
        return peer_python(self.module, "--editable", project, *self.requirements, compiles=False)


STACKS = [
    Stack("langgraph_agent", "LangChain, LangGraph", survives_errors=False),
    Stack("pydantic_ai_agent", "Pydantic AI", survives_errors=False),
    Stack("openai_agents_agent", "OpenAI Agents"),
    Stack("strands_agent", "Strands"),
    Stack("openai_loop_agent", "openai SDK", is_loop=True, survives_errors=False),
    Stack("anthropic_loop_agent", "anthropic SDK", is_loop=True),
    Stack("anthropic_runner_agent", "anthropic SDK"),
    Stack("mcp_loop_agent", "MCP clients"),
    Stack("google_adk_agent", "Google ADK", ("google-adk>=2.17", "litellm")),
    Stack("smolagents_agent", "smolagents", ("smolagents[openai]>=1.26",), "smolagents"),
    Stack(
        "llama_index_agent", "LlamaIndex", ("llama-index-core>=0.14", "llama-index-llms-openai"), "llamaindex"
    ),
    Stack("crewai_agent", "CrewAI", ("crewai>=1.15",), "crewai"),
    Stack(
        "agent_framework_agent",
        "Microsoft Agent Framework",
        ("agent-framework-core>=1.26", "agent-framework-openai", "agent-framework-orchestrations"),
    ),
]


def stack_parameters(stacks, in_ci):
    """For a test that CI runs on one stack, and `-m frameworks` on the others."""
    slow, apart = [pytest.mark.slow], [pytest.mark.slow, pytest.mark.frameworks, pytest.mark.timeout(900)]
    return [
        pytest.param(each, marks=slow if each.module == in_ci else apart, id=each.module) for each in stacks
    ]


@dataclass
class AgentProject:
    """A project folder whose commands run in the stack's environment."""

    stack: Stack
    folder: Path
    variables: dict

    def tracekit(self, *arguments, model_url=""):
        return self.run(self.stack.python, "-m", "tracekit", *arguments, model_url=model_url)

    def run(self, *command, model_url=""):
        environment = {
            **os.environ,
            **NO_TELEMETRY,
            **self.variables,
            "HOME": str(self.folder),
            "PYTHONPATH": str(AGENTS),
            "OPENAI_BASE_URL": model_url,
            "TOOL_LOG": str(self.folder / "tools.log"),
        }
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            input="",
            timeout=120,
        )
        return Finished(done.returncode, done.stdout, done.stderr)

    def record(self, model_url):
        script = AGENTS / f"{self.stack.module}.py"
        return self.tracekit("run", "--", self.stack.python, script, REQUEST, model_url=model_url)

    def replay(self, model_url, *flags, allow=("--allow", "./")):
        """The seal would otherwise hide the log line of a tool that really ran."""
        flags = (*allow, *flags)
        return self.tracekit(
            "replay", "--agent", f"{self.stack.module}:agent", "--json", *flags, model_url=model_url
        )

    def tools_run(self):
        return [json.loads(line)["name"] for line in (self.folder / "tools.log").read_text().splitlines()]
