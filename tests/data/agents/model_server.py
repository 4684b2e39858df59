#!/usr/bin/env python3
"""A scripted stand-in for a model API that plays a support-routing agent. Standard library only.

    python model_server.py --port 8099 [--drift]        (or MODEL_DRIFT=1)

Serves POST /v1/chat/completions, /v1/responses and /v1/messages, plain and streamed, on 127.0.0.1.
Each reply follows from the tool results after the request's last user message.

    classify_intent(text) -> lookup_customer(email), if the text holds one -> route_to_queue -> answer

The queue, the priority and the answer are taken from the tool results that the agent sends back, so
a replayed result changes what follows. A tool result that starts like an error is retried once.
With --drift, billing goes to the technical queue and another response model is reported.
"""

import argparse
import json
import os
import re
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


@dataclass
class Reply:
    """One model turn: some text, some (name, args) tool calls, or both."""

    text: str | None = None
    calls: list = field(default_factory=list)
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


# ---- Reading a request ----


def as_text(content):
    if isinstance(content, list):
        return "".join(p.get("text", "") if isinstance(p, dict) else str(p) for p in content)
    return content or ""


def observations(name, text):
    """smolagents gives a result as the user's text, and appends the errors of later calls to it."""
    first, *errors = text.split("Error:\n")
    failed = [(find(r"executing tool '(\w+)'", error), error) for error in errors]
    return [(name, first.removeprefix("Observation:\n")), *failed]


