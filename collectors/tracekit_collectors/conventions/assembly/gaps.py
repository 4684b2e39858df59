"""Checks a trajectory against the rest of its trace, and lists the reasons not to trust it."""

import re

from tracekit_collectors.conventions.assembly.misreads import find_misreads
from tracekit_collectors.conventions.assembly.model_calls import Exchange
from tracekit_collectors.conventions.assembly.tool_calls import Calls
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.assembly.turn import Turn
from tracekit_collectors.conventions.content.values import is_cut_json
from tracekit_collectors.conventions.reading import MISSING
from tracekit_collectors.core.trajectory import Gap

_CAPTURE = (
    "Record with tracekit.instrument(), or turn content on: set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY (older instrumentations want `true`, "
    "and their logs imported too), and unset OPENINFERENCE_HIDE_* and TRACELOOP_TRACE_CONTENT."
)
_COUNT_LIMIT = "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT, and record again."
_LENGTH_LIMIT = (
    "Unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT, and record again."
)
_DELIVERY = (
    "If the run has ended, import the rest of its spans. To lose none, flush the exporter before the "
    "program exits, raise OTEL_BSP_MAX_QUEUE_SIZE, and filter no spans."
)
_FINISHED_RUN = "Choose a run that finished."
_OWN_SPANS = "Choose a run that finished, or record it with @tracekit.agent and @tracekit.tool."
_FIX_CONVENTION = "Fix the convention, then run `tracekit maintain --rebuild`."
_NAME_THE_FILE = "Put @tracekit.agent on a function whose input names the file."
_BOTH_PARTS = (
    "Record with tracekit.instrument(), which joins a pause and its answer if they are up to 30 days apart."
)
_FIRST_TURN = "Import the earlier requests too, or choose the first turn of the conversation."
_MESSAGES_WITH_ROLES = "Record the messages with their roles, in the attribute gen_ai.input.messages."
_RESUMING_INPUT = re.compile(r'null$|"?Command\(resume=|\{"graph": ?null, ?"update"')
_WITHHELD = ("__REDACTED__", "<elided>", "<truncated due to size exceeding limit>", "[Scrubbed due to ")


def find_gaps(
    nodes: list[Node], exchanges: list[Exchange], own: list[Exchange], calls: Calls, turn: Turn
) -> list[Gap]:
    if half := _half_of_paused_run(nodes, calls, turn):
        return [half]
    gaps = _missing_spans(nodes, exchanges, calls, turn)
    lacking, unfinished = _lacking_content(exchanges, calls, turn), _unfinished(exchanges, calls, turn)
    is_lacking = bool(lacking or unfinished)
    if limit := _length_limit(nodes, exchanges, _texts(exchanges, calls, turn), is_lacking):
        gaps.append(Gap("truncated", f"Attribute values were cut off at {limit} characters.", _LENGTH_LIMIT))
    elif is_lacking and any(map(_is_overfull, nodes)):
        gaps.append(Gap("truncated", "Spans passed their limit of attributes or events.", _COUNT_LIMIT))
    elif lacking:
        gaps.append(Gap("no_content", f"The trace does not hold {', '.join(lacking)}.", _CAPTURE))
    return gaps + unfinished + _unknown_beginning(own, turn) + find_misreads(nodes, own, calls, turn)


def _unknown_beginning(own: list[Exchange], turn: Turn) -> list[Gap]:
    if not own or turn.is_input_exact:
        return []
    if own[0].node.previous_response_id and not turn.history:
        reason = "The run continues a response that the provider keeps, so its earlier messages are missing."
        return [Gap("incomplete", reason, _FIRST_TURN)]
    if own[0].node.is_prompt_merged and turn.input in own[0].node.inputs:
        reason = (
            "The prompt was recorded as one text, in which the user's words cannot be told from the rest."
        )
        return [Gap("misread", reason, _MESSAGES_WITH_ROLES)]
    return []


def _half_of_paused_run(nodes: list[Node], calls: Calls, turn: Turn) -> Gap | None:
    for pause in calls.pauses:
        if not pause.answered_in and (pause.call_id or _lacks_answer(turn)):
            reason = f"The run still waits for a person to approve {pause.approval.name}."
            return Gap("incomplete", reason, _FINISHED_RUN)
    # LangGraph is resumed with no input, or with a Command.
    given = next((node.inputs[0] for node in nodes if node.inputs and node.kind != "other"), None)
    is_resumed = isinstance(given, str) and not nodes[0].exact and _RESUMING_INPUT.match(given)
    if is_resumed or any(not pause.asked_in for pause in calls.pauses):
        return Gap("incomplete", "The run goes on from a pause, and its beginning is missing.", _BOTH_PARTS)
    return None


def _missing_spans(nodes: list[Node], exchanges: list[Exchange], calls: Calls, turn: Turn) -> list[Gap]:
    gaps, orphans = [], []
    for node in nodes:
        if node.gaps:
            gaps += [gap for gap in node.gaps if gap not in gaps]
        if node.unreadable:
            reason = f'The span "{node.span.name}" could not be read: {node.unreadable}.'
            gaps.append(Gap("incomplete", reason, _FIX_CONVENTION))
        if node.span.parent_span_id != (node.parent and node.parent.span.span_id):
            orphans.append(node)
    adopted = [node for node in orphans if node.parent and not node.span.has_remote_parent]
    if any(node.kind != "other" for node in adopted) and not all(item.node for item in calls.made):
        # The span that was left out may be a tool's, with this one as its own work.
        return [
            Gap("incomplete", f'The span around "{adopted[0].span.name}" has not arrived.', _DELIVERY),
            *gaps,
        ]
    if orphans:
        work = [exchange.node for exchange in exchanges] + [item.node for item in calls.made if item.node]
        tops = dict.fromkeys(node.top or node for node in work)
        for top in tops:
            is_orphan = top.span.parent_span_id and not top.span.has_remote_parent
            # One agent or request around all the work is the run's own root, whoever called it from outside.
            if is_orphan and (len(tops) > 1 or not _may_be_root(top, exchanges, turn)):
                reason = f'The span around "{top.span.name}" has not arrived.'
                return [Gap("incomplete", reason, _DELIVERY), *gaps]
    return gaps


