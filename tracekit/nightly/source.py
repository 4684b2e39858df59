"""A project's Python files, read but never run."""

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from tracekit_replay.core.source_files import INSTALLED, walk

LARGEST_FILE = 1 << 20
_NOT_THE_AGENT = INSTALLED | {"build", "dist", "test", "tests"}

T = TypeVar("T")
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(eq=False)
class Module:
    path: Path
    text: bytes
    tree: ast.Module
    source: "Source"

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [node for node in self.nodes if isinstance(node, ast.Call)]

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {node.name: node for node in self.tree.body if isinstance(node, Function)}

    @cached_property
    def main_blocks(self) -> list[ast.If]:
        """The statements `if __name__ == "__main__":`."""
        tests = (node for node in self.tree.body if isinstance(node, ast.If))
        return [node for node in tests if "__main__" in ast.unparse(node.test)]

    @cached_property
    def methods(self) -> dict[Function, str]:
        """Each with the name of its class."""
        classes = (node for node in self.tree.body if isinstance(node, ast.ClassDef))
        return {node: each.name for each in classes for node in each.body if isinstance(node, Function)}

    @cached_property
    def imports(self) -> dict[str, str]:
        """What each name stands for, as a dotted path. A relative one keeps its leading dots."""
        imports: dict[str, str] = {}
        for node in _statements(self.tree):
            if isinstance(node, ast.Import):
                imports |= {alias.asname or alias.name: alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                origin = "." * node.level + (f"{node.module}." if node.module else "")
                imports |= {alias.asname or alias.name: origin + alias.name for alias in node.names}
        return imports

    @cached_property
    def installed_imports(self) -> list[str]:
        """Leaves out the project's own modules, since one called `agents` is no framework."""
        return [name for name in self.imports.values() if self.source.find(self, name) in (None, self)]

    @cached_property
    def words(self) -> set[str]:
        """The short strings with no space, such as the names of files, models and variables."""
        return {text for node in self.nodes if (text := text_of(node)) and re.fullmatch(r"\S{1,200}", text)}

    def is_installed(self, name: str) -> bool:
        """Whether a dotted path leads into a package that it imports."""
        return any(f"{name}.".startswith(f"{each}.") for each in self.installed_imports)

    def is_decorated(self, function: Function, decorator: str) -> bool:
        return decorator in map(self.expand, function.decorator_list)

    def expand(self, node: ast.expr) -> str:
        """A name or a call as written, with what it was imported as: `Agent(…)` gives "agents.Agent"."""
        head, dot, rest = dotted(node).partition(".")
        return self.imports.get(head, head) + dot + rest


class Source:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = dict(walk(root, _NOT_THE_AGENT))
        paths = (
            folder / name
            for folder, names in self.folders.items()
            for name in names
            if name.endswith(".py") and not name.startswith(("test_", "conftest"))
        )
        self.modules = {path: module for path in paths if (module := self._read(path))}
        self._by_parts = {
            (path.parent if path.stem == "__init__" else path.with_suffix("")).parts: module
            for path, module in self.modules.items()
        }

    def imported_by(self, module: Module) -> list[Module]:
        return [found for name in module.imports.values() if (found := self.find(module, name))]

    def reachable(self, start: Module) -> list[Module]:
        return closure([start], self.imported_by)

    def find(self, importer: Module, name: str) -> Module | None:
        """The project's own module that a dotted path is, or is an attribute of."""
        level, parts = len(name) - len(name.lstrip(".")), tuple(name.lstrip(".").split("."))
        beside = importer.path.parts[: -(level or 1)]
        bases = [beside] if level else [*(top.parts for top in self._tops), beside]
        endings = [parts, parts[:-1]] if level or len(parts) > 1 else [parts]
        found = (self._by_parts.get(base + ending) for base in bases for ending in endings)
        return next(filter(None, found), None)

    def function(self, module: Module, node: ast.expr) -> tuple[Module, Function] | None:
        """The project's own function that a name stands for."""
        name = module.expand(node)
        home = self.find(module, name) if "." in name else module
        function = home and home.functions.get(name.rpartition(".")[2])
        return (home, function) if home and function else None

    def is_script(self, module: Module) -> bool:
        """Whether it can be imported only from its own folder."""
        folder = module.path.parent
        heads = {name.partition(".")[0] for name in module.imports.values()}
        return folder not in self._tops and (
            not all(part.isidentifier() for part in self.import_name(module).split("."))
            or any(folder / f"{head}.py" in self.modules and head != folder.name for head in heads)
        )

    def import_name(self, module: Module, script: Module | None = None) -> str:
        tops = [*([script.path.parent] if script else []), *self._tops]
        path = next(module.path.relative_to(top) for top in tops if module.path.is_relative_to(top))
        return ".".join(path.with_suffix("").parts).removesuffix(".__init__")

    def _read(self, path: Path) -> Module | None:
        """What Python could not import is not the agent."""
        with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            if path.is_file() and path.stat().st_size <= LARGEST_FILE:
                with warnings.catch_warnings(action="ignore"):
                    return Module(path, text := path.read_bytes(), ast.parse(text), self)
        return None

    @cached_property
    def _tops(self) -> tuple[Path, ...]:
        """Where replay looks for modules. `src` may be a package itself."""
        source = self.root / "src"
        return (self.root,) if source / "__init__.py" in self.modules else (source, self.root)


def closure(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """`start`, and all that can be reached from it."""
    found = list(start)
    seen = set(found)
    for item in found:
        found += [each for each in dict.fromkeys(neighbours(item)) if each not in seen]
        seen.update(found[len(seen) :])
    return found


def dotted(node: ast.expr) -> str:
    parts = []
    while isinstance(node, ast.Attribute | ast.Call | ast.Await):
        parts += [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.func if isinstance(node, ast.Call) else node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def calls_in(node: ast.AST) -> Iterator[ast.Call]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Call))


def _statements(tree: ast.Module) -> list[ast.AST]:
    """Outer ones first. They are a tenth of all nodes."""
    found: list[ast.AST] = [tree]
    for node in found:
        for part in ("body", "handlers", "cases", "orelse", "finalbody"):
            found += getattr(node, part, ())
    return found
