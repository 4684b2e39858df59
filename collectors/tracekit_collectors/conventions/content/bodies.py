"""What a provider's own request and response bodies tell about a model call."""

from functools import lru_cache
from typing import Any

from tracekit_collectors.conventions.content.messages import find_messages, text_of
from tracekit_collectors.conventions.content.tool_values import langchain_fields
from tracekit_collectors.conventions.content.values import as_dict, as_list, as_text, decode, resolve
from tracekit_collectors.conventions.reading import Reading, first

_INPUT_KEYS = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "input")
_OUTPUT_KEYS = ("output_tokens", "completion_tokens", "outputTokens", "completionTokens", "output")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")


def read_response(reading: Reading, response: Any) -> None:
    """Fills in what the span's attributes left out."""
    if not isinstance(response, dict):
        return
    body = as_dict(first(response, "llm_output", "raw")) or _streamed_metadata(response) or response
    model = first(body, "model", "model_name", "model_version", "modelVersion")
    reading.response_model = model if model and isinstance(model, str) else reading.response_model
    reading.response_id = reading.response_id or first(body, "id", "response_id", "responseId")
    reading.fingerprint = reading.fingerprint or body.get("system_fingerprint")
    if history := as_list(response.get("automatic_function_calling_history")):
        # Gemini's client runs the tools inside one call.
        reading.inputs = [[{**item, "role": item.get("role") or "user"} for item in history], *reading.inputs]
    if reading.input_tokens is None:
        read_usage(reading, first(body, "usage", "token_usage", "usage_metadata", "usageMetadata"))


def _streamed_metadata(response: dict[str, Any]) -> dict[str, Any]:
    """For a streamed reply, LangChain keeps the server's words on the message."""
    messages = find_messages(response) if "generations" in response else []
    return as_dict(langchain_fields(as_dict(messages[0])).get("response_metadata")) if messages else {}


def read_usage(reading: Reading, usage: Any) -> None:
    if not (usage := as_dict(usage)):
        return
    details = as_dict(first(usage, "prompt_tokens_details", "input_tokens_details"))
    reading.input_tokens = first(usage, *_INPUT_KEYS, "prompt_token_count", "promptTokenCount")
    reading.output_tokens = first(usage, *_OUTPUT_KEYS, "candidates_token_count", "candidatesTokenCount")
    reading.cache_write_tokens = first(usage, "cache_creation_input_tokens", "input_cache_creation")
    reading.cache_read_tokens = details.get("cached_tokens") or first(
        usage, "cache_read_input_tokens", "input_cache_read", "cached_content_token_count"
    )


def request_settings(request: Any) -> tuple[Any, Any]:
    """The system prompt and the tools, which Gemini keeps under `config`."""
    if not isinstance(request, dict):
        return None, None
    body = as_dict(request.get("config")) or request
    tools = body.get("tools") or as_dict(body.get("toolConfig")).get("tools")
    return first(body, "system", "instructions", "system_instruction", "systemInstruction"), tools


def system_text(instructions: Any) -> str | None:
    return _cached_system_text(instructions) if isinstance(instructions, str) else text_of(instructions)


@lru_cache(maxsize=256)
def _cached_system_text(instructions: str) -> str | None:
    return text_of(resolve(instructions)) or instructions


@lru_cache(maxsize=256)
def tool_definitions(text: str) -> str | None:
    """From the JSON of any provider's list of tools, that of a list of {name, description, parameters}."""
    definitions = []
    for tool in as_list(text):
        tool = as_dict(tool) or {"name": tool}
        for declared in as_list(first(tool, "function_declarations", "functionDeclarations")) or [tool]:
            fields = as_dict(first(as_dict(declared), "function", "toolSpec", "data", default=declared))
            if name := fields.get("name") or fields.get("type"):
                described = {"name": name, "description": fields.get("description")}
                definitions.append({**described, "parameters": decode(first(fields, *_SCHEMA_KEYS))})
    return as_text(definitions) if definitions else None
