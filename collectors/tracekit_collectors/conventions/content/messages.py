"""Reads chat messages and their parts into one form, whichever provider or framework wrote them."""

from dataclasses import dataclass
from typing import Any

from tracekit_collectors.conventions.content.tool_values import (
    blocks_value,
    langchain_fields,
    unwrap_result,
)
from tracekit_collectors.conventions.content.values import as_dict, as_list, as_name, decode, guess, resolve
from tracekit_collectors.conventions.reading import MISSING, first
from tracekit_collectors.core.trajectory import ToolCall

_ROLES = {
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot", "aimessage", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "toolmessage", "tool-response"), "tool"),
}
_BODY_KEYS: tuple[str, ...] = (
    "messages",
    "contents",
    "chat_history",
    "input",
    "prompt",
    "output",
    "message",
    "content",
)
_BODY_KEYS += ("new_message", "tool_messages", "replies")
_CALL_LISTS = {"tool_calls", "function_call", "additional_kwargs"}
_CONTENT_KEYS = {"parts", "content", "blocks", "text", *_CALL_LISTS}
_DEEPEST_BODY = 4

_CALL_TYPES = {"tool_call", "tool_use", "tool-call", "function_call", "function", "custom_tool_call"}
# The provider runs these within one reply, so they are part of the model's work and no tool calls.
_HOSTED_CALLS = {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"}
_RESULT_TYPES = {"tool_call_response", "tool_result", "tool-result", "function_call_output"}
_RESULT_TYPES |= {"function_result", "custom_tool_call_output"}
_BLOCKS = ({"text"}, {"json"})
_TEXT_TYPES = {"text", "input_text", "output_text", "refusal"}
_MEDIA_TYPES = {"blob", "uri", "file", "image", "audio", "video", "document", "binary", "image-url"}
_MEDIA_TYPES |= {"image_url", "input_image", "input_audio", "input_file", "inline_data", "file_data"}


@dataclass(slots=True)
class ToolResult:
    call_id: str | None
    name: str | None
    value: Any
    failed: bool = False


class Media:
    """An image, a sound or a file."""


Part = str | ToolCall | ToolResult | Media | None


@dataclass(slots=True)
class Message:
    role: str | None
    text: str | None
    calls: list[ToolCall]
    results: list[ToolResult]
    has_media: bool = False

    @property
    def is_question(self) -> bool:
        """Some providers send tool results as the user's, at times with a remark beside them."""
        return self.role == "user" and not self.results and (bool(self.text) or self.has_media)


def find_messages(value: Any, depth: int = 0) -> list[Any]:
    """Finds the raw messages in a list of them, in a request or response body, or in a graph's state."""
    if isinstance(value, list):
        for item in value:
            if _is_message(item):
                return value
        if not value or depth >= _DEEPEST_BODY or isinstance(value[0], str):
            return []
        # LangChain sends a batch of conversations, and a reply may be recorded as its list of choices.
        is_wrapper = (len(value) == 1 and isinstance(value[0], list)) or "message" in as_dict(value[0])
        return find_messages(value[0], depth + 1) if is_wrapper else []
    if not isinstance(value, dict) or depth > _DEEPEST_BODY:
        return []
    if _is_message(value):
        return [value]
    if choices := as_list(first(value, "choices", "candidates", "generations")):
        choice = choices[0][0] if isinstance(choices[0], list) and choices[0] else choices[0]
        return find_messages(choice, depth + 1)
    for key in _BODY_KEYS:
        if key in value and (messages := find_messages(value[key], depth + 1)):
            return messages
    return []


def role_of(unread: Any) -> str | None:
    if not isinstance(unread, dict):
        return _ROLES[unread[0]] if _is_message(unread) else None
    fields = unread if "role" in unread else langchain_fields(unread)
    role = str(fields.get("role") or fields.get("type"))
    return _ROLES.get(role) or _ROLES.get(role.lower().removeprefix("messagerole."))


def read_message(fields: Any) -> Message:
    role = role_of(fields)
    if not isinstance(fields, dict):
        fields = {"content": fields[1]} if role else {}
    elif "role" not in fields:
        fields = langchain_fields(fields)
    if role is None and "tool_call_id" in fields:  # Some emitters write the tool's name as the role.
        role = "tool"
    if role is None and "role" not in fields:  # An item of OpenAI's Responses API
        return _message("assistant", [fields])
    content = fields.get("parts") or fields.get("content") or fields.get("blocks") or fields.get("text")
    message = _message(role, content if isinstance(content, list) else [content])
    if role == "assistant" and not _CALL_LISTS.isdisjoint(fields):
        message.calls = _listed_calls(fields) or message.calls
    elif role == "tool" and not (message.results or message.calls):
        return Message(role, None, [], [_tool_result(fields, content)])
    return message


def text_of(content: Any) -> str | None:
    """Returns the text of a string, a list of parts, or a message."""
    fields = content if isinstance(content, dict) else {"content": content}
    return read_message({**fields, "role": "system"}).text


def _message(role: str | None, parts: list[Any]) -> Message:
    message = Message(role, None, [], [])
    texts = []
    for unread in parts:
        part = read_part(unread)
        if isinstance(part, str):
            texts.append(part)
        elif isinstance(part, ToolCall):
            message.calls.append(part)
        elif isinstance(part, ToolResult):
            message.results.append(part)
            texts.clear()  # Of a turn that is folded into one message, the last text is the answer.
        elif part:
            message.has_media = True
    if texts:
        message.text = ("" if role == "assistant" else "\n").join(texts) or None
    return message


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        is_pair = isinstance(value, list) and len(value) == 2  # LangChain takes [role, text].
        return is_pair and isinstance(value[0], str) and value[0] in _ROLES
    if "role" in value:
        return not _CONTENT_KEYS.isdisjoint(value) and role_of(value) is not None
    fields = langchain_fields(value)
    if role_of(fields):
        return not _CONTENT_KEYS.isdisjoint(fields)
    return "role" not in fields and isinstance(read_part(fields), ToolCall | ToolResult)


def _listed_calls(fields: dict[str, Any]) -> list[ToolCall]:
    for holder in (fields, as_dict(fields.get("additional_kwargs"))):
        listed = as_list(holder.get("tool_calls")) or [holder.get("function_call")]
        if calls := [call for item in listed if (call := read_call(as_dict(item)))]:
            return calls
    return []


def _tool_result(fields: dict[str, Any], content: Any) -> ToolResult:
    value = guess(fields.get("content", MISSING) if content is None else content)
    return read_result({**as_dict(fields.get("additional_kwargs")), **fields}, value)


def read_part(part: Any) -> Part:
    """Returns None for a part that says nothing of the trajectory, such as reasoning or a hosted tool."""
    if not isinstance(part, dict):
        return part if isinstance(part, str) else None
    kind = part.get("type") or part.get("block_type")
    if not isinstance(kind, str):
        return _untyped_part(part)
    if kind in _TEXT_TYPES:
        text = part.get("content") or part.get("text") or part.get("refusal")
        return text if isinstance(text, str) else None
    if kind in _CALL_TYPES:
        return read_call(part)
    if kind in _RESULT_TYPES:
        return _typed_result(part)
    return Media() if kind in _MEDIA_TYPES else None


def read_call(call: dict[str, Any]) -> ToolCall | None:
    function = call.get("function")
    fields = function if isinstance(function, dict) else call
    name = fields.get("name") or first(fields, "toolName", "tool_name", "tool.name")
    if not name or str(name) in _HOSTED_CALLS or call.get("builtin") or call.get("providerExecuted"):
        return None
    arguments = fields.get("arguments") or first(fields, "args", "input", "tool_kwargs", "tool.args")
    call_id = call.get("call_id") or call.get("id") or first(call, "toolCallId", "toolUseId", "tool_call_id")
    if str(call_id).startswith("srvtoolu_"):  # Anthropic runs this one itself.
        return None
    read = ToolCall(str(name), resolve(decode(arguments or {})))
    read.call_id = str(call_id) if call_id else None
    return read


def read_result(fields: dict[str, Any], value: Any) -> ToolResult:
    """Builds a result from its decoded `value`. `fields` tells which call gave it, and how that went."""
    call_id = first(fields, "tool_call_id", "call_id", "tool_use_id", "toolUseId", "toolCallId", "id")
    failed = bool(fields.get("is_error") or fields.get("isError") or fields.get("status") == "error")
    name = as_name(first(fields, "name", "toolName", "tool_name"))
    return ToolResult(as_name(call_id), name, *unwrap_result(value, failed))


def _typed_result(part: dict[str, Any]) -> ToolResult:
    if "result" in part:
        return read_result(part, part["result"])
    value = next((part[key] for key in ("response", "content", "output") if key in part), MISSING)
    if isinstance(value, dict) and value.keys() == {"type", "value"}:  # The Vercel AI SDK's
        return read_result({**part, "is_error": str(value["type"]).startswith("error")}, value["value"])
    return read_result(part, guess(value) if isinstance(value, str) else _without_wrapper(value))


def _without_wrapper(response: Any) -> Any:
    """Gemini takes only objects, so a value is put under "result". Bedrock takes only blocks."""
    if isinstance(response, dict) and response.keys() == {"result"}:
        return response["result"]
    is_blocks = isinstance(response, list) and all(as_dict(block).keys() in _BLOCKS for block in response)
    return blocks_value(response) if response and is_blocks else response


def _untyped_part(part: dict[str, Any]) -> Part:
    """Gemini, Bedrock and Haystack tell a part's type by its key."""
    if isinstance(text := part.get("text"), str):
        return None if part.get("thought") else text
    if call := first(part, "function_call", "functionCall", "toolUse", "tool_call"):
        return read_call(as_dict(call))
    if response := as_dict(first(part, "function_response", "functionResponse")):
        return read_result(response, _without_wrapper(response.get("response")))
    if result := as_dict(part.get("toolResult")):
        return read_result(result, _without_wrapper(result.get("content")))
    if result := as_dict(part if "origin" in part else part.get("tool_call_result")):
        origin = as_dict(result.get("origin"))
        return read_result({**origin, "is_error": result.get("error")}, guess(result.get("result")))
    if "toolName" in part or "tool.name" in part or "tool_name" in part:
        return read_call(part)
    return Media() if first(part, "inlineData", "fileData", *_MEDIA_TYPES) else None
