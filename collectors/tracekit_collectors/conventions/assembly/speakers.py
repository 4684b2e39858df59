"""Finds the hand-offs that no call announces, from which agent asks the model next."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tracekit_collectors.conventions.assembly.model_calls import Exchange
from tracekit_collectors.conventions.assembly.pairing import TracedCall
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.values import as_dict, guess, leaves


def speaker(exchange: Exchange) -> Node | None:
    around = list(exchange.node.ancestors())
    agent = next((node for node in around if node.kind == "agent" and not node.exact), None)
    # The agents of a graph are its outermost steps.
    steps = [node for node in around if node.kind == "step" and node.parent is agent]
    return (
        steps[0] if steps and '"langgraph_node"' in str(steps[0].span.attributes.get("metadata")) else agent
    )


def unannounced_handoffs(
    nodes: list[Node], own: list[Exchange], made: list[TracedCall], announced: list[tuple[int, str]]
) -> list[tuple[int, str]]:
    """Gives each one's start and agent."""
    known = {name_key(name) for _, name in announced}
    agents = (node for node in nodes if node.kind == "agent" and node.parent)
    delegates = [(agent.span.start_ns, agent.name) for agent in agents if _is_delegate(agent, made)]
    found = [*delegates, *_next_speakers(own, made)]
    return [(start_ns, name) for start_ns, name in found if name and name_key(name) not in known]


def _next_speakers(own: list[Exchange], made: list[TracedCall]) -> Iterator[tuple[int, str | None]]:
    """Yields whom the first agent passed on to, and whom a later one named. Other steps may be optional."""
    busy, is_first = {id(item.exchange) for item in made}, True
    for position, (before, after) in enumerate(pairwise(own), 1):
        if id(before) in busy or not (giver := speaker(before)) or not (taker := speaker(after)):
            continue
        # The dot is in the name of a middleware's step.
        if giver.name == taker.name or "." in f"{giver.name}{taker.name}":
            continue
        if not _run_together(giver, taker) and (is_first or _chose(before, taker)):
            # Which of several side by side asks the model first is chance.
            later = filter(None, map(speaker, own[position:]))
            names = {each.name for each in later if each is taker or _run_together(each, taker)}
            yield from ((taker.span.start_ns, name) for name in names)
        is_first = False


def _run_together(one: Node, other: Node) -> bool:
    steps = [as_dict(each.span.attributes.get("metadata")).get("langgraph_step") for each in (one, other)]
    return one.overlaps(other) or (
        one.parent is other.parent and steps[0] is not None and steps[0] == steps[1]
    )


def _is_delegate(agent: Node, made: list[TracedCall]) -> bool:
    """It is run by the function that gives its caller's answer, or by code that the model wrote."""
    is_in_code = "smolagents" in agent.emitter and agent.holder and "smolagents" in agent.holder.emitter
    is_answer = agent.parent and agent.parent.kind == "control"
    return bool(is_answer or (is_in_code and all(item.name != agent.name for item in made)))


def _chose(exchange: Exchange, agent: Node) -> bool:
    """Tells whether a reply, or a field of it, is the agent's name, as a supervisor's is."""
    said = [guess(exchange.call.output_text), *(call.args for call in exchange.call.requested_calls)]
    names = {name_key(agent.name), re.sub("_(agent|node|assistant)$", "", name_key(agent.name))}
    return any(name_key(leaf) in names for leaf in leaves(said) if isinstance(leaf, str))


def name_key(name: object) -> str:
    return re.sub(r"\W", "_", str(name)).lower()
