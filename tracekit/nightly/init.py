"""`tracekit init`: settings and a workflow, from what the project's source shows."""

import ast
import os
import re
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import jinja2

from tracekit.nightly import needs
from tracekit.nightly.agents import find_agents
from tracekit.nightly.origin import installed_from, origin_of
from tracekit.nightly.providers import frameworks_of
from tracekit.nightly.source import Module, Source
from tracekit.nightly.tools import hand_offs, offered_tools, tools_to_intercept
from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.json_text import json_text
from tracekit_collectors.core.location import SETTINGS_FILE
from tracekit_replay.core.git import git_line
from tracekit_replay.core.words import listed
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.project import DEFAULT_SUITE, Project
from tracekit_replay.run.checkout import remote_default_branch
from tracekit_replay.trial.agents import agent_kind

# GitHub's expressions have Jinja's usual delimiters.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    variable_start_string="<<",
    variable_end_string=">>",
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters |= {"quoted": json_text, "word": shlex.quote}


@dataclass
class SetUp:
    agent: str | None
    script: str | None = None
    """A file that runs the agent when Python runs it."""
    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    intercept: list[str] = field(default_factory=list)
    named_as_reads: list[str] = field(default_factory=list)
    """The tools that are taken to be read-only because of their names alone."""
    secrets: list[str] = field(default_factory=list)
    to_edit: list[str] = field(default_factory=list)

    def write(self, path: Path, text: str) -> bool:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(path):
                self.kept.append(path)
                return False
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise TracekitError(f"{error.filename} cannot be written: {error.strerror}.") from None
        self.written.append(path)
        return True


def set_up(project: Project, only_reads: Callable[[str], bool] = lambda tool: False) -> SetUp:
    """`only_reads` asks the user about each tool that is named as a read."""
    source = Source(project.root)
    found = [] if project.agent else find_agents(source)
    is_clear = len(found) == 1 or (len(found) > 1 and found[0].rank > found[1].rank)
    result = SetUp(project.agent or (found[0].name if is_clear else None))
    home = _module_of(source, result.agent)
    modules = source.reachable(home) if home else list(source.modules.values())
    _write_settings(
        result,
        source,
        home,
        [each.name for each in found if each.name != result.agent],
        ToolPolicy.of(project.settings),
        only_reads,
    )
    project = Project.load(project.root, suite=project.suite_name)
    if not project.agent:
        names = listed([result.agent] if result.agent else [each.name for each in found], 5)
        hint = f"It could be {names}." if names else "Write a function from the input to the answer."
        result.to_edit.append(f'No agent is named. {hint} Set agent = "module:function" in {SETTINGS_FILE}.')
    result.agent = project.agent
    result.to_edit += needs.tool_mode(project)
    result.to_edit += filter(None, (each.missing_extra() for each in frameworks_of(modules)))
    result.script = _script(source, home)
    _write_workflow(result, project, modules)
    return result


def _module_of(source: Source, agent: str | None) -> Module | None:
    name = (agent or "").rpartition(":")[0]
    named = (
        each
        for path, each in source.modules.items()
        if source.import_name(each) == name or path == source.root / name
    )
    return next(named, None)


def _script(source: Source, home: Module | None) -> str | None:
    users = (each for each in source.modules.values() if home in source.imported_by(each))
    script = next((each for each in chain([home], users) if each.main_blocks), None) if home else None
    return script.path.relative_to(source.root).as_posix() if script else None


def _write_settings(
    result: SetUp,
    source: Source,
    home: Module | None,
    others: list[str],
    policy: ToolPolicy,
    only_reads: Callable[[str], bool],
) -> None:
    intercept = tools_to_intercept(source, home) if home or not result.agent else []
    modules = source.reachable(home) if home else [*source.modules.values()]
    named = _named_as_reads(source, modules, policy)
    confirmed = [] if (source.root / SETTINGS_FILE).exists() else list(filter(only_reads, named))
    result.named_as_reads = [name for name in named if name not in confirmed]
    text = _TEMPLATES.get_template("tracekit.toml.jinja").render(
        agent=result.agent,
        is_opaque=result.agent and agent_kind(result.agent) != "python",
        others=others[:5],
        intercept=intercept,
        hand_offs=hand_offs(source, modules) if intercept else [],
        reads=named,
        confirmed=confirmed,
        watch=needs.watch_patterns(source, source.reachable(home)) if home else [],
        knowledge=needs.knowledge_patterns(source),
    )
    if result.write(source.root / SETTINGS_FILE, text):
        result.intercept = intercept


