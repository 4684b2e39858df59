"""What a model was sent, and what it replied."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tracekit_collectors.conventions.content.messages import (
    Message,
    find_messages,
    read_message,
    read_messages,
    text_of,
)
from tracekit_collectors.conventions.content.values import resolve
from tracekit_collectors.conventions.reading import Reading, first


@dataclass(slots=True)
class Prompt:
    """A conversation, split at the user's last message."""

    earlier: list[Any]
    """Unread messages."""
    question: Message
    since: list[Message]


def read_reply(model: Reading) -> Message | None:
    """All of the reply as one message. None if it was not recorded."""
    reply = None
    for source in model.outputs:
        value = resolve(source)
        if unread := find_messages(value):
            reply = _joined(unread)
        elif reply is None and (text := _completion(value)):
            reply = Message("assistant", text, [], [])
        if reply and (reply.text or reply.calls):
            return reply
    if reply is None and model.outputs and isinstance(model.outputs[-1], str) and model.outputs[-1]:
        return Message("assistant", model.outputs[-1], [], [])  # Structured output, recorded as plain text
    return reply


def conversations(reading: Reading) -> Iterator[list[Any]]:
    """The unread messages of each record of the input."""
    for source in reading.inputs:
        if unread := find_messages(resolve(source)):
            yield unread


def read_prompt(model: Reading) -> Prompt | None:
    for unread in conversations(model):
        if prompt := split_conversation(unread):
            return prompt
    for value in map(resolve, model.inputs):
        text = first(value, "prompt", "input", "contents") if isinstance(value, dict) else value
        if isinstance(text, list) and len(text) == 1:
            [text] = text
        if text and isinstance(text, str):
            return Prompt([], Message("user", text, [], []), [])
    return None


def split_conversation(unread: list[Any]) -> Prompt | None:
    since: list[Message] = []
    for index in range(len(unread) - 1, -1, -1):
        message = read_message(unread[index])
        if message.is_question:
            return Prompt(unread[:index], message, since[::-1])
        since.append(message)
    return None


def _joined(unread: list[Any]) -> Message:
    reply = read_message(unread[0])
    for message in read_messages(unread[1:]):
        reply.text = message.text or reply.text
        reply.calls += message.calls
    return reply


def _completion(value: Any) -> str | None:
    """The text of a reply that is no chat message."""
    if isinstance(value, dict):
        value = first(value, "choices", "generations", "text", "completion", "output_text")
    while isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        [value] = value
    return text_of(value) if isinstance(value, str | list) else None
