import json
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
import yaml

from tests.support import AGENTS, needs_program
from tracekit.nightly.init import set_up
from tracekit.nightly.origin import origin_of
from tracekit_replay.project import Project

PLAIN_TOOLS = [f"support_tools:{name}" for name in ("classify_intent", "lookup_customer", "route_to_queue")]
LOOP = """
import os, anthropic
from .tools import refund
from . import tools

open("imported", "w")
REGION, DEBUG, PAYMENTS = os.environ["SHOP_REGION"], os.getenv("DEBUG"), os.getenv("STRIPE_KEY")
HANDLERS_BY_TOOL = {"issue_refund": refund}
SCHEMAS = [{"name": "find_order", "input_schema": {}}]
CHECKS = [tools.validate]
PERSONA = open("texts/persona.md").read()

def step(messages):
    return anthropic.Anthropic().messages.create(model="claude-x", messages=messages)

async def serve_customer(question, history=()):
    return step([question])

def main():
    serve_customer(input())
"""
SHOP = {
    "src/shop/__init__.py": "",
    "src/shop/loop.py": LOOP,
    "src/shop/tools.py": "def refund(order): ...\ndef find_order(number): ...\ndef validate(text): ...",
    "src/broken.py": "def (",
    "tests/helper.py": "def agent(text): ...",
    "env/pyvenv.cfg": "",
    "env/lib.py": "def agent(text): ...",
    "prompts/system.txt": "",
    "texts/persona.md": "",
    "data/knowledge_base/faq.md": "",
    "uv.lock": "",
}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def workflow(folder, name="tracekit"):
    return yaml.safe_load((folder / f".github/workflows/{name}.yml").read_text())


def triggers(folder, name="tracekit"):
    return workflow(folder, name)[True]  # how YAML 1.1 reads `on`


@pytest.mark.parametrize("path", sorted(AGENTS.glob("*_agent.py")), ids=lambda path: path.stem)
@pytest.mark.parametrize("name", ["agent", "triage"])
def test_each_frameworks_agent_is_found_and_only_a_loop_gets_intercept(cli, folder, path, name):
    shutil.copy(AGENTS / "support_tools.py", folder)
    write({"bot.py": path.read_text().replace("def agent(", f"def {name}(")})
    assert cli("init").code == 0
    settings = Project.load().settings
    assert (settings.agent, settings.suite.version) == (f"bot:{name}", "v1")
    is_loop = path.stem in ("openai_loop_agent", "anthropic_loop_agent")
    assert settings.intercept == (PLAIN_TOOLS if is_loop else [])


@pytest.mark.parametrize(
    "source",
    [
        "from agno.agent import Agent\nbuyer = Agent(tools=[count, order])\n"
        "def restock(request): return buyer.run(request).content",
        "import dspy\nreact = dspy.ReAct('q -> a', tools=[dspy.Tool(count), order])\n"
        "def restock(request): return react(q=request).a",
        "import litellm\nTOOLS = {'count': count}\n"
        "def step(messages): return litellm.completion(model='m', messages=messages)\n"
        "def restock(request): return step([request])",
        "import httpx\nFUNCTIONS = [count]\ndef restock(request): httpx.post(f'{URL}/chat/completions')",
    ],
    ids=["agno", "dspy", "litellm", "httpx"],
)
def test_an_agent_in_a_framework_with_no_hooks_is_found_with_its_tools(cli, source):
    tools = "def count(sku): ...\n@tool(name='place_order')\ndef order(sku): ...\ndef tidy(sku): ..."
    write({"stock.py": tools, "app.py": f"from stock import count, order\n{source}"})
    result = cli("init", "--json").json
    assert result["agent"] == "app:restock"
    assert result["intercept"] == ["stock:count", "stock:order as place_order"]


@pytest.mark.parametrize(
    ("use", "plugin"),
    [("Agent(plugins=[Rooms()])", "Rooms"), ("kernel.add_plugin(Rooms(), plugin_name='hall')", "hall")],
)
def test_a_plugins_methods_are_listed_under_the_names_that_the_model_knows(cli, use, plugin):
    source = (
        "from semantic_kernel.functions import kernel_function\n"
        "class Rooms:\n  @kernel_function\n  def book(self): ...\n  def close(self): ...\n"
        f"def answer(text): return {use}.get_response(text)"
    )
    write({"app.py": source})
    assert cli("init", "--json").json["intercept"] == [f"app:Rooms.book as {plugin}-book"]


