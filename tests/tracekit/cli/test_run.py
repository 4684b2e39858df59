import json
import signal
import socket
import subprocess
import sys
import urllib.request

import pytest

from tests.support import run_tracekit
from tests.support.recorder import stored_spans
from tracekit_collectors.conventions import read_runs

SCRIPT = """
import json, os, sys
from openai import OpenAI

def classify_intent(text):
    return {"intent": "billing"}

TABLE = {"classify_intent": classify_intent}

def agent(text):
    client = OpenAI(base_url=os.environ["MODEL_URL"], api_key="unused")
    reply = client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    call = reply.choices[0].message.tool_calls[0].function
    return TABLE[call.name](**json.loads(call.arguments))

async def app(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": json.dumps(agent("hi")).encode()})

if __name__ == "__main__":
    agent("hi")
"""


def test_the_program_keeps_its_streams_flags_exit_code_and_sitecustomize(folder):
    (folder / "sitecustomize.py").write_text("OWN = 'own'")
    program = "import sys, sitecustomize; print(input(), sitecustomize.OWN, sys.argv[1:]); sys.exit(7)"
    finished = run_tracekit(
        "run", sys.executable, "-c", program, "--json", stdin="in", env={"PYTHONPATH": str(folder)}
    )
    assert (finished.code, finished.stdout) == (7, "in own ['--json']\n")


@pytest.mark.slow
def test_json_leaves_stdout_to_the_one_value(folder):
    finished = run_tracekit("run", "--json", "--store", "kept", "--", "sh", "-c", "echo said; exit 5")
    assert (finished.code, finished.json) == (
        5,
        {"exit_code": 5, "recorded_to": f"the store {folder / 'kept'}"},
    )
    assert "said" in finished.stderr


def test_a_program_that_is_not_there(cli):
    finished = cli("run", "--", "no-such-program")
    assert finished.code == 2
    assert "no-such-program cannot be run" in finished.stderr


@pytest.fixture
def script(folder, model_url, monkeypatch):
    (folder / "app.py").write_text(SCRIPT)
    (folder / "tracekit.toml").write_text('intercept = ["app:classify_intent"]')
    monkeypatch.setenv("MODEL_URL", model_url)


@pytest.mark.slow
def test_a_script_in_a_child_process_and_another_folder_is_recorded(script, folder):
    assert run_tracekit("run", "--", "sh", "-c", f"cd / && {sys.executable} {folder}/app.py").code == 0
    assert [span.name for span in stored_spans()] == ["ChatCompletion", "execute_tool classify_intent"]


@pytest.mark.slow
def test_a_uvicorn_server_is_recorded_until_sigterm(script):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serve = ["-m", "uvicorn", "app:app", "--fd", str(listener.fileno()), "--lifespan", "off"]
        command = [sys.executable, "-m", "tracekit", "run", "--", sys.executable, *serve]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                for _ in range(2):
                    with urllib.request.urlopen(
                        f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=120
                    ) as reply:
                        assert json.load(reply) == {"intent": "billing"}
            finally:
                server.send_signal(signal.SIGTERM)
    assert [len(run.tool_calls) for run in read_runs(stored_spans())] == [1, 1]


def test_the_named_agent_is_recorded_whole_on_an_sdk_that_has_no_spans(folder, model_url):
    """Releases of the anthropic SDK before its tool runner and its tracing are still pinned by many."""
    (folder / "anthropic").mkdir()
    (folder / "anthropic/__init__.py").write_text("from anthropic._base_client import create")
    (folder / "anthropic/_base_client.py").write_text(
        "import httpx\ndef create(url, **body): return httpx.post(url, json=body).json()"
    )
    (folder / "app.py").write_text(
        "import anthropic\n"
        "def ask(text):\n"
        "    messages = [{'role': 'user', 'content': f'Ticket: {text}'}]\n"
        f"    return anthropic.create('{model_url}/messages', model='m', messages=messages)['role']\n"
        "ask('a refund')"
    )
    (folder / "tracekit.toml").write_text('agent = "app:ask"')
    finished = run_tracekit("run", sys.executable, "app.py")
    assert (finished.code, finished.stderr.count("\n")) == (0, 1), finished.stderr
    [run] = read_runs(stored_spans())
    assert (run.input, run.output_text, len(run.model_calls)) == ("a refund", "assistant", 1)
