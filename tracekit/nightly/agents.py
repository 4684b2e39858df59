"""Finding the agent's function."""

import re
from collections import defaultdict
from dataclasses import dataclass

from tracekit.nightly.providers import names_a_model
from tracekit.nightly.source import Function, Module, Source, calls_in, closure
from tracekit.nightly.tools import offered_tools

_ASKS_A_MODEL = re.compile(
    r"\.(a?invoke|a?stream\w*|a?run(_(sync|async|stream\w*|debug))?|kickoff\w*|a?chat|invoke_async|tool_runner"
    r"|a?completion|(completions|responses|messages)\.(create|parse))$"
)
_NOT_A_MODEL = ("subprocess.", "uvicorn.", "asyncio.", "anyio.", "typer.", "app.run")
_LIKELY_NAME = re.compile(r"agent|assistant|^(run|chat|ask|answer|respond|reply|handle)")
# A function that takes one of these is a graph's node or a command, or builds the agent.
_NOT_AN_INPUT = {"state", "model", "llm", "config", "settings", "client", "tools", "ctx", "args", "argv"}
_CONTEXT_PARAMETERS = {"history", "conversation_id", "session_id", "thread_id"}


@dataclass(frozen=True)
class Candidate:
    name: str
    """As `agent` in tracekit.toml takes it."""
    module: Module
    rank: tuple[int, ...]


def find_agents(source: Source) -> list[Candidate]:
    """The likeliest first."""
    naming = list(filter(names_a_model, source.modules.values()))
    modules = _with_importers(source, naming)
    callers = _callers(source, modules)
    asking = _asking_a_model(source, naming, modules, callers)
    scripted = _called_by_scripts(source)
    fitting = {function for function in asking if _takes_one_input(function)}
    candidates = []
    for module in source.modules.values():
        for name, function in module.functions.items():
            declared = module.is_decorated(function, "tracekit.agent")
            if declared or function in fitting or (name == "agent" and _takes_one_input(function)):
                outermost = fitting.isdisjoint(callers[function] - {function})
                is_likely = bool(_LIKELY_NAME.search(name))
                rank = (declared, name == "agent", is_likely, function in scripted, outermost)
                candidates.append(Candidate(f"{_home(source, module)}:{name}", module, rank))
    return sorted(candidates, key=lambda candidate: candidate.rank, reverse=True)


def _home(source: Source, module: Module) -> str:
    return (
        module.path.relative_to(source.root).as_posix()
        if source.is_script(module)
        else source.import_name(module)
    )


def _with_importers(source: Source, modules: list[Module]) -> list[Module]:
    importers = defaultdict(list)
    for module in source.modules.values():
        for imported in source.imported_by(module):
            importers[imported].append(module)
    return closure(modules, importers.__getitem__)


def _callers(source: Source, modules: list[Module]) -> dict[Function, set[Function]]:
    callers = defaultdict(set)
    for module in modules:
        for function in module.functions.values():
            for call in calls_in(function):
                if called := source.function(module, call):
                    callers[called[1]].add(function)
    return callers


def _asking_a_model(
    source: Source, naming: list[Module], modules: list[Module], callers: dict[Function, set[Function]]
) -> set[Function]:
    """Directly, or through other functions of the project. Tools that ask one are still tools."""
    asking = [each for module in modules for each in module.functions.values() if _asks(module, each)]
    # A framework that we do not know may be asked in any way.
    asking = asking or [each for module in naming for each in module.functions.values()]
    tools = {function for _, function, _ in offered_tools(source, modules)}
    return set(closure(asking, callers.__getitem__)) - (tools - _called_by_scripts(source))


def _called_by_scripts(source: Source) -> set[Function]:
    """A tool that a script calls itself is that script's agent, as a sub-agent with its own prompt is."""
    return {
        found[1]
        for module in source.modules.values()
        for statement in module.main_blocks
        for call in calls_in(statement)
        if (found := source.function(module, call))
    }


def _asks(module: Module, function: Function) -> bool:
    names = (module.expand(call) for call in calls_in(function))
    # A Strands agent is called like a function, often right where it is made.
    return any(
        (_ASKS_A_MODEL.search(name) and not name.startswith(_NOT_A_MODEL)) or name.lower().endswith("agent")
        for name in names
    )


def _takes_one_input(function: Function) -> bool:
    given = [*function.args.posonlyargs, *function.args.args]
    required = given[1 : len(given) - len(function.args.defaults)]
    is_public = not function.name.startswith(("_", "build_", "make_", "create_", "get_"))
    takes_input = bool(given) and given[0].arg not in _NOT_AN_INPUT
    return is_public and takes_input and all(each.arg in _CONTEXT_PARAMETERS for each in required)
