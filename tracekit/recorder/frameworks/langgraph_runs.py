"""LangGraph's runs: their config and starting state, and the interrupts at which they wait for a person."""

import functools
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages, convert_to_openai_messages
from langchain_core.runnables import ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command, Overwrite
from openinference.instrumentation import TraceConfig

from tracekit.recorder import calls, playback
from tracekit.recorder.calls import Call
from tracekit.recorder.faults import describe, report_failed_hook
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.restoring import restore
from tracekit.recorder.situation import Question, RunNotes, case_data, recorded_deps, trial_memory
from tracekit.recorder.values import to_data
from tracekit_collectors.core.attributes import OPENS_THREAD

_INTERRUPT = "__interrupt__"
_MOST_PAUSES = 50

_asking_tools: dict[str, Call] = {}
"""The calls whose own code raised an interrupt, by its id, until the run has noted them."""


def watch_runs() -> None:
    """`invoke` and `ainvoke` are built on these two."""

    @around(Pregel, "stream")
    def stream(original: Hook, self: Any, input: Any, config: Any = None, **options: Any) -> Any:
        if _is_nested(config):
            return original(self, input, config, **options)
        return _stream(functools.partial(original, self), _Run(self, input, config, options))

    @around(Pregel, "astream")
    def astream(original: Hook, self: Any, input: Any, config: Any = None, **options: Any) -> Any:
        if _is_nested(config):
            return original(self, input, config, **options)
        return _astream(functools.partial(original, self), _Run(self, input, config, options))