def test_tools_are_listed_before_the_agent_has_a_function(cli):
    agent = "from agno.agent import Agent\nfrom stock import count\nAgent(tools=[count]).cli_app()"
    write({"stock.py": "def count(sku): ...", "app.py": agent})
    result = cli("init", "--json").json
    assert (result["agent"], result["intercept"]) == (None, ["stock:count"])


def test_a_package_is_read_and_never_imported(cli, folder):
    write(SHOP)
    result = cli("init", "--json").json
    settings = Project.load().settings
    assert settings.agent == "shop.loop:serve_customer" and not Path("imported").exists()
    assert settings.intercept == ["shop.tools:find_order", "shop.tools:refund as issue_refund"]
    assert settings.watch == ["prompts/**", "src/**", "texts/persona.md"]
    assert settings.knowledge == ["data/knowledge_base/**"]
    assert result["secrets"] == ["ANTHROPIC_API_KEY", "SHOP_REGION"]
    on = triggers(folder)
    assert on["push"]["paths"] == on["pull_request"]["paths"]
    assert {*settings.watch, *settings.knowledge, "golden_trajectories/**", "uv.lock"} <= {
        *on["push"]["paths"]
    }
    assert "workflow_dispatch" in on and not on["schedule"][0]["cron"].startswith("0 ")


def test_a_script_in_a_folder_is_named_by_its_path(cli):
    write(
        {
            f"my bot/{name}.py": (AGENTS / f"{name}.py").read_text()
            for name in ("openai_loop_agent", "support_tools")
        }
    )
    result = cli("init", "--json").json
    assert (result["agent"], result["intercept"]) == ("my bot/openai_loop_agent.py:agent", PLAIN_TOOLS)


@pytest.mark.parametrize("start", ["", "\ufeff", "# coding: utf-8\r\n"])
def test_a_declared_agent_wins_however_its_file_was_saved(cli, start):
    write(
        {
            "a.py": "def agent(text): ...",
            "b.py": f"{start}from tracekit import agent\r\n@agent\r\ndef zoë(a, b): ...",
        }
    )
    assert cli("init", "--json").json["agent"] == "b:zoë"


def test_between_two_likely_agents_it_does_not_guess(cli):
    write({"a.py": "def agent(text): ...", "b.py": "def agent(text): ..."})
    assert "It could be a:agent, b:agent" in cli("init").stdout
    assert Project.load().agent is None


def test_a_graphs_node_and_a_builder_are_not_the_agent(cli):
    source = "from langchain.agents import create_agent\ndef agent(state): llm.invoke(state)\n"
    write({"graph.py": source + "def support_agent(model): return create_agent(model)"})
    assert "Write a function from the input to the answer" in cli("init").stdout


def test_nothing_is_overwritten_and_existing_settings_shape_the_workflow(cli, folder):
    settings = 'agent = "node bot.js"\nwatch = ["lib"]\n[judge]\nmodel = "m"\napi_key_env = "JUDGE_KEY"'
    write({"tracekit.toml": settings, "lib/bot.js": ""})
    assert cli("init", "--json").json["secrets"] == ["JUDGE_KEY"]
    assert "lib/**" in triggers(folder)["push"]["paths"]
    write({".github/workflows/tracekit.yml": "mine"})
    assert cli("init", "--json").json["written"] == []
    assert (Path("tracekit.toml").read_text(), workflow(folder)) == (settings, "mine")


def test_a_project_inside_a_repository_gets_its_workflow_at_the_top(cli, folder, monkeypatch):
    write({".git/HEAD": "", "bots/help/app.py": "def agent(text): ..."})
    monkeypatch.chdir("bots/help")
    cli("init")
    assert workflow(folder, "tracekit-bots-help")["defaults"]["run"]["working-directory"] == "bots/help"
    assert "bots/help/*.py" in triggers(folder, "tracekit-bots-help")["push"]["paths"]


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("record", "extras", "requirement", "needs_edit"),
    [
        ({"url": "https://git.example/t.git", **GIT}, [], "git+https://git.example/t.git@abc", False),
        ({"url": "https://me:p@ss@git.example/t.git", **GIT}, [], "git+https://git.example/t.git@abc", True),
        ({"url": "ssh://git@git.example/t.git", **GIT}, [], "git+ssh://git@git.example/t.git@abc", True),
        ({"url": "file:///opt/t", **GIT}, [], "git+file:///opt/t@abc", True),
        (
            {"url": "https://x.example/t.whl?token=1"},
            ["crewai"],
            "tracekit-agents[crewai] @ https://x.example/t.whl",
            True,
        ),
        ({"url": "file:///opt/my%20kit"}, [], "/opt/my kit", True),
        ({"url": "file:///repository/vendor/t"}, ["crewai"], "./vendor/t[crewai]", False),
        (None, [], "./path/to/tracekit", True),
    ],
)
def test_the_runner_installs_this_tracekit_without_credentials(record, extras, requirement, needs_edit):
    origin = origin_of(record and json.dumps(record), Path("/repository"), extras)
    assert (origin.requirement, bool(origin.to_edit)) == (requirement, needs_edit)