def current_turn(body):
    """The last user text and the (tool name, result text) pairs after it, for any of the three APIs."""
    items = body.get("messages") or body.get("input") or []
    if isinstance(items, str):
        return items, []
    text, results, names = "", [], {}
    for item in items:
        content = item.get("content")
        blocks = [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []
        names.update({c["id"]: c["function"]["name"] for c in item.get("tool_calls") or []})
        names.update({b["id"]: b["name"] for b in blocks if b.get("type") == "tool_use"})
        answers = [b for b in blocks if b.get("type") == "tool_result"]
        if item.get("type") == "function_call":
            names[item["call_id"]] = item["name"]
        elif item.get("type") == "function_call_output":
            results.append((names.get(item["call_id"]), as_text(item["output"])))
        elif item.get("role") == "tool":
            results.append((names.get(item["tool_call_id"]), as_text(content)))
        elif answers:
            results += [(names.get(b["tool_use_id"]), as_text(b.get("content"))) for b in answers]
        elif item.get("role") == "assistant" and "Calling tools:" in as_text(content):
            names[None] = find(r"'name': '(\w+)'", as_text(content))
        elif item.get("role") == "user" and None in names:
            results += observations(names.pop(None), as_text(content))
        elif item.get("role") == "user":
            text, results = as_text(content), []
    return text, results


# ---- Deciding what to say ----


def find(pattern, text, default=None):
    match = re.search(pattern, text)
    return match.group(1) if match else default


def support_policy(body, drift=False):
    text, results = current_turn(body)
    latest = dict(results)

    def due(name):
        tries = [result for tool, result in results if tool == name]
        return not tries or (len(tries) == 1 and re.match(r"(?i)\W*(an )?\w*error", tries[0]))

    email = find(r"([\w.+-]+@[\w-]+(?:\.[\w-]+)+)", text)
    queue = find(r"intent\W+(\w+)", latest.get("classify_intent", ""), "general")
    if drift and queue == "billing":
        queue = "technical"
    priority = "high" if "enterprise" in latest.get("lookup_customer", "") else "normal"

    if due("classify_intent"):
        reply = Reply(calls=[("classify_intent", {"text": text})])
    elif email and due("lookup_customer"):
        reply = Reply(calls=[("lookup_customer", {"email": email})])
    elif due("route_to_queue"):
        reply = Reply(calls=[("route_to_queue", {"queue": queue, "priority": priority})])
    else:
        ticket = find(r"(T-\w+)", latest["route_to_queue"], "unknown")
        reply = Reply(f"Routed to the {queue} queue with {priority} priority. Ticket: {ticket}.")
        if "final_answer" in dumps(body.get("tools", [])):
            reply = Reply(calls=[("final_answer", {"answer": reply.text})])
    reply.model = f"{body.get('model', 'model')}-{'2025-03-01' if drift else '2024-07-18'}"
    reply.input_tokens = 120 + len(text) // 4 + 45 * len(results)
    reply.output_tokens = 8 + len(reply.text or json.dumps(reply.calls)) // 4
    return reply


# ---- Writing a reply: each function returns (whole response, the same as stream events) ----


def new_id(prefix):
    return prefix + uuid.uuid4().hex[:24]


def pieces(text):
    return [text[i : i + 16] for i in range(0, len(text), 16)]


def dumps(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def chat_completions(body, reply):
    head = {"id": new_id("chatcmpl-"), "created": int(time.time()), "model": reply.model}
    usage = {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
    calls = [
        {"id": new_id("call_"), "type": "function", "function": {"name": name, "arguments": dumps(args)}}
        for name, args in reply.calls
    ]
    finish = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": reply.text, **({"tool_calls": calls} if calls else {})}
    choice = {"index": 0, "message": message, "finish_reason": finish, "logprobs": None}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}

    deltas = [{"role": "assistant", "content": "" if reply.text else None}]
    deltas += [{"content": p} for p in pieces(reply.text or "")]
    for i, call in enumerate(calls):
        function = call["function"]
        deltas.append({"tool_calls": [{**call, "index": i, "function": {**function, "arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": i, "function": {"arguments": p}}]}
            for p in pieces(function["arguments"])
        ]
    head = {**head, "object": "chat.completion.chunk"}
    events = [{**head, "choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
    events.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if (body.get("stream_options") or {}).get("include_usage"):
        events.append({**head, "choices": [], "usage": usage})
    return whole, [*events, "[DONE]"]


def responses(body, reply):
    output = []
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        output.append({"type": "message", "id": new_id("msg_"), "role": "assistant", "content": [part]})
    for name, args in reply.calls:
        ids = {"id": new_id("fc_"), "call_id": new_id("call_")}
        output.append({"type": "function_call", **ids, "name": name, "arguments": dumps(args)})
    output = [{**item, "status": "completed"} for item in output]
    whole = {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "model": reply.model,
        "output": output,
        "instructions": body.get("instructions"),
        "tools": body.get("tools", []),
        "tool_choice": body.get("tool_choice", "auto"),
        "parallel_tool_calls": True,
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }

    events = []

    def emit(kind, **fields):
        events.append({"type": f"response.{kind}", "sequence_number": len(events), **fields})

    emit("created", response={**whole, "status": "in_progress", "output": [], "usage": None})
    for i, item in enumerate(output):
        at = {"item_id": item["id"], "output_index": i}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        emit("output_item.added", output_index=i, item={**item, **empty, "status": "in_progress"})
        if item["type"] == "message":
            part, at = item["content"][0], {**at, "content_index": 0}
            emit("content_part.added", **at, part={**part, "text": ""})
            for p in pieces(part["text"]):
                emit("output_text.delta", **at, delta=p, logprobs=[])
            emit("output_text.done", **at, text=part["text"], logprobs=[])
            emit("content_part.done", **at, part=part)
        else:
            for p in pieces(item["arguments"]):
                emit("function_call_arguments.delta", **at, delta=p)
            emit("function_call_arguments.done", **at, name=item["name"], arguments=item["arguments"])
        emit("output_item.done", output_index=i, item=item)
    emit("completed", response=whole)
    return whole, events


def messages(body, reply):
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [{"type": "tool_use", "id": new_id("toolu_"), "name": n, "input": a} for n, a in reply.calls]
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    head = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": reply.model}
    whole = {**head, "content": blocks, **stop, "usage": usage}

    first = {
        **head,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {**usage, "output_tokens": 1},
    }
    events = [{"type": "message_start", "message": first}]
    for i, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": p} for p in pieces(block["text"])]
        else:
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(dumps(block["input"]))]
        events.append({"type": "content_block_start", "index": i, "content_block": {**block, **empty}})
        events += [{"type": "content_block_delta", "index": i, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": i})
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": reply.output_tokens}})
    return whole, [*events, {"type": "message_stop"}]


APIS = {"/v1/chat/completions": chat_completions, "/v1/responses": responses, "/v1/messages": messages}
THREADS = {}


class Handler(BaseHTTPRequestHandler):
    drift = False
    log = None

    def decide(self, body):
        if self.log:
            with self.log.open("a", encoding="utf-8") as log:
                log.write(dumps(current_turn(body)[1]) + "\n")
        return support_policy(body, self.drift)

    def send(self, status, data, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def refuse(self, status, message):
        self.send(status, dumps({"error": {"type": "invalid_request_error", "message": message}}).encode())

    def do_GET(self):
        self.send(200, dumps({"ok": True, "drift": self.drift}).encode())

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api = APIS.get(self.path.split("?")[0])
        if api is None:
            return self.refuse(404, f"no such endpoint: {self.path}")
        try:
            body = json.loads(raw)
            if previous := (body.get("thread") or {}).get("previous_message_id"):
                body["messages"] = THREADS[previous] + body["messages"]
            whole, events = api(body, self.decide(body))
            if body.get("thread"):
                THREADS[whole["id"]] = [*body["messages"], whole]
        except (ValueError, LookupError, AttributeError, TypeError) as error:
            return self.refuse(400, repr(error))
        if not body.get("stream"):
            return self.send(200, dumps(whole).encode())
        lines = []
        for event in events:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            lines.append(f"{name}data: {event if isinstance(event, str) else dumps(event)}\n\n")
        self.send(200, "".join(lines).encode(), "text/event-stream; charset=utf-8")
        return None

    def log_message(self, *args):
        pass


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--drift", action="store_true", default=os.environ.get("MODEL_DRIFT") == "1")
    parser.add_argument("--log", type=Path, help="append the tool results of each request to this file")
    options = parser.parse_args()
    Handler.drift, Handler.log = options.drift, options.log
    server = ThreadingHTTPServer(("127.0.0.1", options.port), Handler)
    print(f"OPENAI_BASE_URL=http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
