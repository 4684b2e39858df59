"""The model calls of a run."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from tracekit_collectors.conventions.assembly.duplicates import distinct_models
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.bodies import request_settings, system_text, tool_definitions
from tracekit_collectors.conventions.content.messages import Message, find_messages, read_messages
from tracekit_collectors.conventions.content.replies import Prompt, read_prompt, read_reply
from tracekit_collectors.conventions.content.values import as_count, as_name, resolve
from tracekit_collectors.conventions.prices import cost_usd
from tracekit_collectors.trajectory import ModelCall


@dataclass(slots=True, eq=False)
class Exchange:
    """A model call, with what it was read from."""

    node: Node
    call: ModelCall
    reply: Message | None
    _prompt: Prompt | None = None

    def prompt(self) -> Prompt | None:
        self._prompt = self._prompt or read_prompt(self.node)
        return self._prompt


def read_exchanges(models: list[Node]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for node in distinct_models(models):
        if exchanges and _continues(node, exchanges[-1].node):
            system, tools = exchanges[-1].call.system_prompt, node.tools
        else:
            system, tools = _settings(node)
        reply = read_reply(node)
        call = ModelCall(
            node.span.span_id,
            node.span.start_ns,
            node.span.end_ns,
            as_name(node.provider),
            as_name(node.request_model),
            _response_model(node),
            as_name(node.fingerprint),
            as_count(node.input_tokens),
            as_count(node.output_tokens),
            system_prompt=system,
            prompt_hash=_prompt_hash(system) if system else None,
            tool_definitions=tool_definitions(tools or (node.holder and node.holder.tools)),
            output_text=reply.text if reply else None,
            requested_calls=reply.calls if reply else [],
            error=node.failure(),
        )
        call.cost_usd = cost_usd(
            call, as_count(node.cache_read_tokens) or 0, as_count(node.cache_write_tokens) or 0
        )
        exchanges.append(Exchange(node, call, reply))
    return exchanges


def _response_model(node: Node) -> str | None:
    """A span may lack the server's name for the model, where the message that its graph node gave has it."""
    named, step = as_name(node.response_model), node.parent
    if named in (None, node.request_model) and step and step.kind == "step" and node.request_model:
        key = '"model_name": "'
        for value in step.span.attributes.values():
            if isinstance(value, str) and (at := value.rfind(f"{key}{node.request_model}-")) >= 0:
                named = value[at + len(key) : value.find('"', at + len(key))]
    return named


def _continues(node: Node, previous: Node) -> bool:
    """Whether the prompt is the previous one with more messages, which spares decoding it."""
    if len(node.inputs) != 1 or not previous.inputs or node.instructions != previous.instructions:
        return False
    text, before = node.inputs[0], previous.inputs[0]
    return (
        isinstance(text, str)
        and isinstance(before, str)
        and before[:1] == "["
        and text.startswith(before[:-1])
    )


def _settings(node: Node) -> tuple[str | None, object]:
    """The system prompt and the tools on offer."""
    system, tools = system_text(node.instructions) if node.instructions else None, node.tools
    for source in node.inputs:
        if system and (tools or not (isinstance(source, str) and source[:1] == "{")):
            continue
        request = resolve(source)
        instructions, offered = request_settings(request)
        tools = tools or offered
        system = system or (system_text(instructions) if instructions else _leading_system_text(request))
    return system, tools


def _leading_system_text(request: object) -> str | None:
    leading = takewhile(lambda message: message.role == "system", read_messages(find_messages(request)))
    return "\n".join(message.text for message in leading if message.text) or None


@lru_cache(maxsize=256)
def _prompt_hash(prompt: str) -> str:
    return hashlib.sha256(prompt.encode(errors="replace")).hexdigest()[:16]
