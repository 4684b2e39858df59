"""Finds the hand-offs that no call announces, from which agent asks the model next."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tracekit_collectors.conventions.assembly.model_calls import Exchange
from tracekit_collectors.conventions.assembly.pairing import TracedCall
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.values import guess, leaves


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
    agents = (agent for agent in _given_control(nodes, own, made) if name_key(agent.name) not in known)
    return [(agent.span.start_ns, agent.name) for agent in agents if agent.name]


def _given_control(nodes: list[Node], own: list[Exchange], made: list[TracedCall]) -> Iterator[Node]:
    """Yields the agents that the program's own code went on to. A step that only some runs need is none."""
    for node in nodes:
        if node.kind == "agent" and node.parent and _is_delegate(node, node.parent, made):
            yield node
    busy = {id(item.exchange) for item in made}
    for before, after in pairwise(own):
        if id(before) in busy or not (giver := speaker(before)) or not (taker := speaker(after)):
            continue
        # The dot is in the name of a middleware's step.
        if giver.name == taker.name or giver.overlaps(taker) or "." in f"{giver.name}{taker.name}":
            continue
        if before is own[0] or _chose(before, taker):
            yield taker


def _is_delegate(agent: Node, parent: Node, made: list[TracedCall]) -> bool:
    """It is run by the function that gives its caller's answer, or by code that the model wrote."""
    is_in_code = "smolagents" in agent.emitter and agent.holder and "smolagents" in agent.holder.emitter
    return parent.kind == "control" or bool(is_in_code and all(item.name != agent.name for item in made))


def _chose(exchange: Exchange, agent: Node) -> bool:
    """Tells whether a reply, or a field of it, is the agent's name, as a supervisor's is."""
    said = [guess(exchange.call.output_text), *(call.args for call in exchange.call.requested_calls)]
    names = {name_key(agent.name), re.sub("_(agent|node|assistant)$", "", name_key(agent.name))}
    return any(name_key(leaf) in names for leaf in leaves(said) if isinstance(leaf, str))


def name_key(name: object) -> str:
    return re.sub(r"\W", "_", str(name)).lower()
