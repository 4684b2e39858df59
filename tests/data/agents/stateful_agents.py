"""In each framework, a router whose first tool also notes the intent in the agent's own state.

Each function is named like the framework's agent module, and answers with what it then finds in that state.
"""

import asyncio
from dataclasses import dataclass, field

import support_tools
from support_tools import MODEL, connection, route_to_queue


@dataclass
class Note:
    intent: str


@dataclass
class Desk:
    notes: list[Note] = field(default_factory=list)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


def classify(text: str) -> str:
    return support_tools.classify_intent(text)["intent"]


def pydantic_ai_agent(text):
    from pydantic_ai import Agent, RunContext
    from pydantic_ai_agent import router

    def classify_intent(context: RunContext[Desk], text: str) -> dict:
        context.deps.notes.append(Note(intent := classify(text)))
        return {"intent": intent}

    notes = []
    Agent(router.model, tools=[classify_intent, route_to_queue]).run_sync(text, deps=Desk(notes))
    return notes[0].intent


def openai_agents_agent(text):
    from agents import RunContextWrapper, Runner, function_tool
    from openai_agents_agent import router

    def classify_intent(context: RunContextWrapper[Desk], text: str) -> dict:
        context.context.notes = [Note(intent := classify(text))]
        return {"intent": intent}

    tools = [function_tool(classify_intent), function_tool(route_to_queue)]
    Runner.run_sync(router.clone(tools=tools), text, context=(desk := Desk()))
    return desk.notes[0].intent


def strands_agent(text):
    from strands import Agent, ToolContext, tool
    from strands.models.openai import OpenAIModel

    @tool(context=True)
    def classify_intent(text: str, tool_context: ToolContext) -> dict:
        tool_context.agent.state.set("intent", intent := classify(text))
        return {"intent": intent}

    model = OpenAIModel(client_args=connection(), model_id=MODEL)
    router = Agent(model, tools=[classify_intent, tool(route_to_queue)], callback_handler=None)
    router(text)
    return router.state.get("intent")


def langgraph_agent(text):
    from langchain.agents import create_agent
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    @tool(response_format="content_and_artifact", description="Classifies.")
    def classify_intent(text: str) -> tuple[str, Note]:
        return f"intent: {(intent := classify(text))}", Note(intent)

    graph = create_agent(ChatOpenAI(model=MODEL, **connection()), [classify_intent, route_to_queue])
    return graph.invoke({"messages": [text]})["messages"][2].artifact.intent


def google_adk_agent(text):
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import ToolContext
    from google_adk_agent import router

    def classify_intent(text: str, tool_context: ToolContext) -> dict:
        tool_context.state["intent"] = intent = classify(text)
        tool_context.actions.escalate = True
        return {"intent": intent}

    runner = InMemoryRunner(router.clone({"tools": [classify_intent, route_to_queue]}))
    events = asyncio.run(runner.run_debug(text, quiet=True))
    return next(event.actions.state_delta["intent"] for event in events if event.actions.escalate)


async def llama_index_agent(text):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.workflow import Context
    from llama_index_agent import model

    async def classify_intent(context: Context, text: str) -> dict:
        async with context.store.edit_state() as held:
            held["state"]["intent"] = intent = classify(text)
        return {"intent": intent}

    router = FunctionAgent(tools=[classify_intent, route_to_queue], llm=model)
    await router.run(text, ctx=(context := Context(router)))
    return (await context.store.get("state"))["intent"]


async def agent_framework_agent(text):
    from agent_framework import Agent, FunctionInvocationContext
    from agent_framework_agent import router

    def classify_intent(text: str, context: FunctionInvocationContext) -> dict:
        context.session.state["intent"] = intent = classify(text)
        return {"intent": intent}

    stateful = Agent(router.client, tools=[classify_intent, route_to_queue])
    await stateful.run(text, session=(session := stateful.create_session()))
    return session.state["intent"]
