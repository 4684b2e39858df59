"""Finding the functions that an agent calls as tools, where the recorder has no hook that would."""

import ast
import re
from collections.abc import Iterable, Iterator

from tracekit.nightly.providers import frameworks_of
from tracekit.nightly.source import Function, Module, Source, calls_in, dotted, text_of

_TOOL_TABLE = re.compile(r"tool|func|dispatch|registry|action", re.IGNORECASE)
_RUNS_A_TOOL = {"execute", "run", "_run", "call", "__call__", "invoke", "forward"}
_TOOL_DECORATOR = re.compile(r"tool|kernel_function", re.IGNORECASE)


def tools_to_intercept(source: Source, agent: Module | None) -> list[str]:
    """As `intercept` in tracekit.toml takes them. With no agent yet, those of the whole project."""
    modules = source.reachable(agent) if agent else _importable(source)
    offered = list(offered_tools(source, modules))
    if any(framework.runs_tools for framework in frameworks_of(modules)) or any(
        name.endswith(".tool_runner") for module in modules for name in map(dotted, module.calls)
    ):
        past_the_hooks = _called_with_any_arguments(source, modules)
        past_the_hooks |= {method for module in modules for _, method, _ in _tool_classes(module)}
        offered = [each for each in offered if each[1] in past_the_hooks]
    tools: dict[Function, str] = {}
    for module, function, name in offered:
        if not module.is_decorated(function, "tracekit.tool"):
            home = source.import_name(module, agent if agent and source.is_script(agent) else None)
            alias = "" if name == function.name else f" as {name}"
            owner = f"{module.methods[function]}." if function in module.methods else ""
            tools.setdefault(function, f"{home}:{owner}{function.name}{alias}")
    return sorted(tools.values())


def hand_offs(source: Source, modules: list[Module]) -> list[str]:
    """The tools that only return an object of the program, such as an agent, which no golden can hold."""
    found = set()
    for module, function, name in offered_tools(source, modules):
        match function.body[bool(ast.get_docstring(function)) :]:
            case [ast.Return(ast.Name(returned))] if any(
                isinstance(each, ast.Assign)
                and isinstance(each.value, ast.Call)
                and returned in map(dotted, each.targets)
                for each in module.tree.body
            ):
                found.add(name)
    return sorted(found)


def _importable(source: Source) -> list[Module]:
    """A file such as `steps/01_start.py` is a script, which would run if `intercept` named it."""
    modules = source.modules.values()
    return [each for each in modules if all(map(str.isidentifier, source.import_name(each).split(".")))]


def _called_with_any_arguments(source: Source, modules: list[Module]) -> set[Function]:
    """Finds the functions that the program runs itself, as in `save(**call["args"])`."""
    return {
        found[1]
        for module in modules
        for call in module.calls
        if any(keyword.arg is None for keyword in call.keywords) and (found := source.function(module, call))
    }


def offered_tools(source: Source, modules: list[Module]) -> Iterator[tuple[Module, Function, str]]:
    """Functions that are decorated as tools, listed as such or named in a schema, with the model's names."""
    for module in modules:
        for function in (*module.functions.values(), *module.methods):
            for decorator in function.decorator_list:
                if _TOOL_DECORATOR.search(dotted(decorator)):
                    name = _given_name(decorator) or function.name
                    if function in module.methods and dotted(decorator).endswith("kernel_function"):
                        name = f"{_plugin_name(modules, module.methods[function])}-{name}"
                    yield module, function, name
    for module in modules:
        for key, entry in _table_entries(module):
            # An entry may be a record, with a description and a schema beside the function.
            parts = [*_entries(entry)] or [(None, entry)]
            given = key or next((text_of(node) for label, node in parts if label == "name"), None)
            named_parts = (node for _, node in parts if not isinstance(node, ast.Call))
            held = [found for node in named_parts if (found := _function_or_method(source, module, node))]
            if len(held) == 1:
                yield *held[0], given or held[0][1].name
    for module in modules:
        yield from _tool_classes(module)
    named = {name for module in modules for name in _schema_names(module.nodes)}
    dispatched = [each for module in modules for each in _dispatched(source, module, named)]
    yield from dispatched
    named -= {name for _, _, name in dispatched}
    for module in modules:
        yield from ((module, module.functions[name], name) for name in named & module.functions.keys())


