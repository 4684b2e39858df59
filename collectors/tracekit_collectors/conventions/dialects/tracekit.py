"""tracekit's own spans, from `@tracekit.agent`, `@tracekit.tool` and `tracekit.tag()`."""

from tracekit_collectors.attributes import INPUT, OUTPUT, READ_ONLY, TAGS
from tracekit_collectors.conventions.content.values import as_list, decode
from tracekit_collectors.conventions.reading import Reading, present
from tracekit_collectors.spans import Span


def read(span: Span, reading: Reading) -> None:
    attributes = span.attributes
    if TAGS in attributes:
        reading.tags = [*reading.tags, *(as_list(attributes[TAGS]) or filter(None, [attributes[TAGS]]))]
    if reading.kind == "tool":
        _read_tool(span, reading)
    elif reading.kind in ("agent", "step", "other") and (INPUT in attributes or OUTPUT in attributes):
        reading.kind, reading.exact = "agent", True
        reading.inputs, reading.outputs = present(attributes, INPUT), present(attributes, OUTPUT)


def _read_tool(span: Span, reading: Reading) -> None:
    attributes = span.attributes
    if isinstance(read_only := attributes.get(READ_ONLY), bool):
        reading.read_only = read_only
    if OUTPUT in attributes:  # The recorder adds it where an instrumentor has only a repr.
        reading.result = decode(attributes[OUTPUT])
    elif span.scope.startswith("tracekit") and "mcp.method.name" not in attributes:
        reading.exact, reading.error = True, None
        for arguments in present(attributes, "gen_ai.tool.call.arguments"):
            reading.arguments = decode(arguments)
        for result in present(attributes, "gen_ai.tool.call.result"):
            reading.result = decode(result)
