"""The OpenAI Agents SDK's runs: their context, conversation and starting agent, and their approvals."""

import json
import typing
from collections.abc import AsyncIterator
from typing import Any

import agents
from agents.run import AgentRunner

from tracekit.recorder import playback
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.situation import (
    Question,
    RunNotes,
    case_data,
    is_inside_run,
    recorded_deps,
    trial_memory,
)
from tracekit_collectors.core import attributes


def watch_runs() -> None:
    """`run_sync` is built on `run`."""

    @around(AgentRunner, "run")
    async def run(original: Hook, self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        if is_inside_run.get():
            return await original(self, starting_agent, input, **options)
        agent = _as_recorded(starting_agent, input, options)
        token = is_inside_run.set(True)
        try:
            while True:
                notes = _begin(agent, input, options)
                result = await original(self, agent, input, **options)
                if not (input := _answered_state(result, notes)):
                    return result
        finally:
            is_inside_run.reset(token)

    @around(AgentRunner, "run_streamed")
    def run_streamed(original: Hook, self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        if is_inside_run.get():
            return original(self, starting_agent, input, **options)
        agent = _as_recorded(starting_agent, input, options)
        notes, token = _begin(agent, input, options), is_inside_run.set(True)
        try:
            result = original(self, agent, input, **options)
        finally:
            is_inside_run.reset(token)
            notes.release()
        stream_events = result.stream_events

        async def events_to_the_end() -> AsyncIterator[Any]:
            async for event in stream_events():
                yield event
            if state := _answered_state(result, notes):
                resumed = self.run_streamed(agent, state, **options)
                async for event in resumed.stream_events():
                    yield event
                result.__dict__.update(vars(resumed))

        result.stream_events = events_to_the_end
        return result


def _as_recorded(agent: Any, given: Any, options: dict[str, Any]) -> Any:
    """Gives a trial the golden's context, and returns the agent that had the conversation at this point."""
    if session_id := getattr(options.get("session"), "session_id", None):
        own = trial_memory(session_id, session_id, lambda: agents.SQLiteSession(session_id))
        options["session"] = options["session"] if own is None else own
    if isinstance(given, agents.RunState) or not playback.context():
        return agent
    declared = next(iter(typing.get_args(getattr(agent, "__orig_class__", None))), None)
    if isinstance(wrapper := options.get("context"), agents.RunContextWrapper):
        wrapper.context = recorded_deps(wrapper.context, declared)
    elif (deps := recorded_deps(wrapper, declared)) is not None:
        options["context"] = deps
    reached = [agent]
    for each in reached:
        if each.name == playback.context().get("agent"):
            del playback.context()["agent"]
            return each
        targets = (_target(handoff) for handoff in each.handoffs)
        reached += [one for one in targets if one and not any(one is known for known in reached)]
    return agent


def _target(handoff: Any) -> Any:
    reference = getattr(handoff, "_agent_ref", None)
    return handoff if isinstance(handoff, agents.Agent) else reference and reference()


def _begin(agent: Any, given: Any, options: dict[str, Any]) -> RunNotes:
    config = options.get("run_config") or {}
    config = agents.RunConfig(**config) if isinstance(config, dict) else config
    with_content = config.trace_include_sensitive_data or bool(playback.playback_url())
    if isinstance(given, agents.RunState):
        return RunNotes({}, _answers(given), with_content)
    session, deps = options.get("session"), options.get("context")
    conversation = (
        getattr(agents.get_current_trace(), "group_id", None)
        or config.group_id
        or getattr(session, "session_id", None)
        or options.get("conversation_id")
    )
    # Programs go on with the agent that answered last, so in a later turn it is part of the situation.
    has_history = not isinstance(given, str) and len(given) > 1
    may_be_later = (
        has_history or session or options.get("previous_response_id") or options.get("conversation_id")
    )
    context = {
        "deps": case_data(deps.context if isinstance(deps, agents.RunContextWrapper) else deps),
        "agent": agent.name if may_be_later else None,
    }
    more = {"gen_ai.conversation.id": conversation, attributes.FIRST_AGENT: agent.handoffs and agent.name}
    return RunNotes(context, (), with_content, more)


def _question(item: Any) -> Question:
    try:
        args = json.loads(item.arguments or "{}")
    except ValueError:
        args = item.arguments
    return Question(item.call_id, item.qualified_name or item.name, args, item.call_id)


def _answers(state: Any) -> list[Question]:
    answered, decisions = [], state._context
    for item in state.get_interruptions():
        question, call = _question(item), (item.name, item.call_id)
        question.approved = decisions.get_approval_status(*call, existing_pending=item)
        if question.approved is not None:
            question.answer = decisions.get_rejection_message(*call, existing_pending=item)
            answered.append(question)
    return answered


def _answered_state(result: Any, notes: RunNotes) -> Any:
    """Notes what the run waits for. Gives the state to go on from, if the golden answers all of it."""
    questions = list(map(_question, result.interruptions))
    notes.end(questions)
    if not questions or not all(question.answer_as_recorded() for question in questions):
        return None
    state = result.to_state()
    for item, question in zip(result.interruptions, questions, strict=True):
        if question.approved:
            state.approve(item)
        else:
            state.reject(item, rejection_message=question.answer)
    return state
