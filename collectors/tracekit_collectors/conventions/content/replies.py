"""What a model was sent, and what it replied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tracekit_collectors.conventions.content.messages import Message, find_messages, read_message, text_of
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
            reply = read_message(unread[0])
            for further in unread[1:]:
                message = read_message(further)
                reply.text = message.text or reply.text
                reply.calls += message.calls
        elif reply is None and (text := _completion(value)):
            reply = Message("assistant", text, [], [])
        if reply and (reply.text or reply.calls):
            return reply
    if reply is None and model.outputs and isinstance(model.outputs[-1], str) and model.outputs[-1]:
        return Message("assistant", model.outputs[-1], [], [])  # Structured output, recorded as plain text
    return reply


def read_prompt(inputs: Sequence[Any]) -> Prompt | None:
    values = []
    for source in inputs:
        values.append(resolve(source))
        if prompt := split_conversation(find_messages(values[-1])):
            return prompt
    for value in values:
        text = first(value, "prompt", "input", "contents") if isinstance(value, dict) else value
        if isinstance(text, list) and len(text) == 1:
            [text] = text
        if text and isinstance(text, str):
            return Prompt([], Message("user", text, [], []), [])
    return None


def split_conversation(unread: list[Any]) -> Prompt | None:
    earlier = unread.copy()
    since: list[Message] = []
    while earlier:
        message = read_message(earlier.pop())
        if message.is_question:
            return Prompt(earlier, message, since[::-1])
        since.append(message)
    return None


def _completion(value: Any) -> str | None:
    """The text of a reply that is no chat message."""
    if isinstance(value, dict):
        value = first(value, "choices", "generations", "text", "completion", "output_text")
    while isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        [value] = value
    return text_of(value) if isinstance(value, str | list) else None
