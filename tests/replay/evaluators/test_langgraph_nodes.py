from importlib import import_module

import pytest

import tracekit
from tests.support import AGENTS
from tests.support.projects import write_project
from tracekit.recorder.worker.graph import compiled_graph

GRAPH = """
from langgraph.graph import END, START, StateGraph

builder = StateGraph(dict)
builder.add_node("triage", lambda state: state)
builder.add_node("draft", lambda state: {**state, "drafts": state["drafts"] + 1})
builder.add_node("file", lambda state: {**state, "ticket": route("billing")["ticket"]})
builder.add_node("refuse", lambda state: state)
builder.add_edge(START, "triage")
builder.add_conditional_edges("triage", lambda state: "draft", ["draft", "refuse"])
builder.add_conditional_edges("draft", lambda state: state["drafts"] == 3, {False: "draft", True: "file"})
builder.add_edge("file", END)
builder.add_edge("refuse", END)
graph = builder.compile()

def agent(text):
    get_plan("C-1")
    return f"Sent to billing as {graph.invoke({'drafts': 0})['ticket']}."
"""


@pytest.mark.slow
def test_a_compiled_graphs_nodes_have_their_type_and_status(folder):
    write_project(GRAPH, expect={"max_loops": 2})
    trial = tracekit.replay(runs=1).trials[0]
    assert {node.name: (node.type, node.status, node.runs) for node in trial.nodes} == {
        "__start__": ("step", "ok", 1),
        "triage": ("condition", "ok", 1),
        "draft": ("loop", "ok", 3),
        "file": ("tool call", "ok", 1),
        "refuse": ("step", "not run", 0),
        "__end__": ("end", "ok", 1),
    }
    reasons = {score.evaluator: score.reason for score in trial.scores}
    assert reasons["agent_loaded"] == "6 nodes and 7 edges, from the compiled graph"
    assert trial.reason == "draft went round 3 times, and the bound is 2"


@pytest.mark.slow
def test_the_shape_is_the_one_that_langgraph_draws(monkeypatch, model_url):
    monkeypatch.setenv("OPENAI_BASE_URL", model_url)
    monkeypatch.syspath_prepend(AGENTS)
    module = import_module("langgraph_agent")
    drawn, shape = module.graph.get_graph(), compiled_graph(module)
    assert list(shape["nodes"]) == list(drawn.nodes)
    assert shape["edges"] == sorted((edge.source, edge.target) for edge in drawn.edges)