def _tool_classes(module: Module) -> Iterator[tuple[Module, Function, str]]:
    """Finds the classes that hold one tool's schema and a method that runs it, and extend no framework's."""
    for node in (each for each in module.tree.body if isinstance(each, ast.ClassDef)):
        bases = [name for name in map(module.expand, node.bases) if "Tool" in name]
        if ("Tool" in node.name or bases) and not any(map(module.is_installed, bases)):
            runs = [each for each in node.body if isinstance(each, Function) and each.name in _RUNS_A_TOOL]
            if len(runs) == 1 and len(names := {*_schema_names(ast.walk(node))}) == 1:
                yield module, runs[0], names.pop()


def _dispatched(source: Source, module: Module, names: set[str]) -> Iterator[tuple[Module, Function, str]]:
    """Finds the function that `if name == "refund":` or `case "refund":` leads to."""
    for node in module.nodes:
        match node:
            case ast.If(ast.Compare(_, [ast.Eq()], [label]), body) | ast.match_case(
                ast.MatchValue(label), _, body
            ) if (name := text_of(label)) and name in names:
                calls = (call for statement in body for call in calls_in(statement))
                called = {found for call in calls if (found := _function_or_method(source, module, call))}
                # Beside the tool, a branch may call helpers. Taking one of them would leave the tool free.
                namesakes = {each for each in called if name in each[1].name}
                if len(chosen := namesakes or called) == 1:
                    yield *chosen.pop(), name


def _function_or_method(source: Source, module: Module, node: ast.expr) -> tuple[Module, Function] | None:
    if not dotted(node).startswith("self."):
        return source.function(module, node)
    methods = [each for each in module.methods if dotted(node) == f"self.{each.name}"]
    return (module, methods[0]) if len(methods) == 1 else None


def _plugin_name(modules: list[Module], class_name: str) -> str:
    """Semantic Kernel offers a method under its plugin's name, which is the class's unless one is given."""
    for call in (call for module in modules for call in module.calls):
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if dotted(call).endswith("add_plugin") and class_name in map(dotted, arguments):
            return next(filter(None, map(text_of, arguments)), class_name)
    return class_name


def _table_entries(module: Module) -> Iterator[tuple[str | None, ast.expr]]:
    for node in module.nodes:
        match node:
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value) if (
                _TOOL_TABLE.search(dotted(target))
            ):
                yield from _entries(value)
            case ast.keyword("tools" | "functions", value) | ast.Call(
                ast.Attribute(_, "bind_tools"), [value, *_]
            ):
                yield from _entries(value)
            case ast.Call(ast.Attribute(table, "append"), [entry]) if _TOOL_TABLE.search(dotted(table)):
                yield None, entry
            case ast.Call(wrapper, arguments, keywords) if dotted(wrapper).endswith("Tool"):
                wrapped = [*arguments, *(keyword.value for keyword in keywords)]
                yield from ((_given_name(node), each) for each in wrapped)


def _entries(table: ast.expr) -> Iterator[tuple[str | None, ast.expr]]:
    if isinstance(table, ast.Dict):
        yield from zip(map(text_of, table.keys), table.values, strict=True)
    elif isinstance(table, ast.List | ast.Tuple):
        yield from ((None, item) for item in table.elts)


def _given_name(node: ast.expr) -> str | None:
    keywords = node.keywords if isinstance(node, ast.Call) else []
    return next((text_of(keyword.value) for keyword in keywords if keyword.arg == "name"), None)


def _schema_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Dict):
            schema = dict(zip(map(text_of, node.keys), node.values, strict=True))
        elif isinstance(node, ast.Call):
            schema = {keyword.arg: keyword.value for keyword in node.keywords}
        elif isinstance(node, ast.ClassDef):
            schema = dict(_class_attributes(node))
        else:
            continue
        if {"parameters", "input_schema"} & schema.keys() and (name := text_of(schema.get("name"))):
            yield name


def _class_attributes(node: ast.ClassDef) -> Iterator[tuple[str, ast.expr]]:
    for statement in node.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                yield name, value
