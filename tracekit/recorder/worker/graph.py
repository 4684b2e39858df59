"""The shape of an agent that is made with LangGraph."""

import gc
import sys
from types import ModuleType
from typing import Any


def compiled_graph(module: ModuleType) -> dict[str, Any] | None:
    pregel = sys.modules.get("langgraph.pregel")
    if pregel is None:
        return None
    graphs = [item for item in vars(module).values() if issubclass(type(item), pregel.Pregel)]
    graphs = graphs or [item for item in gc.get_objects() if issubclass(type(item), pregel.Pregel)]
    try:
        drawn = max(graphs, key=lambda graph: len(graph.nodes)).get_graph()
    except Exception:
        # There is none, or drawing it failed. The goldens' steps then stand for it.
        return None
    branching = {edge.source for edge in drawn.edges if edge.conditional}
    return {
        "nodes": {name: _node_type(name, node.data, name in branching) for name, node in drawn.nodes.items()},
        "edges": [(edge.source, edge.target) for edge in drawn.edges],
        "compiled": True,
    }


def _node_type(name: str, runnable: Any, branches: bool) -> str:
    if name == "__end__":
        return "end"
    if hasattr(runnable, "tools_by_name"):
        return "tool call"
    return "condition" if branches else "step"