def _named_as_reads(source: Source, modules: list[Module], policy: ToolPolicy) -> list[str]:
    undeclared = {
        name
        for _, function, name in offered_tools(source, modules)
        if not any(
            re.search("read_?only", ast.unparse(each), re.IGNORECASE) for each in function.decorator_list
        )
    }
    return sorted(
        name for name in undeclared if policy.reads(name) and not policy.is_declared_read_only(name)
    )


def _write_workflow(result: SetUp, project: Project, modules: list[Module]) -> None:
    repository = _repository(project.root)
    folder = project.root.relative_to(repository)
    suite = None if project.suite_name == DEFAULT_SUITE else project.suite_name
    name = re.sub(r"[^\w-]+", "-", "-".join(["tracekit", *folder.parts, *filter(None, [suite])]))
    path = repository / ".github/workflows" / f"{name}.yml"
    extras = [each.extra for each in frameworks_of(modules) if each.extra]
    extras += ["nli"] if "claims" in project.suite.evaluators else []
    origin = origin_of(installed_from(), repository, extras)
    install = needs.install_commands(project.root)
    secrets = sorted({*needs.secret_names(modules), *_judges_key(project)})
    store_secrets = needs.store_secret_names(project.settings.store or "")
    triggers = [(folder / pattern).as_posix() for pattern in _triggers(project)]
    text = _TEMPLATES.get_template("workflow.yml.jinja").render(
        name=name,
        folder=folder.as_posix(),
        suite=suite,
        branch=_default_branch(repository),
        paths=list(dict.fromkeys([*triggers, path.relative_to(repository).as_posix()])),
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        origin=origin,
        install=install,
        secrets={name: needs.placeholder(name) for name in secrets if name not in store_secrets},
        store_secrets=store_secrets,
        keeps_history="://" not in (project.settings.store or ""),
    )
    result.secrets = sorted({*secrets, *store_secrets})
    if not result.write(path, text):
        return
    edits = [
        origin.to_edit
        and f"{origin.to_edit} In {path.name}, set TRACEKIT_SOURCE to a git URL "
        "that a runner can read, or to a copy in this repository.",
        not install
        and f"No list of dependencies was found. In {path.name}, add the step that installs the agent's.",
        not secrets and f"The source names no model key. In {path.name}, pass yours to the step Replay.",
    ]
    result.to_edit += [edit for edit in edits if edit]


def _judges_key(project: Project) -> list[str]:
    judge = project.settings.judge
    return [judge.api_key_env or f"{judge.api.upper()}_API_KEY"] if judge else []


def _triggers(project: Project) -> list[str]:
    """With no `watch`, any file may be the agent's."""
    settings, root = project.settings, project.root
    if not settings.watch:
        return ["**"]
    watched = [
        f"{each}/**" if (root / each).is_dir() else each for each in settings.watch + settings.knowledge
    ]
    dependencies = [name for name in needs.DEPENDENCY_FILES if (root / name).is_file()]
    return [*watched, f"{project.suite.goldens}/**", SETTINGS_FILE, project.baseline_file.name, *dependencies]


def _repository(root: Path) -> Path:
    return next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)


def _default_branch(repository: Path) -> str:
    if name := remote_default_branch(repository):
        return name
    with suppress(TracekitError):
        usual = git_line(
            repository, "branch", "--list", "--format=%(refname:short)", "main", "master"
        ).split()
        return usual[0] if usual else git_line(repository, "symbolic-ref", "--short", "HEAD")
    return "main"
