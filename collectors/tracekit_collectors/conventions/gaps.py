"""Finding out whether a trajectory is the whole truth."""

from collections.abc import Iterator
from dataclasses import dataclass

from tracekit_collectors.conventions.control import HANDOFF_NAME
from tracekit_collectors.conventions.model_calls import Exchange
from tracekit_collectors.conventions.reading import MISSING
from tracekit_collectors.conventions.replies import read_prompt
from tracekit_collectors.conventions.tool_calls import Calls
from tracekit_collectors.conventions.tree import Node
from tracekit_collectors.conventions.turn import Turn
from tracekit_collectors.conventions.values import as_text, is_cut_json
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
_FINISHED_RUN = (
    "Choose a run that finished, or put @tracekit.agent on the agent and @tracekit.tool on its tools."
)
_WITHHELD = ("__REDACTED__", "<elided>", "<truncated due to size exceeding limit>")


@dataclass(slots=True)
class Run:
    nodes: list[Node]
    exchanges: list[Exchange]
    calls: Calls
    turn: Turn


def find_gaps(run: Run) -> list[Gap]:
    gaps = [*_missing_spans(run), *_cut_values(run)]
    if lacking := _lacking_content(run):
        what = f"The trace does not hold {', '.join(lacking)}"
        if any(node.span.dropped_attributes or node.span.dropped_events for node in run.nodes):
            gaps.append(
                Gap("truncated", f"{what}: spans passed their limit of attributes or events.", _COUNT_LIMIT)
            )
        elif not any(gap.kind == "truncated" for gap in gaps):
            gaps.append(Gap("no_content", f"{what}.", _CAPTURE))
    return [*gaps, *_unfinished(run)]


def _missing_spans(run: Run) -> Iterator[Gap]:
    work = [exchange.node for exchange in run.exchanges] + [
        item.node for _, item in run.calls.made if item.node
    ]
    tops = {node.top.span_id: node.top for node in work}
    orphans = [top for top in tops.values() if top.parent_span_id and not top.has_remote_parent]
    # One span around all the work is the agent's own root, whoever called it from outside.
    if orphans and (len(tops) > 1 or any(node.span is orphans[0] for node in work)):
        yield Gap("incomplete", f'The span around "{orphans[0].name}" has not arrived.', _DELIVERY)
    elif name := _unseen_call(run):
        yield Gap(
            "incomplete", f"The history shows a call of {name}, but its spans have not arrived.", _DELIVERY
        )
    for node in run.nodes:
        if node.unreadable:
            reason = f'The span "{node.span.name}" could not be read: {node.unreadable}.'
            yield Gap("incomplete", reason, "Mend the convention, then rebuild the store's trajectories.")


def _unseen_call(run: Run) -> str | None:
    prompt = read_prompt(run.exchanges[-1].node) if run.exchanges else None
    if not prompt or not all(exchange.reply or exchange.call.error for exchange in run.exchanges):
        return None
    seen = [*(item for _, item in run.calls.made), *run.calls.control]
    ids, names = {item.call_id for item in seen}, {item.name for item in seen if not item.call_id}
    for message in prompt.since:
        for call in message.calls:
            if call.call_id and call.call_id not in ids and call.name not in names:
                if not HANDOFF_NAME.fullmatch(call.name):  # Supervisors write these into the history.
                    return call.name
    return None


def _cut_values(run: Run) -> Iterator[Gap]:
    """A tool may well return half a JSON text. It was cut by a limit if no attribute is longer."""
    turn = run.turn
    used = [
        turn.input,
        turn.answer,
        *(value for call, _ in run.calls.made for value in (call.args, call.result)),
    ]
    used += [exchange.call.output_text for exchange in run.exchanges]
    prompts = [source for exchange in run.exchanges[-1:] for source in exchange.node.inputs]
    cut = {len(text) for text in [*used, *prompts] if is_cut_json(text)}
    if not cut:
        return
    holders = [holder for node in run.nodes for holder in (node.span, *node.span.events)]
    limit = max(
        len(text) for holder in holders for text in ["", *holder.attributes.values()] if isinstance(text, str)
    )
    lost = _lacking_content(run) or any(item.node is None and not item.result for _, item in run.calls.made)
    if limit in cut and (
        lost or any(len(as_text(value)) == limit for value in used if isinstance(value, str))
    ):
        yield Gap("truncated", f"Attribute values were cut off at {limit} characters.", _LENGTH_LIMIT)


def _lacking_content(run: Run) -> list[str]:
    turn, made = run.turn, run.calls.made
    lacking = ["the input"] if turn.input in _WITHHELD or (turn.input is None and not turn.has_media) else []
    ran = [(call, item) for call, item in made if item.node]
    if any(call.args is None or call.args in _WITHHELD for call, _ in made):
        lacking.append("the tools' arguments")
    # Instrumentations leave out a result that is None, so only the lack of every result tells.
    blank = [
        item.node
        for call, item in ran
        if item.node and item.node.result is MISSING and not (item.result or call.error)
    ]
    if (
        (blank and len(blank) == len(ran) and not any(item.request for _, item in ran))
        or any(node.span.dropped_attributes or node.span.dropped_events for node in blank)
        or any(call.result in _WITHHELD for call, _ in made)
    ):
        lacking.append("the tools' results")
    if _hides_calls(run, len(ran)):
        lacking.append("the model's replies")
    elif turn.answer in _WITHHELD or (_lacks_answer(turn) and run.exchanges and not run.exchanges[-1].reply):
        lacking.append("the answer")
    return lacking


def _hides_calls(run: Run, tool_spans: int) -> bool:
    """Whether replies that were not recorded may have asked for calls that no span shows."""
    silent = [exchange for exchange in run.exchanges if not exchange.reply and not exchange.call.error]
    if not silent or (isinstance(run.turn.returned, dict) and "tool_calls" in run.turn.returned):
        return False
    reasons = [str(exchange.node.finish_reason).lower() for exchange in silent if exchange.node.finish_reason]
    if reasons:
        return sum("tool" in reason or "function" in reason for reason in reasons) > tool_spans + len(
            run.calls.handoffs
        )
    return not tool_spans and silent != run.exchanges[-1:]


def _lacks_answer(turn: Turn) -> bool:
    return turn.answer is None and turn.returned is MISSING and turn.error is None


def _unfinished(run: Run) -> Iterator[Gap]:
    turn = run.turn
    if names := [call.name for call, item in run.calls.made if not item.node and not item.result]:
        reason = f"The model asked for {', '.join(dict.fromkeys(names))}, but the trace has no result."
        yield Gap("incomplete", reason, _FINISHED_RUN)
    if turn.error is not None:
        yield Gap(
            "incomplete", f"The run ended with an error: {turn.error[:200]}", "Choose a run that finished."
        )
    elif _lacks_answer(turn) and (not run.exchanges or run.exchanges[-1].reply):
        yield Gap("incomplete", "The run has no final answer.", _FINISHED_RUN)
    if turn.has_media:
        reason = "The user's message held an image or a file, which its text alone would not replay."
        yield Gap("incomplete", reason, "Put @tracekit.agent on a function whose input names the file.")
