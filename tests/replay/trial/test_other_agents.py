"""Agents that are a command or a URL."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support import REPOSITORY, needs_program
from tests.support.projects import GOLDEN, GOOD_AGENT, ROUTE, TOOLS, tools_run, write_project, write_settings

pytestmark = pytest.mark.usefixtures("folder")
UNSEALED = "allow_unsealed = true"
PYTHON = shlex.quote(sys.executable)
SERVICE = f"""{GOOD_AGENT}
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

async def answer(request):
    return JSONResponse({{"output_text": agent((await request.json())["input"])}})

plain = Starlette(routes=[Route("/", answer, methods=["POST"])])
app = tracekit.PlaybackMiddleware(plain)
"""


@contextlib.contextmanager
def service(app="app:app", **variables):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            app,
            "--fd",
            str(listener.fileno()),
            "--log-level",
            "error",
        ]
        options = {"pass_fds": [listener.fileno()], "env": os.environ | variables, "process_group": 0}
        with subprocess.Popen(command, **options) as process:
            try:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
                httpx.get(url, timeout=60)
                yield url
            finally:
                process.terminate()
                process.wait()
                with contextlib.suppress(ProcessLookupError):  # A pool's processes outlive the service.
                    os.killpg(process.pid, signal.SIGKILL)


def test_a_command_needs_tools_set(cli):
    write_project()
    result = cli("replay", "--agent", f"{PYTHON} app.py")
    assert result.code == 2
    assert "--tools recorded" in result.stderr


def test_a_name_that_is_no_kind_of_agent(cli):
    write_project()
    result = cli("replay", "--agent", "app.agent")
    assert result.code == 2
    assert "module:function" in result.stderr


def test_a_python_command_is_recorded_and_played_back(cli):
    write_project(f"{GOOD_AGENT}\nprint(agent(input()))")
    assert cli("replay", "--agent", f"{PYTHON} app.py", "--tools", "recorded", "--runs", 1).code == 0
    assert tools_run() == []


def test_a_tool_that_runs_unasked_stops_the_run_at_once(cli):
    write_project()
    Path("agent.sh").write_text(f"echo route >> tools.log; echo {shlex.quote(json.dumps(GOLDEN))}")
    result = cli("baseline", "--agent", "sh agent.sh", "--tools", "recorded")
    assert (result.code, tools_run()) == (2, ["route"])
    assert "get_plan, route ran without asking playback" in result.stderr


def test_a_command_that_shows_nothing_is_inconclusive_after_one_trial(cli):
    write_project()
    Path("agent.sh").write_text("echo route >> tools.log; echo Sent to billing as T-1.")
    result = cli("baseline", "--agent", "sh agent.sh", "--tools", "recorded")
    assert (result.code, tools_run()) == (3, ["route"])
    assert "no spans came" in " ".join(result.text.split())


def test_a_command_with_no_spans_is_scored_on_what_it_asked(cli):
    write_project(tool_calls=[ROUTE])
    script = """
import json, os, sys, urllib.request
call = json.dumps({"name": "route", "args": {"queue": sys.argv[1]}}).encode()
urllib.request.urlopen(os.environ["TRACEKIT_PLAYBACK_URL"] + "/call", call)
print("Sent to billing as T-1.")
"""
    Path("bare.py").write_text(script)
    write_settings('tools = "recorded"\nruns = 1', agent=f"{PYTHON} -I -S bare.py billing")
    assert cli("replay").code == 0
    wrong = cli("replay", "--agent", f"{PYTHON} -I -S bare.py technical", "--json")
    assert (wrong.code, wrong.json["trials"][0]["missed_writes"]) == (1, ["route"])
    assert cli("capture", "results-unknown", "--input", "help").code == 2


def test_a_commands_error_is_found_above_its_stack(cli):
    write_project()
    Path("agent.sh").write_text("printf 'TypeError: no queue\\n  at a\\n  at b\\nNode.js v20' >&2; exit 1")
    assert (
        "TypeError: no queue"
        in cli("replay", "--agent", "sh agent.sh", "--tools", "live", "--runs", 1).stdout
    )


def test_no_request_goes_to_a_service_without_the_playback_key(cli):
    write_project(settings=UNSEALED)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        result = cli("replay", "--agent", url, "--tools", "recorded", "--timeout", 1)
    assert (result.code, "Without TRACEKIT_PLAYBACK_KEY" in result.stderr) == (2, True)


@pytest.mark.slow
@needs_program("node")
def test_the_node_example(cli, folder, monkeypatch, model_url, drifted_model_url):
    shutil.copytree(REPOSITORY / "examples/node", folder, dirs_exist_ok=True)
    monkeypatch.setenv("OPENAI_BASE_URL", model_url)
    assert cli("capture", "charged-twice", "--input", "I was charged twice").code == 0
    assert cli("replay", "--runs", 2).code == 0
    monkeypatch.setenv("OPENAI_BASE_URL", drifted_model_url)
    drifted = cli("replay")
    assert drifted.code == 1
    assert "route_to_queue.queue billing → technical" in drifted.text
    assert "gpt-4o-mini-2025-03-01" in drifted.text
    assert tools_run("tickets.log") == ["billing"]


@pytest.mark.slow
def test_a_service_plays_back_only_with_its_owners_key(cli, monkeypatch):
    write_project(SERVICE, UNSEALED)
    with service(TRACEKIT_PLAYBACK_KEY="right") as url:
        replay = ("replay", "--agent", url, "--tools", "recorded", "--runs", 2)
        assert cli(*replay).code == 2
        monkeypatch.setenv("TRACEKIT_PLAYBACK_KEY", "wrong")
        assert cli(*replay).code == 2
        asking = {"tracekit-playback-url": "http://127.0.0.1:1/x"}
        assert httpx.post(url, json={"input": ""}, headers=asking).status_code == 403
        monkeypatch.setenv("TRACEKIT_PLAYBACK_KEY", "right")
        assert (cli(*replay).code, tools_run()) == (0, [])
        assert httpx.post(url, json={"input": ""}).json() == {"output_text": "Sent to billing as T-1."}
    assert tools_run() == ["get_plan", "route"]


@pytest.mark.slow
def test_a_services_spans_are_found_in_the_store_by_their_traceparent(cli):
    propagating = """
