"""Reads the model calls of a run: their models, tokens, prompts and replies."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.bodies import (
    Prompt,
    read_prompt,
    request_settings,
    system_text,
    tool_definitions,
)
from tracekit_collectors.conventions.content.messages import Message, find_messages, read_message, role_of
from tracekit_collectors.conventions.content.values import (
    as_count,
    as_list,
    as_name,
    as_text,
    decode_start,
    resolve,
)
from tracekit_collectors.conventions.prices import cost_usd
from tracekit_collectors.core.trajectory import ModelCall

_OPENING_CHARACTERS = 1024


@dataclass(slots=True, eq=False)
class Exchange:
    """A model call, together with the node and the reply that it was read from."""

    node: Node
    call: ModelCall
    reply: Message | None
    known_prompt: Prompt | None = None

    def prompt(self) -> Prompt | None:
        self.known_prompt = self.known_prompt or read_prompt(self.node.inputs)
        return self.known_prompt

    @property
    def stopped_for_tools(self) -> bool:
        reason = str(self.node.finish_reason).lower()
        return ("tool" in reason or "function" in reason) and "malformed" not in reason


def read_exchanges(models: list[Node]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for node in models:
        exchange = _exchange(node)
        call, inputs, tools = exchange.call, node.inputs, node.tools
        if inputs and not exchanges:  # The first request is read for the question too, but decoded once.
            inputs = [resolve(inputs[0]), *inputs[1:]]
            exchange.known_prompt = read_prompt(inputs)
        if exchanges and _continues(node, exchanges[-1].node):
            call.system_prompt = exchanges[-1].call.system_prompt
        else:
            call.system_prompt, tools = _system_prompt_and_tools(node, inputs)
            if not call.system_prompt and exchange.known_prompt:  # It may have been cut out of a transcript.
                call.system_prompt = _leading_system_text(exchange.known_prompt.earlier)
        call.prompt_hash = _prompt_hash(call.system_prompt) if call.system_prompt else None
        if tools := tools or (node.holder and node.holder.tools):
            call.tool_definitions = tool_definitions(as_text(tools))
        exchanges.append(exchange)
    return exchanges


def _exchange(node: Node) -> Exchange:
    call = ModelCall(node.span.span_id, node.span.start_ns, node.span.end_ns)
    call.provider, call.fingerprint = as_name(node.provider), as_name(node.fingerprint)
    call.request_model, call.response_model = as_name(node.request_model), as_name(node.response_model)
    if node.parent and node.parent.kind == "step" and call.response_model in (None, call.request_model):
        call.response_model = _dated_name(call.request_model, node.parent) or call.response_model
    call.input_tokens, call.output_tokens = as_count(node.input_tokens), as_count(node.output_tokens)
    cache_read = node.cache_read_tokens and as_count(node.cache_read_tokens)
    cache_write = node.cache_write_tokens and as_count(node.cache_write_tokens)
    call.cost_usd, call.error = cost_usd(call, cache_read or 0, cache_write or 0), node.failure()
    if reply := node.reply():
        call.output_text, call.requested_calls = reply.text, reply.calls
    return Exchange(node, call, reply)


def _dated_name(requested: str | None, step: Node) -> str | None:
    """Finds the server's name for the model, such as "gpt-4o-2024-08-06", in a graph node's output."""
    key, named = '"model_name": "', None
    for value in step.span.attributes.values() if requested else ():
        if isinstance(value, str) and (at := value.rfind(f"{key}{requested}-")) >= 0:
            named = value[at + len(key) : value.find('"', at + len(key))]
    return named


def _continues(node: Node, previous: Node) -> bool:
    """Tells whether the prompt is the previous one with more messages, so that it need not be decoded."""
    if len(node.inputs) != 1 or not previous.inputs or node.instructions != previous.instructions:
        return False
    text, before = node.inputs[0], previous.inputs[0]
    is_list = isinstance(before, str) and before[:2] != "[]" and before[:1] == "["
    return is_list and isinstance(text, str) and text.startswith(before[:-1])


def _system_prompt_and_tools(node: Node, inputs: Sequence[Any]) -> tuple[str | None, object]:
    system, tools = system_text(node.instructions) if node.instructions else None, node.tools
    for source in inputs:
        # Only a request body, and no bare list of messages, can hold the tools.
        is_body = isinstance(source, dict) or (isinstance(source, str) and source[:1] == "{")
        if system and (tools or not is_body):
            continue
        request = _opening(source) or resolve(source)
        instructions, offered = request_settings(request)
        tools = tools or offered
        system = system or (system_text(instructions) if instructions else _leading_system_text(request))
    return system, tools


def _opening(source: Any) -> list[Any]:
    """Decodes a long list of messages only until it is past the system prompt. Gives none for any other."""
    length = _OPENING_CHARACTERS
    while isinstance(source, str) and 4 * length < len(source) and (source[0], source[-1]) == ("[", "]"):
        messages = as_list(decode_start(source[:length]))
        if any(role_of(unread) not in (None, "system") for unread in messages):
            return messages
        length *= 4
    return []


def _leading_system_text(request: object) -> str | None:
    texts = []
    for unread in find_messages(request):
        if role_of(unread) != "system":
            break
        if text := read_message(unread).text:
            texts.append(text)
    return "\n".join(texts) or None


@lru_cache(maxsize=256)
def _prompt_hash(prompt: str) -> str:
    return hashlib.sha256(prompt.encode(errors="replace")).hexdigest()[:16]
