"""A model for the examples that varies as real ones do, and that counts its own mistakes.

Usage: python ../scripted_model.py [--port 8099] [--mistakes 0.07] [--ask-backs 0.15], in an example's folder

It reads that folder's tasks.toml. It rewords its answers and queries, reorders its questions and reads, adds
reads and asks back. Under the name "judge" it plays the simulated user.
"""

import argparse
import json
import random
import re
import threading
import tomllib
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

EXTRA_READS = 0.2
MISS = "no recording"


class ScriptedModel(ThreadingHTTPServer):
    """Serves OpenAI's Chat Completions API on a loopback port."""

    def __init__(self, tasks_file, port=0, mistakes=0.0, ask_backs=0.0, seed=1):
        super().__init__(("127.0.0.1", port), Handler)
        self.tasks = tomllib.loads(Path(tasks_file).read_text(encoding="utf-8"))["tasks"]
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.mistakes, self.ask_backs, self.release = mistakes, ask_backs, "2026-01-01"
        self.mistakes_made = 0
        self._random, self._lock = random.Random(seed), threading.Lock()

    def reply(self, model, messages, tools):
        """Gives a text, or a tool's name and arguments."""
        if model == "judge":
            facts = json.loads(messages[-1]["content"])
            is_check = "right" in facts["conversation"][-1]["content"]
            return (
                "Yes, that is right."
                if is_check
                else "NEXT"
                if facts["facts"]["next_recorded_message"]
                else "UNKNOWN"
            )
        said = " ".join(text_of(message) for message in messages if message["role"] == "user")
        if not any(re.search(task["trigger"], said, re.I) for task in self.tasks):
            return "I cannot help with that."
        with self._lock:
            reply = self._next_step(Progress(self.tasks, messages), tools)
        if isinstance(reply, str) and "final_result" in tools:
            reply = "final_result", {"text": reply}
        if not isinstance(reply, str) and reply[0] == "final_result":
            task = Progress(self.tasks, messages).task
            return "final_result", {task["answer_field"]: reply[1]["text"], **task["fields"]}
        return reply

    def _next_step(self, progress, tools):
        task, choose = progress.task, self._random.choice
        if "desk" in task and progress.steps[0]["tool"] not in tools:
            return next(name for name in (task["desk"], *tools) if name in tools and "transfer" in name), {}
        if missing := [need for need in task.get("needs", ()) if not progress.find(need["pattern"])]:
            return choose(choose(missing)["questions"])
        if "check" in task and not progress.has_begun and self._random.random() < self.ask_backs:
            opening = choose(["Just to be sure:", "One moment:"])
            return f"{opening} {progress.fill(task['check'])}, is that right?"
        if reads := [read for read in task.get("reads", ()) if progress.is_due(read)]:
            read = choose(reads)
            return read["tool"], progress.fill(choose(read["args"]))
        if any(progress.has_failed(step) for step in progress.steps):
            return "I am sorry, I could not do that just now."
        if (
            (extra := task.get("extra_read"))
            and progress.may_add(extra)
            and self._random.random() < EXTRA_READS
        ):
            return extra["tool"], progress.fill(choose(extra["args"]))
        return self._conclude(progress)

    def _conclude(self, progress):
        task, choose = progress.task, self._random.choice
        write = task.get("write")
        if write and (results := progress.results(write)):
            is_denied = re.search("denied|declined|rejected", results[-1])
            return progress.fill(choose(task["denied" if is_denied else "answers"]))
        errs = ("wrong" in task or write) and self._random.random() < self.mistakes
        self.mistakes_made += bool(errs)
        if write:
            return write["tool"], progress.fill(choose(write["args"]) | (write["wrong"] if errs else {}))
        return progress.fill(task["wrong"] if errs else choose(task["answers"]))


class Progress:
    """Says how far the conversation has come with the task that the user named last."""

    def __init__(self, tasks, messages):
        start, self.task = max(
            (
                (position, task)
                for position, message in enumerate(messages)
                for task in tasks
                if message["role"] == "user" and re.search(task["trigger"], text_of(message), re.I)
            ),
            key=lambda found: found[0],
        )
        self._messages, self._since = messages, messages[start:]
        self.steps = [*self.task.get("reads", ()), *filter(None, [self.task.get("write")])]
        said = any(text_of(each) for each in self._since if each["role"] == "assistant")
        self.has_begun = (
            said or "is that right" in text_of(messages[start]) or any(map(self.results, self.steps))
        )

    def results(self, step):
        calls = (call for message in self._since for call in message.get("tool_calls") or ())
        ids = {call["id"] for call in calls if call["function"]["name"] == step["tool"]}
        return [text_of(message) for message in self._since if message.get("tool_call_id") in ids]

    def is_due(self, read):
        """A read that fails is tried once more."""
        results = self.results(read)
        return not results or (len(results) == 1 and MISS in results[0])

    def has_failed(self, step):
        return any(MISS in result for result in self.results(step)[-1:])

    def may_add(self, extra):
        return not self.results(extra) and not ("write" in self.task and self.results(self.task["write"]))

    def find(self, pattern):
        texts = (text_of(each) for each in reversed(self._messages) if each["role"] != "assistant")
        return next((found[1] for text in texts if (found := re.search(pattern, text))), None)

    def fill(self, template):
        """Puts in each {value}, which the task's `values` find in the prompt, messages and results."""
        if isinstance(template, dict):
            return {key: self.fill(value) for key, value in template.items()}
        if not isinstance(template, str):
            return template
        return re.sub(r"\{(\w+)\}", lambda name: str(self.find(self.task["values"][name[1]])), template)


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


def as_stream(response):
    [choice] = response["choices"]
    calls = [{**call, "index": 0} for call in choice["message"].get("tool_calls", ())]
    delta = choice["message"] | ({"tool_calls": calls} if calls else {})
    choices = (
        [{"index": 0, "delta": delta}],
        [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}],
        [],
    )
    chunks = ({**response, "object": "chat.completion.chunk", "choices": each} for each in choices)
    return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]"))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        response = self.respond(request)
        body = (as_stream(response) if request.get("stream") else json.dumps(response)).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if request.get("stream") else "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def respond(self, request):
        tools = [tool["function"]["name"] for tool in request.get("tools") or ()]
        reply = self.server.reply(request["model"], request["messages"], tools)
        message, reason = {"role": "assistant", "content": reply}, "stop"
        if not isinstance(reply, str):
            function = {"name": reply[0], "arguments": json.dumps(reply[1])}
            call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
            message, reason = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        return {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": 1,
            "model": f"{request['model']}-{self.server.release}",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 200, "completion_tokens": 20, "total_tokens": 220},
        }

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, default=8099)
    parser.add_argument("--mistakes", type=float, default=0.0)
    parser.add_argument("--ask-backs", type=float, default=0.0)
    ScriptedModel("tasks.toml", **vars(parser.parse_args())).serve_forever()
