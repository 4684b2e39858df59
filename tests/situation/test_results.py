import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.spans import asks, chat, read_one, said
from tracekit.recorder.restoring import restore
from tracekit.recorder.values import to_json

slow = pytest.mark.slow


@given(st.binary())
def test_bytes_come_back_as_they_were_at_any_depth(data):
    assert restore(json.loads(to_json(data)), bytes) == data
    picture = {"image": {"source": [b"\x89" + data]}}
    assert restore(json.loads(to_json(picture)), dict) == picture


@slow
def test_the_model_is_sent_the_picture_that_the_tool_returned(app, model):
    model.script = lambda messages: ("get_frame", {}) if len(messages) == 1 else "Seven cars wait."
    app.write(r"""
        from pydantic_ai import Agent, BinaryContent, ToolReturn
        desk = Agent("openai-chat:gpt-4o-mini")
        @desk.tool_plain
        def get_frame():
            return ToolReturn("Gate 2", content=[BinaryContent(b"\x89PNG\xff\x00", media_type="image/png")])
        def agent(text): return desk.run_sync(text).output
    """)
    app.record("agent('How many cars wait?')")
    recorded = model.requests[-1][-1]
    assert "data:image/png;base64,iVBOR/8A" in str(recorded)
    assert app.promote()[0]["input"] == "How many cars wait?"
    assert (app.faults(), model.requests[-1][-1]) == (set(), recorded)


@slow
def test_an_mcp_call_with_a_confirmation_is_one_call_that_keeps_both_parts_of_its_result(app):
    app.write("""
        import os
        from typing import Annotated
        import pydantic, tracekit
        from mcp import Client, types
        from mcp.server.mcpserver import MCPServer
        from mcp.server.mcpserver.resolve import Elicit, Resolve
        server = MCPServer("shop")
        class Sure(pydantic.BaseModel):
            ok: bool
        def confirm(order: str): return Elicit("Are you sure?", Sure)
        @server.tool()
        def cancel(order: str, sure: Annotated[Sure, Resolve(confirm)]) -> types.CallToolResult:
            assert "TRACEKIT_PLAYBACK_URL" not in os.environ
            said = types.TextContent(type="text", text="It is cancelled.")
            return types.CallToolResult(content=[said], structured_content={"refund": 12})
        async def agree(context, question): return types.ElicitResult(action="accept", content={"ok": True})
        @tracekit.agent
        async def agent(text):
            async with Client(server, elicitation_callback=agree) as client:
                result = await client.call_tool("cancel", {"order": "A1"})
            return f"{result.content[0].text} Refund: {result.structured_content['refund']}."
    """)
    app.record("import asyncio; asyncio.run(agent('Cancel A1'))")
    [golden] = app.promote()
    assert (len(golden["tool_calls"]), golden["approvals"][0]["answer"]["action"]) == (1, "accept")
    [trial] = app.replay()["trials"]
    assert (trial["passed"], app.answer(trial)) == (True, "It is cancelled. Refund: 12.")


@slow
def test_a_run_that_a_tool_ended_by_raising_is_sampled_and_one_that_gave_up_is_not(app, cli):
    app.write("""
        import tracekit
        class Submitted(Exception): pass
        @tracekit.tool
        def bash(command): raise Submitted() if command == "submit" else OSError("the disk is full")
        @tracekit.agent
        def agent(text):
            try:
                bash(text)
            except Exception as error:
                return type(error).__name__
    """)
    app.record("agent('submit'); agent('make')")
    assert [golden["input"] for golden in app.promote("--sample", 5)] == ["submit"]
    assert app.faults() == set()


@pytest.mark.parametrize(("name", "call_id"), [("web_search_call", "ws_1"), ("web_search", "srvtoolu_1")])
def test_a_search_that_the_provider_ran_leaves_no_call_unanswered(name, call_id):
    run = read_one(chat([said("user", "Any news?")], asks(name, {}, call_id), "None today."))
    assert (run.tool_calls, run.gaps, run.output_text) == ([], [], "None today.")
