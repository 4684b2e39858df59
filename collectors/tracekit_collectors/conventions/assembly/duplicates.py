"""Merges the records of a call that several instrumentations saw, so that it counts once."""

from bisect import bisect
from collections import defaultdict

from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.values import as_text, leaves
from tracekit_collectors.conventions.reading import MISSING

_REQUEST_FACTS = (
    *("provider", "request_model", "response_id", "previous_response_id"),
    *("finish_reason", "instructions", "tools"),
)
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_SERVER_FACTS = ("response_model", "fingerprint", *_TOKENS)


def distinct_models(nodes: list[Node]) -> list[Node]:
    """Returns one node for each model call, which holds what all its records tell."""
    models = [node for node in nodes if node.kind == "model"]
    if "model" in [node.holder.kind for node in models if node.holder]:
        models = _merge_nested(models)
    return _merge_beside(models) if len({node.emitter for node in models}) > 1 else models


def distinct_tools(tools: list[Node], request_starts: list[int]) -> list[Node]:
    """Returns one node for each tool call. Two records of it may be nested either way, or side by side."""
    kept: list[Node] = []
    merged_into: dict[Node, Node] = {}
    running: dict[str | None, dict[str, list[Node]]] = {}
    by_id: dict[tuple[str | None, str], Node] = {}
    several_emitters = len({node.emitter for node in tools}) > 1
    for node in tools:
        twin = node.holder if node.holder and _wraps(node.holder, node) else None
        if twin is None and node.call_id:
            earlier = by_id.get(key := (node.name, str(node.call_id)))
            twin = earlier if earlier and _repeats(earlier, node, request_starts) else None
            by_id[key] = twin or node
        if twin is None and several_emitters:
            twin = _take_twin(node, running.setdefault(node.name, defaultdict(list)))
        if twin:
            merged_into[node] = merged_into.get(twin, twin)
            _absorb_tool(merged_into[node], node)
        else:
            kept.append(node)
            if several_emitters:
                running[node.name][node.emitter].append(node)
    return kept


def arguments_agree(given: object, seen: object) -> bool:
    """Compares arguments, allowing for defaults, coercion and parameter names that were lost on the way."""
    return given == seen or _spellings(given) <= _spellings(seen)


def _spellings(value: object) -> set[str]:
    return {str(leaf).lower().removesuffix(".0") for leaf in leaves(value) if leaf is not None}


def _merge_nested(models: list[Node]) -> list[Node]:
    inner: dict[Node, list[Node]] = defaultdict(list)
    for node in models:
        if node.holder and node.holder.kind == "model":
            inner[node.holder].append(node)
    outermost = [node for node in models if not node.holder or node.holder.kind != "model"]
    top_down = list(outermost)
    for node in top_down:
        top_down += inner.get(node, ())
    calls: dict[Node, list[Node]] = {}
    for node in reversed(top_down):
        within = sorted((call for child in inner.get(node, ()) for call in calls.pop(child)), key=_start)
        answered = _merge_beside([call for call in within if call.span.status != "error"])
        if len(answered) == 1:
            _absorb_model(node, answered[0])
        elif answered and not any(call.input_tokens for call in answered):
            _fill(answered[-1], (*_REQUEST_FACTS, *_SERVER_FACTS), answered[-1], node)
        # A span around several answered requests is a loop, and no request itself.
        calls[node] = answered if len(answered) > 1 else [node]
    return sorted((call for node in outermost for call in calls[node]), key=_start)


def _merge_beside(models: list[Node]) -> list[Node]:
    kept: dict[Node, None] = {}
    latest: dict[str, Node] = {}
    for node in models:
        keys = _identities(node)
        twin = next((latest[key] for key in keys if key in latest and _same_request(latest[key], node)), None)
        if twin is not None and twin in kept and twin.parent is None and node.parent is not None:
            del kept[twin]  # The record with a place in the tree stands for both.
            _absorb_model(node, twin)
        elif twin is not None:
            _absorb_model(twin, node)
            continue
        kept[node] = None
        latest.update(dict.fromkeys(keys, node))
    return list(kept)


