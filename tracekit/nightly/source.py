"""A project's Python files, read but never run."""

import ast
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

LARGEST_FILE = 1 << 20
_NOT_THE_AGENT = {"__pycache__", "node_modules", "site-packages", "build", "dist", "test", "tests"}

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(eq=False)
class Module:
    path: Path
    tree: ast.Module

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {node.name: node for node in self.tree.body if isinstance(node, Function)}

    @cached_property
    def imports(self) -> dict[str, str]:
        """What each name stands for, as a dotted path. A relative one keeps its leading dots."""
        imports = {}
        for node in self.nodes:
            if isinstance(node, ast.Import):
                imports |= {alias.asname or alias.name: alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                origin = "." * node.level + (f"{node.module}." if node.module else "")
                imports |= {alias.asname or alias.name: origin + alias.name for alias in node.names}
        return imports

    @cached_property
    def texts(self) -> set[str]:
        return {text for node in self.nodes if (text := text_of(node))}

    def expand(self, node: ast.expr) -> str:
        """A name or a call as written, with what it was imported as: `Agent(…)` gives "agents.Agent"."""
        head, dot, rest = dotted(node).partition(".")
        return self.imports.get(head, head) + dot + rest


class Source:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders, paths = _walk(root)
        self.modules = {path: Module(path, tree) for path in paths if (tree := _parse(path))}

    def reachable(self, start: Module) -> list[Module]:
        found = [start]
        for module in found:
            imported = (self.find(module, name) for name in module.imports.values())
            found += [each for each in dict.fromkeys(imported) if each and each not in found]
        return found

    def find(self, importer: Module, name: str) -> Module | None:
        """The project's own module that a dotted path is, or is an attribute of."""
        level = len(name) - len(name.lstrip("."))
        bases = importer.path.parents[level - 1 : level] if level else (*self._tops, importer.path.parent)
        parts = name.lstrip(".").split(".")
        for base in bases:
            for place in (base.joinpath(*parts), base.joinpath(*parts[:-1])):
                for path in (Path(f"{place}.py"), place / "__init__.py"):
                    if path in self.modules and (level or place != base):
                        return self.modules[path]
        return None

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

    @property
    def _tops(self) -> tuple[Path, ...]:
        """Where replay looks for modules. `src` may be a package itself."""
        source = self.root / "src"
        return (self.root,) if source / "__init__.py" in self.modules else (source, self.root)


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


def _walk(root: Path) -> tuple[list[Path], list[Path]]:
    folders, files = [], []
    for folder, subfolders, names in os.walk(root):
        if "pyvenv.cfg" in names or "conda-meta" in subfolders:
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in _NOT_THE_AGENT)
        folders.append(Path(folder))
        sources = (name for name in sorted(names) if name.endswith(".py"))
        files += [Path(folder, name) for name in sources if not name.startswith((".", "test_", "conftest"))]
    return folders, files


def _parse(path: Path) -> ast.Module | None:
    """What Python could not import is not the agent."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return (
                ast.parse(path.read_bytes())
                if path.is_file() and path.stat().st_size <= LARGEST_FILE
                else None
            )
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return None
