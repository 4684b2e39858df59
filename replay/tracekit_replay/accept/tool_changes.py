"""Changing a tool in every golden of a suite, after the agent's tool was changed in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.core.golden import Golden, GoldenApproval, GoldenCall
from tracekit_replay.core.json_files import write_json
from tracekit_replay.core.rules import Rule, matches_glob
from tracekit_replay.core.validation import validate
from tracekit_replay.core.words import listed
from tracekit_replay.goldens.diffs import file_diff
from tracekit_replay.goldens.files import golden_path, load_goldens
from tracekit_replay.project import Project


@dataclass(frozen=True)
class ToolChange:
    tool: str
    new_name: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """New arguments, each with the value that the recorded calls are taken to have had."""

    def applied_to(self, golden: Golden) -> Golden:
        golden = golden.model_copy(deep=True)
        for call in _calls(golden):
            if call.name == self.tool and self.defaults:
                if not isinstance(call.args, dict):
                    raise TracekitError(
                        f"A call to {self.tool} has no named arguments, so none can be added."
                    )
                call.args = call.args | {
                    name: call.args.get(name, value) for name, value in self.defaults.items()
                }
            call.name = self._renamed(call.name)
            if isinstance(call, GoldenCall) and call.inside:
                call.inside = self._renamed(call.inside)
        if golden.workspace:
            golden.workspace.tools = list(map(self._renamed, golden.workspace.tools))
        for rule in golden.rules:
            rule.tool, rule.before = self._renamed(rule.tool), rule.before and self._renamed(rule.before)
        if any(call.name == self._renamed(self.tool) for call in _calls(golden)):
            # A model may leave an argument with a default out, and some frameworks then record none.
            added = (
                Rule(tool=self._renamed(self.tool), arg=name, default=value)
                for name, value in self.defaults.items()
            )
            golden.rules += [rule for rule in added if rule not in golden.rules]
        return golden

    def _renamed(self, name: str) -> str:
        return self.new_name if self.new_name and name == self.tool else name


@dataclass(frozen=True)
class ChangedSuite:
    paths: list[Path]
    diff: str
    notes: list[str]
    """What the user still has to change by hand."""


def change_tool(project: Project, change: ToolChange, dry_run: bool = False) -> ChangedSuite:
    """Changes no file unless it can change them all."""
    goldens = load_goldens(project.goldens_folder)
    tools = sorted({call.name for golden in goldens.values() for call in _calls(golden)})
    if change.tool not in tools:
        raise TracekitError(f'No golden calls "{change.tool}". They call: {listed(tools, 20) or "no tool"}.')
    if project.masker.value(dict(change.defaults)) != change.defaults:
        raise TracekitError("That default looks like a credential, which a golden must not hold.")
    documents, diffs = {}, []
    for case_id, golden in goldens.items():
        path, changed = golden_path(project.goldens_folder, case_id), change.applied_to(golden)
        if diff := file_diff(case_id, golden, changed):
            documents[path] = validate(Golden, changed.document(), path).document()
            diffs.append(diff)
    if not dry_run:
        for path, document in documents.items():
            write_json(path, document)
    return ChangedSuite(list(documents), "\n".join(diffs), _left_behind(project, change, goldens))


def _calls(golden: Golden) -> list[GoldenCall | GoldenApproval]:
    calls: list[GoldenCall | GoldenApproval] = [*golden.recordings]
    for behaviour in golden.all_behaviours:
        calls += [*behaviour.tool_calls, *behaviour.approvals]
        calls += [call for reply in behaviour.model_turns for call in reply.calls]
    return calls


def _left_behind(project: Project, change: ToolChange, goldens: Mapping[str, Golden]) -> list[str]:
    """Finds the settings and the globs that fitted the old name, and do not fit the new."""
    settings, old, new = project.settings, change.tool, change.new_name or change.tool
    places: dict[str, Sequence[str | None]] = {
        "`live` in tracekit.toml": settings.live,
        "`read_only` in tracekit.toml": settings.read_only,
        "`intercept` in tracekit.toml": [each.rpartition(":")[2] for each in settings.intercept],
        "A rule in tracekit.toml": [name for rule in settings.rules for name in (rule.tool, rule.before)],
    }
    for case_id, golden in goldens.items():
        names = (name for rule in golden.rules for name in (rule.tool, rule.before))
        places[f"A rule of {case_id}"] = [name for name in names if name != old]
    return [
        f'{place} has "{pattern}", which does not fit {new}. Change it by hand.'
        for place, patterns in places.items()
        for pattern in patterns
        if pattern and matches_glob(old, pattern) and not matches_glob(new, pattern)
    ]