def _identities(node: Node) -> list[str]:
    reply = node.reply()
    said = reply and (reply.calls[0].call_id if reply.calls else reply.text)
    usage = (node.input_tokens, node.output_tokens) if node.input_tokens else None
    # A streamed reply may be recorded with neither ids nor token counts.
    asked = reply and reply.calls and as_text([(call.name, call.args) for call in reply.calls])
    return [str(key) for key in (node.response_id, said, usage, asked) if key]


def _same_request(one: Node, other: Node) -> bool:
    """Stand-in servers repeat ids, and a prompt may be sent twice at once: neither is a duplicate."""
    return one.emitter != other.emitter and one.overlaps(other)


def _absorb_model(node: Node, other: Node) -> None:
    """The record that began later is nearer to the wire, and knows better what the server said."""
    outer, inner = sorted((node, other), key=_start)
    _fill(node, _REQUEST_FACTS, outer, inner)
    _fill(node, _SERVER_FACTS, inner, outer)
    node.inputs, node.outputs = [*node.inputs, *other.inputs], [*node.outputs, *other.outputs]
    node.known_reply, node.loop_keys = MISSING, None


def _fill(node: Node, facts: tuple[str, ...], best: Node, second: Node) -> None:
    for fact in facts:
        value, spare = getattr(best, fact), getattr(second, fact)
        setattr(node, fact, spare if not value and spare is not None else value)


def _wraps(outer: Node, inner: Node) -> bool:
    if outer.kind != "tool" or not outer.name or not inner.name:
        return False
    if outer.call_id and inner.call_id and outer.emitter == inner.emitter:
        return outer.call_id == inner.call_id
    if outer.emitter == inner.emitter:
        return outer.name == inner.name and outer.arguments == inner.arguments
    # Frameworks put the name of a plugin or an MCP server before the tool's own.
    return outer.name == inner.name or (outer.name.endswith(inner.name) and _same_arguments(outer, inner))


def _repeats(earlier: Node, node: Node, request_starts: list[int]) -> bool:
    """Tells whether two spans with one name and call id are one call, as an emitter's events of it are.

    Some servers use an id again in a later reply, and a tool that failed may really be run again."""
    if bisect(request_starts, earlier.span.start_ns) != bisect(request_starts, node.span.start_ns):
        return False
    has_one_outcome = MISSING in (earlier.result, node.result) and not earlier.failure()
    is_copy = earlier.result == node.result and earlier.emitter != node.emitter
    return (has_one_outcome or is_copy) and _same_arguments(earlier, node)


def _take_twin(node: Node, running: dict[str, list[Node]]) -> Node | None:
    for emitter, others in running.items():
        if emitter != node.emitter:
            others[:] = [other for other in others if other.span.end_ns >= node.span.start_ns]
            if twin := next((other for other in others if _same_arguments(other, node)), None):
                others.remove(twin)
                return twin
    return None


def _same_arguments(one: Node, other: Node) -> bool:
    ours, theirs = one.arguments, other.arguments
    return MISSING in (ours, theirs) or arguments_agree(ours, theirs) or arguments_agree(theirs, ours)


def _absorb_tool(node: Node, other: Node) -> None:
    node.error = other.failure() or node.failure()
    node.call_id = node.call_id or other.call_id
    node.read_only = other.read_only if other.read_only is not None else node.read_only
    node.state_changes = node.state_changes or other.state_changes
    if node.arguments is MISSING or (other.exact and not isinstance(node.arguments, dict)):
        node.arguments = other.arguments
    if other.result is not MISSING and (node.result is MISSING or (other.exact and not node.exact)):
        node.result = other.result
    # The framework's record is of the model's call, so the model's arguments hold for both.
    if node.exact and not other.exact:
        node.exact, node.exact_arguments = False, other.exact_arguments


def _start(node: Node) -> int:
    return node.span.start_ns
