"""Answers a read that a golden lacks with the result that the very same call got in another run.

The other run may be one of the suite's goldens, or a production trace. Only a call with equal arguments is
answered, never the nearest one, and only while neither run has written anything.
"""

import json
import re
import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tracekit_collectors.core.attributes import OPENS_THREAD
from tracekit_collectors.core.json_text import json_text
from tracekit_collectors.core.trajectory import ToolCall
from tracekit_replay.core.golden import Behaviour, Golden, GoldenCall
from tracekit_replay.goldens.drafts import draft_call, draft_golden
from tracekit_replay.goldens.editing import CaseEditor, fetch_sources, source_ids, source_turns
from tracekit_replay.goldens.files import golden_path, read_golden, write_golden
from tracekit_replay.matching.calls import is_refusal
from tracekit_replay.matching.policy import ToolPolicy, holds_stand_in
from tracekit_replay.matching.values import canonical
from tracekit_replay.project import Project

NEWEST_TRACES = 2000
# Where the store still has the goldens' own traces, they tell which services are this agent.
_PRODUCTION = f"""
    WITH own AS (SELECT service FROM traces WHERE list_contains(?, trace_id))
    SELECT trace_id FROM traces
    WHERE run_id IS NULL AND (NOT EXISTS (FROM own) OR service IN (FROM own))
    ORDER BY start_time DESC LIMIT {NEWEST_TRACES}
"""
_production_lock = threading.Lock()


class Borrowed(NamedTuple):
    recording: GoldenCall
    stand_ins: Sequence[str] = ()
    """The stand-ins that the case has gained since its file was written."""


class ReadIndex:
    """The results of the reads that runs made before their first write."""

    def __init__(self, policy: ToolPolicy) -> None:
        self._policy = policy
        self._first: dict[Hashable, GoldenCall] = {}
        self._disputed: set[Hashable] = set()
        self._support = Counter[Hashable]()

    def add(self, calls: Iterable[GoldenCall], *, own: bool = False, has_context: bool = False) -> None:
        """Takes one run's calls. `own` says that it is a run of the very case that will ask."""
        support = {}
        for call in calls:
            if not self._policy.reads(call.name, call.read_only):
                break
            failed = call.error is not None or is_refusal(call.name, call.args, call.result)
            if failed or call.state_changes or call.carried_over or not call.has_result:
                continue
            key = call.name, canonical(call.args)
            if canonical(self._first.setdefault(key, call).result) != canonical(call.result):
                self._disputed.add(key)
            # Such a result may depend on who asked, so it takes a second run that agrees.
            support[key] = 1 if not own and (has_context or not call.args) else 2
        self._support.update(support)

    def find(self, name: str, args: Any) -> GoldenCall | None:
        key = name, canonical(args)
        return self._first[key] if self._support[key] >= 2 and key not in self._disputed else None

    def disputes(self, name: str, args: Any) -> bool:
        return (name, canonical(args)) in self._disputed


class Lender:
    """Finds recordings for one run of a suite. With a `project`, it looks in production as well."""

    def __init__(self, suite: Mapping[str, Golden], policy: ToolPolicy, project: Project | None) -> None:
        self._suite, self._policy, self._project = suite, policy, project
        self._own: dict[str, ReadIndex] = {}
        self._editors: dict[str, CaseEditor] = {}
        self._from_production: dict[str, dict[str, GoldenCall]] = {}

    def find(self, case_id: str, call: ToolCall) -> Borrowed | None:
        golden = self._suite[case_id]
        if case_id not in self._own:
            own = ReadIndex(self._policy)
            for run in _runs(golden):
                own.add(run, own=True)
            self._own[case_id] = own
        for index in (self._own[case_id], self._goldens):
            if recording := index.find(call.name, call.args):
                return Borrowed(recording)
            if index.disputes(call.name, call.args):
                return None
        with _production_lock:
            return self._find_in_production(self._project, case_id, call) if self._project else None

    def keep(self) -> int:
        """Writes what production lent into the goldens, so that replays need no store. Returns how many."""
        for case_id, calls in self._from_production.items():
            assert self._project
            golden = read_golden(golden_path(self._project.goldens_folder, case_id))
            golden = golden.model_copy(update={"recordings": [*golden.recordings, *calls.values()]})
            golden = self._editors[case_id].with_stand_ins(golden)
            write_golden(self._project.goldens_folder, case_id, golden, self._project.masker)
        return sum(map(len, self._from_production.values()))

    @cached_property
    def _goldens(self) -> ReadIndex:
        index = ReadIndex(self._policy)
        for golden in self._suite.values():
            for run in _runs(golden):
                # Each case numbers its stand-ins afresh, so in another case one means somebody else.
                shared = (
                    call
                    for call in run
                    if not self._policy.reads(call.name, call.read_only)
                    or not holds_stand_in([call.args, call.result], golden)
                )
                index.add(shared, has_context=bool(golden.context or golden.state or golden.workspace))
        return index

    @cached_property
    def _production(self) -> ReadIndex:
        assert self._project
        store, index = self._project.store, ReadIndex(self._policy)
        sources = [trace_id for golden in self._suite.values() for trace_id in source_ids(golden)]
        trace_ids = store.query(_PRODUCTION, [sources or [""]]).to_pydict()["trace_id"]
        for run in store.trajectories(trace_ids) if trace_ids else ():
            if not run.gaps:
                index.add(
                    map(draft_call, run.tool_calls), has_context=bool(run.context.keys() - {OPENS_THREAD})
                )
        return index

    def _find_in_production(self, project: Project, case_id: str, call: ToolCall) -> Borrowed | None:
        golden = self._suite[case_id]
        has_stand_in = holds_stand_in(call.args, golden)
        if not (has_stand_in or self._production.find(call.name, call.args)):
            return None
        editor = self._editors[case_id] = self._editors.get(case_id) or _editor_of(golden, project)
        args = _with_originals(call.args, editor) if has_stand_in else call.args
        if not (real := self._production.find(call.name, args)):
            return None
        [recording] = editor.cleaned(Behaviour(tool_calls=[real])).tool_calls
        if recording.args != call.args:
            return None
        recording = recording.model_copy(update={"borrowed": True, "inside": None})
        self._from_production.setdefault(case_id, {})[recording.key] = recording
        return Borrowed(recording, editor.with_stand_ins(golden).stand_ins)


def _runs(golden: Golden) -> list[list[GoldenCall]]:
    """Lists the runs whose order is known. A recording that was borrowed once came before any write."""
    whole = [call for turn in golden.all_turns for call in turn.tool_calls]
    borrowed = [call for call in golden.recordings if call.borrowed]
    return [whole, *(variant.tool_calls for variant in golden.variants), borrowed]


def _editor_of(golden: Golden, project: Project) -> CaseEditor:
    """Opens the case's editor, which knows whom its stand-ins are for if its traces are still stored."""
    sources = fetch_sources(project, [golden] if golden.stand_ins else [], at_hand={})
    editor = CaseEditor.of(golden, sources, project)
    if originals := source_turns(golden, sources):
        editor.cleaned(draft_golden(originals))
    return editor


def _with_originals(args: Any, editor: CaseEditor) -> Any:
    originals = {
        json_text(each.stand_in)[1:-1]: json_text(each.original)[1:-1] for each in editor.replacements
    }
    longest_first = "|".join(map(re.escape, sorted(originals, key=len, reverse=True))) or "(?!)"
    try:
        return json.loads(re.sub(longest_first, lambda found: originals[found[0]], json_text(args)))
    except ValueError:  # The stand-in was part of a number.
        return args