def _may_be_root(top: Node, exchanges: list[Exchange], turn: Turn) -> bool:
    """Platforms have one type for runs and steps. A run takes the user's words and gives the answer."""
    if top.kind != "step":
        return top.kind in ("agent", "other")
    is_graph_node = any("langgraph_node" in f"{key}{value}" for key, value in top.span.attributes.items())
    return bool(top.inputs and top.outputs and exchanges) and not (turn.inferred or is_graph_node)


def _texts(exchanges: list[Exchange], calls: Calls, turn: Turn) -> list[str]:
    """Lists the values of the trajectory that are text, since JSON that was cut off is read as text."""
    values = [turn.input, turn.answer]
    for exchange in exchanges:
        values.append(exchange.call.output_text)
    for item in calls.made:
        values += item.call.args, item.call.result, item.call.error
    return [value for value in values if value and isinstance(value, str)]


def _length_limit(nodes: list[Node], exchanges: list[Exchange], texts: list[str], is_lacking: bool) -> int:
    """Returns the length at which attributes were cut off if that harmed the trajectory, or else 0.

    A tool may well return half a JSON text. It was cut by a limit only if no attribute is longer."""
    lengths = set(map(len, texts))
    for prompt in exchanges[-1].node.inputs if exchanges else ():
        if isinstance(prompt, str) and (is_lacking or len(prompt) in lengths):
            texts = [*texts, prompt]
    if not (cut := set(map(len, filter(is_cut_json, texts)))):
        return 0
    holders = [node.span.attributes for node in nodes]
    holders += [event.attributes for node in nodes for event in node.span.events]
    values = (value for attributes in holders for value in attributes.values() if isinstance(value, str))
    limit = max(map(len, values), default=0)
    return limit if limit in cut and (is_lacking or limit in lengths) else 0


def _lacking_content(exchanges: list[Exchange], calls: Calls, turn: Turn) -> list[str]:
    lacking = []
    if _is_withheld(turn.input) or (turn.input is None and not turn.has_media):
        lacking.append("the input")
    for item in calls.made:
        if item.call.args is None or _is_withheld(item.call.args):
            lacking.append("the tools' arguments")
            break
    if _lacks_results(calls):
        lacking.append("the tools' results")
    if _may_hide_calls(exchanges, calls, turn):
        lacking.append("the model's replies")
    elif _is_withheld(turn.answer) or (_lacks_answer(turn) and exchanges and not exchanges[-1].reply):
        lacking.append("the answer")
    return lacking


def _is_withheld(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_WITHHELD)


def _lacks_results(calls: Calls) -> bool:
    """Instrumentations leave out a result that is None, so results are lacking only if all of them are."""
    has_blank = has_result = False
    for item in calls.made:
        if _is_withheld(item.call.result):
            return True
        if item.node and not item.result and item.call.error is None:
            if item.node.result is not MISSING:
                has_result = True
            elif _is_overfull(item.node):
                return True
            else:
                has_blank = True
    return has_blank and not has_result


def _may_hide_calls(exchanges: list[Exchange], calls: Calls, turn: Turn) -> bool:
    """Tells whether replies that were not recorded may have asked for calls that nothing else shows."""
    silent = [exchange for exchange in exchanges if not exchange.reply and not exchange.call.error]
    if not silent or (isinstance(turn.returned, dict) and "tool_calls" in turn.returned):
        return False
    shown = len(calls.made) + len(calls.handoffs) + bool(calls.answer)
    if any(exchange.node.finish_reason for exchange in silent):
        return sum(exchange.stopped_for_tools for exchange in silent) > shown
    return not shown and silent != exchanges[-1:]


def _unfinished(exchanges: list[Exchange], calls: Calls, turn: Turn) -> list[Gap]:
    gaps = []
    if names := [item.name for item in calls.made if not item.node and not item.result]:
        reason = f"The model asked for {', '.join(dict.fromkeys(names))}, but the trace has no result."
        gaps.append(Gap("incomplete", reason, _OWN_SPANS))
    if turn.error is not None:
        gaps.append(Gap("incomplete", f"The run ended with an error: {turn.error[:200]}", _FINISHED_RUN))
    elif _lacks_answer(turn) and (not exchanges or exchanges[-1].reply):
        gaps.append(Gap("incomplete", "The run has no final answer.", _OWN_SPANS))
    if turn.has_media:
        reason = "The user's message held an image or a file, which its text alone would not replay."
        gaps.append(Gap("incomplete", reason, _NAME_THE_FILE))
    return gaps


def _lacks_answer(turn: Turn) -> bool:
    return turn.answer is None and turn.returned is MISSING and turn.error is None


def _is_overfull(node: Node) -> bool:
    return bool(node.span.dropped_attributes or node.span.dropped_events)
