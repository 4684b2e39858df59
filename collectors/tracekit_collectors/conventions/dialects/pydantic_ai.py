"""Pydantic AI and Logfire: GenAI names, with a few of their own from before those were settled."""

from typing import Any

from tracekit_collectors.conventions.dialects.genai import read_message_events
from tracekit_collectors.conventions.reading import MISSING, Reading, present
from tracekit_collectors.conventions.tool_values import read_arguments, set_result
from tracekit_collectors.conventions.values import as_dict, as_list, guess
from tracekit_collectors.spans import Span


def read(span: Span, reading: Reading) -> None:
    attributes = span.attributes
    if "logfire.msg" not in attributes and "logfire.json_schema" not in attributes:
        return
    if reading.kind == "tool":
        _read_tool(attributes, reading)
    elif "agent_name" in attributes and "model_name" in attributes:
        reading.kind, reading.name = "agent", attributes["agent_name"]
        reading.outputs = present(attributes, "final_result")
    elif reading.kind == "model":
        reading.tools = reading.tools or as_dict(attributes.get("model_request_parameters")).get(
            "function_tools"
        )
        events = map(as_dict, as_list(attributes.get("events")))
        read_message_events(((fields.get("event.name", ""), fields) for fields in events), reading)


def _read_tool(attributes: dict[str, Any], reading: Reading) -> None:
    for arguments in present(attributes, "tool_arguments"):
        reading.arguments = read_arguments(arguments)
    for response in present(attributes, "tool_response"):
        set_result(reading, guess(response))
    reading.result_may_be_text = reading.result is not MISSING and not isinstance(reading.result, str)
    if str(attributes.get("logfire.msg")).startswith("running output function"):
        reading.kind = "control"