from opentelemetry import context, propagate

async def traced(scope, receive, send):
    headers = {key.decode(): value.decode() for key, value in scope.get("headers", [])}
    context.attach(propagate.extract(headers))
    await plain(scope, receive, send)
"""
    write_project(SERVICE + propagating, UNSEALED)
    with service("app:traced") as url:
        assert cli("replay", "--agent", url, "--tools", "live", "--runs", 1).code == 0
    assert tools_run() == ["get_plan", "route"]
    assert cli("traces", "--json").json == []


ASKING_SCRIPT = """
import json, os, sys, urllib.request

def post(route, **message):
    urllib.request.urlopen(f"{os.environ['TRACEKIT_PLAYBACK_URL']}/{route}", json.dumps(message).encode())

if "declares" in sys.argv:
    post("tools", offered=[], intercepted=["get_plan", "route"])
else:
    open("tools.log", "a").write("route ")
post("call", name="get_plan", args={"customer": "C-1"})
print("Sent to billing as T-1.")
"""


def test_a_write_that_is_never_asked_about_stops_the_run_unless_the_agent_vouches_for_it(cli):
    write_project()
    Path("bare.py").write_text(ASKING_SCRIPT)
    write_settings('tools = "recorded"', agent=f"{PYTHON} -I -S bare.py")
    unseen = cli("baseline")
    assert (unseen.code, tools_run()) == (3, ["route"] * 3)
    assert "not once asked playback about route" in " ".join(unseen.text.split())
    assert cli("replay", "--agent", f"{PYTHON} -I -S bare.py declares").code == 1


@pytest.mark.slow
def test_a_scripts_own_functions_are_intercepted_from_their_first_call(cli):
    tools = TOOLS.replace("@tracekit.tool", "").replace("import tracekit", "")
    write_project(f"{GOOD_AGENT}\nprint(agent(input()))", 'intercept = ["app:get_plan", "app:route"]', tools)
    result = cli("replay", "--agent", f"{PYTHON} app.py", "--tools", "recorded", "--runs", 1)
    assert (result.code, tools_run()) == (0, [])


HANDING_OVER = """
import asyncio, os, queue, subprocess, sys, threading
from concurrent.futures import Future, ProcessPoolExecutor
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

jobs, pool = queue.Queue(), ProcessPoolExecutor(1)

def work():
    while True:
        future = jobs.get()
        try:
            future.set_result(route("billing"))
        except Exception as error:
            future.set_exception(error)

async def by_queue():
    jobs.put(future := Future())
    await asyncio.wrap_future(future)

async def by_pool():
    await asyncio.wrap_future(pool.submit(route, "billing"))

async def by_subprocess():
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", "import app; app.route('billing')")
    await child.wait()

async def by_shell():
    await asyncio.to_thread(os.system, f\"\"\"{sys.executable} -c 'import app; app.route("billing")'\"\"\")

async def after_the_answer():
    async def later():
        await asyncio.sleep(0.2)
        route("billing")
    tasks.append(asyncio.create_task(later()))

async def answer(request):
    get_plan("C-1")
    await globals()[request.path_params["way"]]()
    return JSONResponse({"output_text": "Sent to billing as T-1."})

tasks = []
threading.Thread(target=work, daemon=True).start()
app = tracekit.PlaybackMiddleware(Starlette(routes=[Route("/{way}", answer, methods=["POST"])]))
"""


@pytest.mark.slow
def test_work_that_a_service_hands_over_is_played_back(cli, monkeypatch):
    write_project(HANDING_OVER, UNSEALED)
    monkeypatch.setenv("TRACEKIT_PLAYBACK_KEY", "key")
    with service() as url:
        for way in ("by_queue", "by_pool"):
            assert httpx.post(url + way, timeout=60).is_success
        for way in ("by_queue", "by_pool", "by_subprocess", "by_shell", "after_the_answer"):
            result = cli("replay", "--agent", url + way, "--tools", "recorded", "--runs", 2, "--json")
            assert (way, result.code, result.json.get("pass_rate")) == (way, 0, 1)
        assert httpx.post(f"{url}by_queue").status_code == 500
    assert tools_run() == ["get_plan", "route", "get_plan", "route", "get_plan"]