def keep_trials_out_of_stored_threads() -> None:
    def at_config(original: Hook, self: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
        _leave_stored_threads(self, config)
        return original(self, config, *args, **kwargs)

    for name in ("get_state", "aget_state", "bulk_update_state", "abulk_update_state"):
        around(Pregel, name)(at_config)


class _TrialSaver(InMemorySaver):  # type: ignore[misc]
    def __init__(self, replaces: type, serde: Any) -> None:
        super().__init__(serde=serde)
        self.replaces = replaces


def _leave_stored_threads(graph: Any, config: Any) -> None:
    saver, thread_id = graph.checkpointer, (config or {}).get("configurable", {}).get("thread_id")
    if isinstance(saver, _TrialSaver):  # It may be an earlier trial's.
        kind, thread_id = saver.replaces, None
    elif isinstance(saver, BaseCheckpointSaver) and not isinstance(saver, InMemorySaver):
        kind = type(saver)
    else:
        return
    if (own := trial_memory(thread_id, kind, lambda: _TrialSaver(kind, saver.serde))) is not None:
        graph.checkpointer = own


def note_interrupt(call: Call, error: BaseException) -> None:
    """Remembers that this tool's own code asked, if the error is an interrupt."""
    if call.gate and type(error).__name__ == call.gate.pause and error.args:
        _asking_tools.update({each.id: call for each in error.args[0]})


def _is_nested(config: Any) -> bool:
    return bool(calls.running.get()) or "__pregel_task_id" in ensure_config(config)["configurable"]


def _stream(original: Hook, run: "_Run") -> Iterator[Any]:
    def state(config: Any) -> Any:
        return run.graph.get_state(config) if run.has_thread else None

    for _ in range(_MOST_PAUSES):
        with _guarded():
            before = paused = state(run.config)
            while _was_edited(paused):
                paused = state(paused.parent_config)
            run.begin(before, paused)
        try:
            with closing(original(run.input, run.config, **run.options)) as chunks:
                yield from filter(run.passes_on, chunks)
        finally:  # Programs often stop reading at the interrupt.
            with _guarded():
                run.end(state(run.latest))
        if not run.answer_as_recorded():
            break
        if run.edit:
            run.graph.update_state(run.config, *run.edit)
    yield from run.held_back


async def _astream(original: Hook, run: "_Run") -> AsyncIterator[Any]:
    async def state(config: Any) -> Any:
        return await run.graph.aget_state(config) if run.has_thread else None

    for _ in range(_MOST_PAUSES):
        with _guarded():
            before = paused = await state(run.config)
            while _was_edited(paused):
                paused = await state(paused.parent_config)
            run.begin(before, paused)
        try:
            async with aclosing(original(run.input, run.config, **run.options)) as chunks:
                async for chunk in chunks:
                    if run.passes_on(chunk):
                        yield chunk
        finally:
            with _guarded():
                run.end(await state(run.latest))
        if not run.answer_as_recorded():
            break
        if run.edit:
            await run.graph.aupdate_state(run.config, *run.edit)
    for chunk in run.held_back:
        yield chunk


@contextmanager
def _guarded() -> Iterator[None]:
    """A state that cannot be read never breaks the program. In a trial it stops the replay."""
    try:
        yield
    except Exception as error:
        report_failed_hook("LangGraph", f"A graph's state and interrupts cannot be read ({describe(error)}).")


def _was_edited(snapshot: Any) -> bool:
    return bool(snapshot and snapshot.parent_config and (snapshot.metadata or {}).get("source") == "update")


class _Run:
    """One call of a graph. In a trial it goes on past each interrupt that the golden has an answer to."""

    def __init__(self, graph: Any, given: Any, config: Any, options: dict[str, Any]) -> None:
        self.graph, self.input, self.options = graph, given, options
        config = config or {}
        if playback.sent_situations:
            _leave_stored_threads(graph, config)
        if recorded := playback.context().pop("config", None):
            config = {**config, "configurable": {**config.get("configurable", {}), **recorded}}
        if deps := recorded_deps(options.get("context"), graph.context_schema):
            options["context"] = deps
        self.config = config
        self.latest = {"configurable": {**config.get("configurable", {}), "checkpoint_id": None}}
        self._settings = {**(graph.config or {}).get("configurable", {}), **config.get("configurable", {})}
        self.has_thread = (
            isinstance(graph.checkpointer, BaseCheckpointSaver) and "thread_id" in self._settings
        )
        self.edit: tuple[Any, ...] = ()
        """The arguments of the `update_state` that has to come before the run goes on."""
        self.held_back: list[Any] = []
        self._notes: RunNotes | None = None
        self._paused: Any = None
        self._waiting: list[Question] = []
        self._is_trial = bool(playback.playback_url())

    def begin(self, before: Any, paused: Any) -> None:
        """`paused` is the state at which the thread last stopped, and `before` has any edits since."""
        self.held_back.clear()
        hiding = TraceConfig()
        with_content = self._is_trial or not (hiding.hide_inputs or hiding.hide_outputs)
        answered = self._answered(before, paused) if paused and self._is_resuming() else []
        context = {} if answered else self._context(before.values if before else {})
        self._notes = RunNotes(context, answered, with_content)

    def passes_on(self, chunk: Any) -> bool:
        """The program does not hear of an interrupt that the golden answers."""
        if self._is_trial and _tells_of_interrupt(chunk):
            self.held_back.append(chunk)
            return False
        return True

    def end(self, after: Any) -> None:
        self._paused, self._waiting = after, self._questions(after) if after else []
        if self._notes:
            self._notes.end(self._waiting)

    def answer_as_recorded(self) -> bool:
        """Returns True if the golden answers all that the run waits for, so that it is to go on."""
        if not self._waiting or not all(question.answer_as_recorded() for question in self._waiting):
            return False
        self.config = {**self.config, **self.latest}
        resume = self._answer_interrupts if self._paused.interrupts else self._release
        return resume(self._paused, self._waiting)

    def _context(self, state: Any) -> dict[str, Any]:
        given = self.input if isinstance(self.input, dict) else {}
        if given and (recorded := playback.context()):
            earlier = {} if state else recorded.pop("state", {})
            given = self.input = self._with_state(given, earlier, recorded.pop("graph_input", {}))
        settings = {key: value for key, value in self._settings.items() if not key.startswith("checkpoint_")}
        return {
            OPENS_THREAD: (self.has_thread and not state) or None,
            "config": case_data(settings),
            "deps": case_data(self.options.get("context")),
            "state": case_data(_plain(state)) if isinstance(state, dict) else None,
            "graph_input": case_data(
                {key: value for key, value in given.items() if not _is_chat(key, value)}
            ),
        }

    def _with_state(self, given: dict[str, Any], state: dict[str, Any], inputs: dict[str, Any]) -> Any:
        """A trial's thread is new, so the state that the recorded thread had goes in with the input."""
        channels, merged = self.graph.channels, dict(given)
        for key, value in {**state, **inputs}.items():
            if key not in channels or (key in given and key not in inputs and not _is_chat(key, given[key])):
                continue
            if key in state and _is_chat(key, value):
                new = given.get(key, [])
                new = new if isinstance(new, list) else [new]
                merged[key] = convert_to_messages([*value, *new]) if len(new) <= 1 else new
            elif to_data(given.get(key)) != value:
                typed = restore(value, channels[key].ValueType)
                is_reduced = key not in inputs and hasattr(channels[key], "operator")
                merged[key] = Overwrite(typed) if is_reduced else typed
        return merged

    def _questions(self, snapshot: Any) -> list[Question]:
        tasks = [task for task in snapshot.tasks if task.interrupts]
        if snapshot.interrupts:
            return [each for task in tasks for asked in task.interrupts for each in _asked(task.name, asked)]
        stops = self.options.get("interrupt_before") or self.graph.interrupt_before_nodes
        stops_after = self.options.get("interrupt_after") or self.graph.interrupt_after_nodes
        if not snapshot.next or not (stops_after or stops == "*" or set(stops) & set(snapshot.next)):
            return []
        pause = snapshot.config["configurable"]["checkpoint_id"]
        return [
            Question(f"{pause} {call['id']}", call["name"], call["args"], call["id"])
            for call in _waiting_calls(snapshot.values)
        ] or [Question(pause, snapshot.next[0], {})]

    def _is_resuming(self) -> bool:
        if isinstance(self.input, dict):
            messages = _messages(self.input)
            return bool(messages) and all(message.type == "tool" for message in messages)
        return self.input is None or isinstance(self.input, Command)

    def _answered(self, before: Any, paused: Any) -> list[Question]:
        questions, resume = self._questions(paused), getattr(self.input, "resume", None)
        if paused.interrupts:
            for question in questions:
                question.approved, question.answer = _resume_value(question, resume)
            return questions if resume is not None else []
        answer: dict[str, Any] = {}
        if isinstance(self.input, dict):
            answer["input"] = _plain(self.input)
        elif changes := _changes(paused.values, before.values):
            answer = {"update": changes, "skips_node": before.next != paused.next}
        told = _messages(self.input) or _messages(before.values)[len(_messages(paused.values)) :]
        refused = {getattr(message, "tool_call_id", None) for message in told} - {None}
        for question in questions:
            question.approved, question.answer = question.call_id not in refused, answer or None
        return questions

    def _answer_interrupts(self, paused: Any, questions: list[Question]) -> bool:
        values: dict[str, Any] = {}
        for question in questions:
            asked, _, position = question.id.partition(" ")
            if position:
                decision = question.answer or {"type": "approve" if question.approved else "reject"}
                values.setdefault(asked, {"decisions": []})["decisions"].append(decision)
            else:
                values[asked] = question.answer
        self.input, self.edit = Command(resume=values), ()
        return None not in values.values()

    def _release(self, paused: Any, questions: list[Question]) -> bool:
        """Goes on from a breakpoint as the program did: at once, after an edit, or with a new input."""
        answer: dict[str, Any] = next((question.answer for question in questions if question.answer), {})
        if not answer and not all(question.approved for question in questions):
            denials = [{"role": "tool", "content": "The user denied this call."} for _ in questions]
            answer = {"update": {"messages": denials}, "skips_node": True}
        self.input, self.edit = None, ()
        if "input" in answer:
            self.input = _readdressed(answer["input"], paused.values)
        elif "update" in answer:
            as_node = paused.next[0] if answer.get("skips_node") else None
            self.edit = _readdressed(answer["update"], paused.values), as_node
        return True


def _asked(node: str, asked: Any) -> list[Question]:
    """LangChain's HumanInTheLoopMiddleware asks about several tool calls in one interrupt."""
    if call := _asking_tools.pop(asked.id, None):
        return [Question(asked.id, call.name, call.args, asked_by_tool=not call.shows_gate())]
    requests = asked.value.get("action_requests") if isinstance(asked.value, dict) else None
    if not isinstance(requests, list) or not all(
        isinstance(each, dict) and "name" in each for each in requests
    ):
        return [Question(asked.id, node, to_data(asked.value))]
    return [
        Question(f"{asked.id} {at}", each["name"], each.get("args", {})) for at, each in enumerate(requests)
    ]


def _resume_value(question: Question, resume: Any) -> tuple[bool, Any]:
    asked, _, position = question.id.partition(" ")
    value = to_data(resume.get(asked, resume) if isinstance(resume, dict) else resume)
    decisions = value.get("decisions", []) if position and isinstance(value, dict) else []
    if decision := decisions[int(position) :][:1] if position else None:
        return decision[0].get("type") in ("approve", "edit"), decision[0]
    return True, value


def _tells_of_interrupt(chunk: Any) -> bool:
    payload = chunk[-1] if isinstance(chunk, tuple) else chunk
    if not isinstance(payload, dict):
        return False
    data = payload.get("data") if "ns" in payload else payload
    return bool("ns" in payload and payload.get("interrupts")) or (
        isinstance(data, dict) and _INTERRUPT in data
    )


def _is_chat(key: str, value: Any) -> bool:
    return key == "messages" or (isinstance(value, list) and any(isinstance(v, BaseMessage) for v in value))


def _messages(state: Any) -> list[Any]:
    messages = state.get("messages", []) if isinstance(state, dict) else []
    try:
        return list(convert_to_messages(messages if isinstance(messages, list) else [messages]))
    except (ValueError, NotImplementedError):  # They are of the program's own type.
        return []


def _waiting_calls(state: Any) -> list[Any]:
    return [call for message in _messages(state)[-1:] for call in getattr(message, "tool_calls", ())]


def _plain(state: Mapping[str, Any]) -> dict[str, Any]:
    """Writes the messages in OpenAI's short form, without the ids and usage that differ in each run."""
    messages = _messages(state)
    return {**state, "messages": convert_to_openai_messages(messages)} if messages else dict(state)


def _changes(paused: Any, edited: Any) -> Any:
    if not isinstance(edited, dict):
        return {}
    changes = {key: value for key, value in edited.items() if paused.get(key) != value}
    if "messages" in changes:
        changes["messages"] = [each for each in _messages(edited) if each not in _messages(paused)]
    return to_data(_plain(changes))


def _readdressed(update: dict[str, Any], state: Any) -> dict[str, Any]:
    """Makes recorded messages answer this trial's calls, or replace the message that holds them."""
    if not (ids := [call["id"] for call in _waiting_calls(state)]) or "messages" not in update:
        return update
    replies = [message for message in update["messages"] if message.get("role") == "tool"]
    others = convert_to_messages([message for message in update["messages"] if message not in replies])
    for edited in (message for message in others if getattr(message, "tool_calls", None)):
        edited.id = _messages(state)[-1].id
        edited.tool_calls = [{**call, "id": id_} for call, id_ in zip(edited.tool_calls, ids, strict=False)]
    replies = [{**reply, "tool_call_id": id_} for reply, id_ in zip(replies, ids, strict=False)]
    return {**update, "messages": [*convert_to_messages(replies), *others]}
