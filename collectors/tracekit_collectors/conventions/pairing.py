"""Pairing the calls that a model requested with the spans that ran them and the messages that answer them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tracekit_collectors.conventions.duplicates import arguments_agree
from tracekit_collectors.conventions.messages import read_messages
from tracekit_collectors.conventions.model_calls import Exchange
from tracekit_collectors.conventions.parts import Result
from tracekit_collectors.conventions.reading import MISSING
from tracekit_collectors.conventions.replies import conversations
from tracekit_collectors.conventions.tree import Node
from tracekit_collectors.trajectory import ToolCall


@dataclass(slots=True, eq=False)
class Evidence:
    """All that a trace holds about one call. There is a request, a span, or both."""

    exchange: Exchange | None = None
    request: ToolCall | None = None
    node: Node | None = None
    result: Result | None = None

    @property
    def call_id(self) -> str | None:
        return (self.request and self.request.call_id) or (self.node and self.node.call_id) or None

    @property
    def name(self) -> str:
        """A tool's own span knows its name. Another's may hold a mere label."""
        if self.request and not (self.node and self.node.exact):
            return self.request.name
        assert self.node
        return str(self.node.name or self.node.span.name)


def gather_evidence(exchanges: list[Exchange], tools: list[Node]) -> list[Evidence]:
    """Requests in the order in which they were made, then the spans that no request explains."""
    requested = [Evidence(exchange, call) for exchange in exchanges for call in exchange.call.requested_calls]
    unpaired = _pair_by_id(requested, tools)
    if unpaired:
        unpaired = _pair_by_name([item for item in requested if not item.node], unpaired)
    evidence = requested + [Evidence(node=node) for node in unpaired]
    if wanting := [item for item in evidence if _wants_message(item.node)]:
        _find_results(wanting, exchanges)
    return evidence


def _pair_by_id(requested: list[Evidence], tools: list[Node]) -> list[Node]:
    # Some servers number the calls of each reply from zero, so an id may come again.
    by_id: dict[str, list[Evidence]] = defaultdict(list)
    for item in reversed(requested):
        if item.request and item.request.call_id:
            by_id[item.request.call_id].append(item)
    unpaired = []
    for node in tools:
        waiting = by_id.get(str(node.call_id), [])
        while (
            len(waiting) > 1
            and _asked_at(waiting[-2]) < node.span.start_ns
            and _asked_at(waiting[-1]) < _asked_at(waiting[-2])
        ):
            waiting.pop()
        if waiting:
            waiting.pop().node = node
        else:
            unpaired.append(node)
    return unpaired


def _pair_by_name(requested: list[Evidence], tools: list[Node]) -> list[Node]:
    upcoming = requested[::-1]
    waiting: dict[str, list[Evidence]] = defaultdict(list)
    latest: list[Evidence] = []
    names = {item.name for item in requested}
    unpaired = []
    for node in tools:
        while upcoming and _asked_at(upcoming[-1]) <= node.span.start_ns:
            item = upcoming.pop()
            waiting[item.name].append(item)
            latest = [item] if latest and latest[0].exchange is not item.exchange else latest or [item]
            if latest[-1] is not item:
                latest.append(item)
        if node.name in names:
            found = _best_request(node, waiting[node.name])
        else:  # The function may have another name than the tool that the model knows.
            found = next((item for item in latest if not item.node and _is_alias(item, node)), None)
        if found:
            waiting[found.name].remove(found)
            found.node = node
        else:
            unpaired.append(node)
    return unpaired


def _best_request(node: Node, waiting: list[Evidence]) -> Evidence | None:
    if not waiting:
        return None
    # A request of an earlier reply that is still waiting was most likely rejected, so the latest go first.
    last_reply = [item for item in waiting if item.exchange is waiting[-1].exchange]
    equal = (item for item in [*last_reply, *waiting] if _arguments(item) == node.arguments)
    alike = (item for item in [*last_reply, *waiting] if arguments_agree(_arguments(item), node.arguments))
    return next(equal, None) or next(alike, None) or last_reply[0]


def _is_alias(item: Evidence, node: Node) -> bool:
    if node.kind == "handoff":
        return False
    is_prefixed = item.name.endswith(str(node.name)) and arguments_agree(_arguments(item), node.arguments)
    return is_prefixed or (not node.in_tool and bool(node.arguments) and _arguments(item) == node.arguments)


def _wants_message(node: Node | None) -> bool:
    """A span's "42" may be the number or the text, and a message may tell which."""
    return node is None or (
        not node.exact and (node.result is MISSING or isinstance(node.result, int | float))
    )


def _find_results(wanting: list[Evidence], exchanges: list[Exchange]) -> None:
    upcoming = sorted(wanting, key=_asked_at)[::-1]
    waiting: dict[str, list[Evidence]] = defaultdict(list)
    for exchange in exchanges:
        while (
            upcoming
            and _asked_at(upcoming[-1]) <= exchange.call.start_ns
            and upcoming[-1].exchange is not exchange
        ):
            item = upcoming.pop()
            waiting[item.call_id or ""].append(item)
        if waiting:
            for unread in conversations(exchange.node):
                _take_results(reversed(unread), waiting)
                if not waiting:
                    break


def _take_results(newest_first: Iterable[object], waiting: dict[str, list[Evidence]]) -> None:
    """Results without an id belong to the last reply, and are paired by name and position."""
    nameless: list[Result] = []
    last_reply: list[ToolCall] | None = None
    for message in read_messages(newest_first):
        for result in reversed(message.results):
            if result.call_id and result.call_id in waiting:
                _give(result, waiting, result.call_id, waiting[result.call_id][-1])
            elif last_reply is None:
                nameless.append(result)
        if last_reply is None and message.calls:
            last_reply = message.calls
            _give_by_position(last_reply, nameless[::-1], waiting)
        if not waiting or (last_reply is not None and waiting.keys() == {""}):
            return
    if last_reply is None and "" in waiting:  # Some emitters leave the calls out of the history.
        _give_by_position([item.request for item in waiting[""] if item.request], nameless[::-1], waiting)


def _give_by_position(
    calls: list[ToolCall], results: list[Result], waiting: dict[str, list[Evidence]]
) -> None:
    for call in calls:
        result = next((result for result in results if result.name in (None, call.name)), None)
        if result is None or (result.call_id and call.call_id and result.call_id != call.call_id):
            continue
        results.remove(result)
        for key in {call.call_id or "", ""}:
            same = (item for item in waiting.get(key, ()) if item.name == call.name)
            if item := next((item for item in same if arguments_agree(call.args, _arguments(item))), None):
                _give(result, waiting, key, item)
                break


def _give(result: Result, waiting: dict[str, list[Evidence]], key: str, item: Evidence) -> None:
    item.result = result if result.value is not MISSING else None
    waiting[key].remove(item)
    if not waiting[key]:
        del waiting[key]


def _arguments(item: Evidence) -> object:
    return item.request.args if item.request else item.node and item.node.arguments


def _asked_at(item: Evidence) -> int:
    """The start of the model call, since a streamed reply's tools start before it has ended."""
    node = item.exchange.node if item.exchange else item.node
    assert node
    return node.span.start_ns
