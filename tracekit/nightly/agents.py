"""Finding the agent's function, and the plain functions that it calls as tools."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tracekit.nightly.source import Function, Module, Source, calls_in, closure, dotted, text_of
from tracekit.recorder.frameworks import FRAMEWORKS, Framework

_ASKS_A_MODEL = re.compile(
    r"\.(a?invoke|a?stream\w*|a?run(_(sync|async|stream\w*|debug))?|kickoff\w*|a?chat|invoke_async|tool_runner"
    r"|(completions|responses|messages)\.(create|parse))$"
)
_NOT_A_MODEL = ("subprocess.", "uvicorn.", "asyncio.", "anyio.", "typer.", "app.run")
_LIKELY_NAME = re.compile(r"agent|assistant|^(run|chat|ask|answer|respond|reply|handle)")
_TOOL_TABLE = re.compile(r"tool|func|dispatch|registry|action", re.IGNORECASE)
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
    callers = _callers(source)
    asking = _asking_a_model(source, callers)
    fitting = {function for function in asking if _takes_one_input(function)}
    candidates = []
    for module in source.modules.values():
        for name, function in module.functions.items():
            declared = _is_decorated(module, function, "tracekit.agent")
            if declared or function in fitting or (name == "agent" and _takes_one_input(function)):
                outermost = fitting.isdisjoint(callers[function] - {function})
                rank = (declared, name == "agent", bool(_LIKELY_NAME.search(name)), outermost)
                candidates.append(Candidate(f"{_home(source, module)}:{name}", module, rank))
    return sorted(candidates, key=lambda candidate: candidate.rank, reverse=True)


def frameworks_of(modules: list[Module]) -> list[Framework]:
    imported = {f"{name}." for module in modules for name in module.imports.values()}
    # LangGraph and LangChain's other packages all stand on langchain_core.
    imported |= (
        {"langchain_core."}
        if any(name.startswith(("langchain", "langgraph")) for name in imported)
        else set()
    )
    return [each for each in FRAMEWORKS if any(name.startswith(f"{each.package}.") for name in imported)]


def find_plain_tools(source: Source, agent: Module) -> list[str]:
    """As `intercept` takes them. Nothing where a framework runs the tools, since the recorder hooks that."""
    modules = source.reachable(agent)
    if any(framework.runs_tools for framework in frameworks_of(modules)) or any(
        name.endswith(".tool_runner") for module in modules for name in map(dotted, calls_in(module.tree))
    ):
        return []
    tools: dict[Function, str] = {}
    for module, function, name in _offered(source, modules):
        if not _is_decorated(module, function, "tracekit.tool"):
            home = source.import_name(module, agent if source.is_script(agent) else None)
            tools.setdefault(
                function, f"{home}:{function.name}" + ("" if name == function.name else f" as {name}")
            )
    return sorted(tools.values())


def _home(source: Source, module: Module) -> str:
    return (
        module.path.relative_to(source.root).as_posix()
        if source.is_script(module)
        else source.import_name(module)
    )


def _callers(source: Source) -> dict[Function, set[Function]]:
    callers = defaultdict(set)
    for module in source.modules.values():
        for function in module.functions.values():
            for call in calls_in(function):
                if called := source.function(module, call):
                    callers[called[1]].add(function)
    return callers


def _asking_a_model(source: Source, callers: dict[Function, set[Function]]) -> set[Function]:
    """Directly, or through other functions of the project. Tools that ask one are still tools."""
    importers = defaultdict(list)
    for module in source.modules.values():
        for imported in source.imported_by(module):
            importers[imported].append(module)
    modules = closure(
        (each for each in source.modules.values() if frameworks_of([each])), importers.__getitem__
    )
    asking = (each for module in modules for each in module.functions.values() if _asks(module, each))
    found = closure(asking, callers.__getitem__)
    return {each for each in found if not any("tool" in dotted(node) for node in each.decorator_list)}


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


def _is_decorated(module: Module, function: Function, decorator: str) -> bool:
    return decorator in map(module.expand, function.decorator_list)


def _offered(source: Source, modules: list[Module]) -> Iterator[tuple[Module, Function, str]]:
    """Functions in a table of tools or named in a tool's schema, each with the model's name for it."""
    for module in modules:
        for name, node in _table_entries(module):
            if not isinstance(node, ast.Call) and (found := source.function(module, node)):
                yield *found, name or found[1].name
    named = {name for module in modules for name in _schema_names(module)}
    for module in modules:
        yield from ((module, module.functions[name], name) for name in named & module.functions.keys())


def _table_entries(module: Module) -> Iterator[tuple[str | None, ast.expr]]:
    for node in module.nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if not _TOOL_TABLE.search(dotted(target)):
                continue
            if isinstance(node.value, ast.Dict):
                yield from zip(map(text_of, node.value.keys), node.value.values, strict=True)
            elif isinstance(node.value, ast.List | ast.Tuple):
                yield from ((None, item) for item in node.value.elts)


def _schema_names(module: Module) -> Iterator[str]:
    for node in module.nodes:
        if isinstance(node, ast.Dict):
            schema = dict(zip(map(text_of, node.keys), node.values, strict=True))
            if {"parameters", "input_schema"} & schema.keys() and (name := text_of(schema.get("name"))):
                yield name