@needs_program("actionlint")
@pytest.mark.parametrize(
    "files", [{}, SHOP, {"tracekit.toml": 'store = "s3://b/p"\n[suites."it\'s on"]', "poetry.lock": ""}]
)
def test_the_workflow_passes_actionlint_and_no_script_holds_an_expression(cli, folder, files):
    write(files)
    [*_, path] = cli("init", "--json").json["written"]
    checked = subprocess.run(["actionlint", path], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
    jobs = yaml.safe_load(Path(path).read_text())["jobs"]
    assert not any("${{" in step.get("run", "") for job in jobs.values() for step in job["steps"])
    assert "permissions" not in jobs["replay"]


@pytest.mark.parametrize(
    "client",
    ["from openai import AzureOpenAI", "from langchain_openai import AzureChatOpenAI", "m = 'azure:o3'"],
)
def test_azure_needs_more_than_a_key(cli, client):
    Path("app.py").write_text(f"import os\n{client}\ndef agent(text): os.getenv('AZURE_OPENAI_DEPLOYMENT')")
    azure = {f"AZURE_OPENAI_{name}" for name in ("API_KEY", "ENDPOINT", "DEPLOYMENT")}
    assert {*azure, "OPENAI_API_VERSION"} <= set(cli("init", "--json").json["secrets"])


@pytest.mark.parametrize(("imported", "functions"), [("json", ["undo"]), ("mcp", [])])
def test_a_framework_of_the_projects_own_is_read_like_a_loop(cli, imported, functions):
    write(
        {
            "agents/__init__.py": f"import anthropic, {imported}\nclass Tool: ...",
            "agents/repl.py": "from . import Tool\ndef run_demo(first): first.run()",
            "agents/tools.py": textwrap.dedent("""
                from . import Tool
                class Read(Tool):
                    def __init__(self): super().__init__(name="file_read", input_schema={})
                    async def execute(self, path): ...
                class WriteTool:
                    name = "file_write"
                    parameters = {}
                    def run(self, path): ...
                def undo(path): ...
                clerk.functions.append(undo)
            """),
            "clerk.py": "from agents import tools\ndef ask(text): tools.clerk.run(text)",
            "demo.py": "from clerk import ask\nif __name__ == '__main__': ask(input())",
        }
    )
    result = cli("init", "--json")
    assert (result.json["agent"], result.json["secrets"]) == ("clerk:ask", ["ANTHROPIC_API_KEY"])
    assert [entry.removeprefix("agents.tools:") for entry in result.json["intercept"]] == [
        "Read.execute as file_read",
        "WriteTool.run as file_write",
        *functions,
    ]
    assert "tracekit run -- python demo.py" in result.stderr


def test_a_tool_that_only_returns_another_agent_really_runs(cli):
    source = """
        import openai
        def to_sales():
            "Hands over."
            return sales
        def prices(): return PRICES
        def refund(order): return bank.refund(order)
        PRICES = {}
        sales = Agent(functions=[to_sales, prices, refund])
        def agent(text): ...
    """
    write({"app.py": textwrap.dedent(source)})
    cli("init")
    settings = Project.load().settings
    assert (settings.live, len(settings.intercept)) == (["to_sales"], 3)


@pytest.mark.parametrize(
    "table",
    [
        '{"cat": ("Reads a file", {"path": "string"}, read)}',
        '{"cat": {"description": "Reads a file", "handler": read}}',
        '[{"name": "cat", "handler": read}, {"name": "two", "before": check, "after": agent}]',
    ],
)
def test_a_tables_entry_may_hold_its_function_in_a_record(cli, table):
    write({"app.py": f"def read(args): ...\ndef check(args): ...\ndef agent(text): ...\nTOOLS = {table}"})
    assert cli("init", "--json").json["intercept"] == ["app:read as cat"]


def test_a_framework_whose_instrumentor_is_missing_is_named_at_once(cli):
    Path("app.py").write_text("import smolagents\ndef agent(text): ...")
    assert "pip install openinference-instrumentation-smolagents" in cli("init", "--json").json["to_edit"][0]


def test_azure_through_litellm_gets_an_address_on_a_fork(cli):
    Path("app.py").write_text("import litellm\ndef agent(text): litellm.completion('azure/gpt-4o')")
    assert {"AZURE_API_KEY", "AZURE_API_BASE"} <= set(cli("init", "--json").json["secrets"])
    [workflow] = Path(".github/workflows").iterdir()
    assert "'https://contract-mode.invalid' || secrets.AZURE_API_BASE" in workflow.read_text()


def test_a_second_init_names_the_same_secrets_and_next_steps(cli):
    Path("app.py").write_text("import openai\ndef agent(text): ...")
    first, second = cli("init", "--json"), cli("init", "--json")
    assert first.json["secrets"] == second.json["secrets"] == ["OPENAI_API_KEY"]
    assert "tracekit run --" in second.stderr and "tracekit promote" in second.stderr


@pytest.mark.slow
def test_a_command_is_told_to_choose_its_tool_mode(cli):
    [advice, *_] = cli("init", "--agent", "node agent.mjs", "--json").json["to_edit"]
    assert 'tools = "recorded"' in advice
    doctor = cli("doctor", "--json")
    assert (doctor.code, doctor.json["problems"]) == (2, [advice])


def test_the_tools_that_are_taken_to_read_by_their_names_are_listed_to_confirm(cli):
    tools = [("find_order", ""), ("get_coupon", "(read_only=False)"), ("refund", "")]
    source = "".join(f"@tracekit.tool{options}\ndef {name}(): ...\n" for name, options in tools)
    write({"bot.py": f"import tracekit\n{source}def agent(text): ..."})
    assert "by their names: find_order\n" in cli("init").stdout
    assert '# read_only = ["!*", "find_order"]' in Path("tracekit.toml").read_text()
    assert Project.load().settings.read_only == []

    Path("tracekit.toml").unlink()
    assert set_up(Project.load(), only_reads=lambda tool: True).named_as_reads == []
    assert Project.load().settings.read_only == ["find_order"]


DISPATCHER = """
import anthropic

SCHEMAS = [Spec(name="find", input_schema={}), {"name": "lend", "parameters": {}}]

def log(name): ...

class Librarian:
    def _find(self, title): ...
    def hand_over(self, title): ...
    def dispatch(self, name, given):
"""


@pytest.mark.parametrize(
    "dispatch",
    [
        "if name == 'find': log(name); return self._find(given['title'])\n"
        "elif name == 'lend': return self.hand_over(**given)\n"
        "elif name == 'quit': log(name)",
        "match name:\n  case 'find': return self._find(**given)\n  case 'lend': self.hand_over(**given)",
        "tools = {'find': self._find, 'lend': self.hand_over}",
    ],
    ids=["if", "match", "table"],
)
def test_tools_are_found_where_a_class_dispatches_them(cli, dispatch):
    source = DISPATCHER + textwrap.indent(dispatch, " " * 8)
    write({"app.py": source, "lessons/01_start.py": source})
    listed = ["app:Librarian._find as find", "app:Librarian.hand_over as lend"]
    assert cli("init", "--json").json["intercept"] == listed


def test_a_tool_that_a_graph_node_runs_itself_is_listed_and_the_frameworks_own_are_not(cli):
    graph = (
        "from langgraph.graph import StateGraph\nimport notes\n"
        "def think(state): return model.bind_tools([notes.save, notes.find]).invoke(state)\n"
        "def act(state): return notes.save(**state['call']['args'], owner=state['owner'])"
    )
    write({"notes.py": "def save(text, owner): ...\n@tool\ndef find(word): ...", "app.py": graph})
    assert cli("init", "--json").json["intercept"] == ["notes:save"]


def test_a_sub_agent_that_its_script_talks_to_is_the_agent(cli):
    script = (
        "from strands import Agent, tool\nagent = Agent()\n"
        "@tool\ndef planner(query): return agent(query)\n@tool\ndef critic(query): return agent(query)\n"
        "if __name__ == '__main__':\n  while True: planner(input())"
    )
    write({"app.py": script})
    assert cli("init", "--json").json["agent"] == "app:planner"
