"""A tool returns a picture, in each framework's own type. The model must be sent the same again."""

import json
import re

import pytest

START = r"""
    import asyncio, base64, io, os
    PNG = base64.b64decode(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
    )
    TEXT = base64.b64encode(PNG).decode()
    def once(result):
        assert "TRACEKIT_PLAYBACK_URL" not in os.environ
        return result
"""
PILLOW = """
    import openai, tracekit
    from PIL import Image
    @tracekit.tool
    def snap():
        return once([Image.open(io.BytesIO(PNG)), Image.new("CMYK", (2, 1), (1, 2, 3, 4)), io.BytesIO(PNG)])
    @tracekit.agent
    def agent(text):
        *pictures, file = snap()
        seen = [(each.mode, each.size, each.tobytes()) for each in pictures], file.read()
        asked = [{"role": "user", "content": text}, {"role": "user", "content": str(seen)}]
        return openai.chat.completions.create(model="gpt-4o-mini", messages=asked).choices[0].message.content
"""
LANGCHAIN = """
    from langchain.agents import create_agent
    def snap():
        "Takes a picture."
        picture = {"type": "image", "base64": TEXT, "mime_type": "image/png"}
        return once([{"type": "text", "text": "Gate 2"}, picture])
    def agent(text):
        return create_agent("openai:gpt-4o-mini", [snap]).invoke({"messages": text})["messages"][-1].text
"""
OPENAI_AGENTS = """
    from agents import Agent, Runner, ToolOutputFileContent, ToolOutputImage, function_tool
    from agents import set_default_openai_api
    set_default_openai_api("chat_completions")
    @function_tool
    def snap():
        picture = ToolOutputImage(image_url=f"data:image/png;base64,{TEXT}")
        return once([picture, ToolOutputFileContent(file_data=TEXT, filename="gate.png")])
    def agent(text):
        result = Runner.run_sync(Agent(name="desk", model="gpt-4o-mini", tools=[snap]), text)
        sent = result.new_items[1]
        assert [part["type"] for part in sent.raw_item["output"]] == ["input_image", "input_file"]
        assert list(map(type, sent.output)) == [ToolOutputImage, ToolOutputFileContent]
        return result.final_output
"""
STRANDS = """
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel
    @tool
    def snap():
        picture = {"image": {"format": "png", "source": {"bytes": PNG}}}
        notes = {"document": {"format": "txt", "name": "notes", "source": {"bytes": b"Painted in May."}}}
        return once({"status": "success", "content": [{"text": "Gate 2"}, picture, notes]})
    def agent(text):
        return str(Agent(OpenAIModel(model_id="gpt-4o-mini"), tools=[snap], callback_handler=None)(text))
"""
MCP_SERVER = """
    from mcp.server.mcpserver import Image, MCPServer
    server = MCPServer("camera")
    @server.tool()
    def snap(): return once(Image(data=PNG, format="png"))
    if __name__ == "__main__": server.run()
"""
MCP_IN_STRANDS = """
    def agent(text):
        import sys
        from mcp import StdioServerParameters, stdio_client
        from strands import Agent
        from strands.models.openai import OpenAIModel
        from strands.tools.mcp import MCPClient
        start = StdioServerParameters(command=sys.executable, args=["app.py"])
        with MCPClient(lambda: stdio_client(start)) as camera:
            model = OpenAIModel(model_id="gpt-4o-mini")
            return str(Agent(model, tools=camera.list_tools_sync(), callback_handler=None)(text))
"""
MCP_IN_PYDANTIC_AI = """
    from pydantic_ai import Agent
    from pydantic_ai.mcp import MCPToolset
    def agent(text):
        return Agent("openai-chat:gpt-4o-mini", toolsets=[MCPToolset(server)]).run_sync(text).output
"""
MCP_IN_OPENAI_AGENTS = """
    async def agent(text):
        import sys
        from agents import Agent, Runner, set_default_openai_api
        from agents.mcp import MCPServerStdio
        set_default_openai_api("chat_completions")
        start = {"command": sys.executable, "args": ["app.py"]}
        async with MCPServerStdio(start, client_session_timeout_seconds=60) as camera:
            result = await Runner.run(Agent(name="desk", model="gpt-4o-mini", mcp_servers=[camera]), text)
        assert result.new_items[1].raw_item["output"][0]["image_url"].endswith(TEXT)
        return result.final_output
"""
ADK = """
    from google.adk.agents import Agent
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner
    from google.genai.types import Part
    def snap(): return once({"gate": 2, "picture": Part.from_bytes(data=PNG, mime_type="image/png")})
    desk = Agent(name="desk", model=LiteLlm("openai/gpt-4o-mini"), tools=[snap])
    def agent(text): return asyncio.run(InMemoryRunner(desk).run_debug(text))[-1].content.parts[0].text
"""
LLAMA_INDEX = """
    from llama_index.core.agent.workflow import FunctionAgent, ToolCallResult
    from llama_index.core.llms import ImageBlock, TextBlock
    from llama_index.llms.openai import OpenAI
    def snap(): return once([TextBlock(text="Gate 2"), ImageBlock(image=PNG, image_mimetype="image/png")])
    async def agent(text):
        model = OpenAI("gpt-4o-mini", api_base=os.environ["OPENAI_BASE_URL"])
        run = FunctionAgent(tools=[snap], llm=model).run(text)
        [called] = [each async for each in run.stream_events() if isinstance(each, ToolCallResult)]
        assert called.tool_output.blocks[1].resolve_image().read() == PNG
        return str(await run)
"""
SMOLAGENTS = """
    from PIL import Image
    from smolagents import OpenAIModel, Tool, ToolCallingAgent
    class Snap(Tool):
        name, description, inputs, output_type = "snap", "Takes a picture.", {}, "image"
        def forward(self): return once(Image.open(io.BytesIO(PNG)))
    def agent(text):
        desk = ToolCallingAgent([Snap()], OpenAIModel("gpt-4o-mini"))
        answer = desk.run(text)
        assert desk.state["image.png"].to_raw().getpixel((0, 0)) == (255, 0, 0)
        return answer
"""
AGENT_FRAMEWORK = """
    from agent_framework import Agent, Content
    from agent_framework.openai import OpenAIChatCompletionClient
    def snap(): return once([Content.from_text("Gate 2"), Content.from_data(PNG, "image/png")])
    async def agent(text):
        reply = await Agent(OpenAIChatCompletionClient("gpt-4o-mini"), tools=[snap]).run(text)
        assert reply.messages[1].contents[0].items[1].uri.endswith(TEXT)
        return reply.text
"""
TOGETHER = {
    "pillow": PILLOW,
    "langchain": LANGCHAIN,
    "openai agents": OPENAI_AGENTS,
    "strands": STRANDS,
    "mcp in strands": MCP_SERVER + MCP_IN_STRANDS,
    "mcp in pydantic ai": MCP_SERVER + MCP_IN_PYDANTIC_AI,
    "mcp in openai agents": MCP_SERVER + MCP_IN_OPENAI_AGENTS,
}
APART = {"adk": ADK, "llama index": LLAMA_INDEX, "smolagents": SMOLAGENTS, "agent framework": AGENT_FRAMEWORK}


def looking(messages):
    if sum(message["role"] != "system" for message in messages) == 1:
        return "snap", {}
    return ("final_answer", {"answer": "It is red."}) if "final_answer" in str(messages[0]) else "It is red."


def without_ids(messages):
    return re.sub(r"call_\w+", "", json.dumps(messages))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*TOGETHER, *(pytest.param(name, marks=pytest.mark.frameworks) for name in APART)]
)
def test_a_picture_comes_back_as_the_type_that_the_tool_returned(name, app, model):
    model.script = looking
    app.write(START, (TOGETHER | APART)[name])
    app.record("asked = agent('What colour is the gate?'); asyncio.iscoroutine(asked) and asyncio.run(asked)")
    recorded = without_ids(model.requests.pop())
    assert [golden["input"] for golden in app.promote()] == ["What colour is the gate?"]
    assert app.faults() == set()
    assert without_ids(model.requests[-1]) == recorded
