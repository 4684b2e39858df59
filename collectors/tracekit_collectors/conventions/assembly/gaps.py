"""Finding out whether a trajectory is the whole truth."""

from collections.abc import Iterator
from dataclasses import dataclass

from tracekit_collectors.conventions.assembly.model_calls import Exchange
from tracekit_collectors.conventions.assembly.tool_calls import Calls
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.assembly.turn import Turn
from tracekit_collectors.conventions.content.values import is_cut_json
from tracekit_collectors.conventions.reading import MISSING
from tracekit_collectors.trajectory import Gap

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
_WITHHELD = ("__REDACTED__", "<elided>", "<truncated due to size exceeding limit>")


@dataclass(slots=True)
class Run:
    nodes: list[Node]
    exchanges: list[Exchange]
    calls: Calls
    turn: Turn


def find_gaps(run: Run) -> list[Gap]:
    gaps = list(_missing_spans(run))
    lacking, unfinished = ", ".join(_lacking_content(run)), list(_unfinished(run))
    if limit := _length_limit(run, is_lacking=bool(lacking or unfinished)):
        gaps.append(Gap("truncated", f"Attribute values were cut off at {limit} characters.", _LENGTH_LIMIT))
    elif (lacking or unfinished) and any(map(_is_overfull, run.nodes)):
        gaps.append(Gap("truncated", "Spans passed their limit of attributes or events.", _COUNT_LIMIT))
    elif lacking:
        gaps.append(Gap("no_content", f"The trace does not hold {lacking}.", _CAPTURE))
    return gaps + unfinished


def _missing_spans(run: Run) -> Iterator[Gap]:
    work = [item.node for item in run.exchanges] + [item.node for _, item in run.calls.made if item.node]
    tops = dict.fromkeys(node.top for node in work)
    for top in tops:
        is_orphan = top.span.parent_span_id and not top.span.has_remote_parent
        # One agent or request around all the work is the run's own root, whoever called it from outside.
        if is_orphan and (len(tops) > 1 or top.kind not in ("agent", "other")):
            yield Gap("incomplete", f'The span around "{top.span.name}" has not arrived.', _DELIVERY)
            break
    for node in run.nodes:
        if node.unreadable:
            reason = f'The span "{node.span.name}" could not be read: {node.unreadable}.'
            yield Gap("incomplete", reason, "Mend the convention, then run `tracekit maintain --rebuild`.")


def _length_limit(run: Run, is_lacking: bool) -> int | None:
    """A tool may well return half a JSON text. It was cut by a limit only if no attribute is longer."""
    values = [run.turn.input, run.turn.answer, *(item.call.output_text for item in run.exchanges)]
    values += [value for call, _ in run.calls.made for value in (call.args, call.result, call.error)]
    used = [value for value in values if isinstance(value, str)]
    lengths = set(map(len, used))
    prompts = run.exchanges[-1].node.inputs if run.exchanges else ()
    prompts = [text for text in prompts if isinstance(text, str) and (is_lacking or len(text) in lengths)]
    if not (cut := {len(text) for text in filter(is_cut_json, [*used, *prompts])}):
        return None
    spans = [node.span for node in run.nodes]
    holders = [span.attributes for span in spans] + [
        event.attributes for span in spans for event in span.events
    ]
    texts = (value for attributes in holders for value in attributes.values() if isinstance(value, str))
    limit = max(map(len, texts), default=0)
    return limit if limit in cut and (is_lacking or limit in lengths) else None


def _lacking_content(run: Run) -> Iterator[str]:
    turn = run.turn
    if turn.input in _WITHHELD or (turn.input is None and not turn.has_media):
        yield "the input"
    if any(call.args is None or call.args in _WITHHELD for call, _ in run.calls.made):
        yield "the tools' arguments"
    if _lacks_results(run.calls):
        yield "the tools' results"
    if _may_hide_calls(run):
        yield "the model's replies"
    elif turn.answer in _WITHHELD or (_lacks_answer(turn) and run.exchanges and not run.exchanges[-1].reply):
        yield "the answer"


def _lacks_results(calls: Calls) -> bool:
    if any(call.result in _WITHHELD for call, _ in calls.made):
        return True
    ran = [item.node for call, item in calls.made if item.node and not item.result and call.error is None]
    blank = [node for node in ran if node.result is MISSING]
    # Instrumentations leave out a result that is None, so only the lack of them all tells.
    return bool(blank) and (len(blank) == len(ran) or any(map(_is_overfull, blank)))


def _may_hide_calls(run: Run) -> bool:
    """Whether replies that were not recorded may have asked for calls that nothing else shows."""
    silent = [exchange for exchange in run.exchanges if not exchange.reply and not exchange.call.error]
    if not silent or (isinstance(run.turn.returned, dict) and "tool_calls" in run.turn.returned):
        return False
    shown = len(run.calls.made) + len(run.calls.handoffs) + bool(run.calls.answer)
    if reasons := [str(item.node.finish_reason).lower() for item in silent if item.node.finish_reason]:
        return sum("tool" in reason or "function" in reason for reason in reasons) > shown
    return not shown and silent != run.exchanges[-1:]


def _unfinished(run: Run) -> Iterator[Gap]:
    turn = run.turn
    if names := [call.name for call, item in run.calls.made if not item.node and not item.result]:
        reason = f"The model asked for {', '.join(dict.fromkeys(names))}, but the trace has no result."
        yield Gap("incomplete", reason, _OWN_SPANS)
    if turn.error is not None:
        yield Gap("incomplete", f"The run ended with an error: {turn.error[:200]}", _FINISHED_RUN)
    elif _lacks_answer(turn) and (not run.exchanges or run.exchanges[-1].reply):
        yield Gap("incomplete", "The run has no final answer.", _OWN_SPANS)
    if turn.has_media:
        reason = "The user's message held an image or a file, which its text alone would not replay."
        yield Gap("incomplete", reason, "Put @tracekit.agent on a function whose input names the file.")


def _lacks_answer(turn: Turn) -> bool:
    return turn.answer is None and turn.returned is MISSING and turn.error is None


def _is_overfull(node: Node) -> bool:
    return bool(node.span.dropped_attributes or node.span.dropped_events)
