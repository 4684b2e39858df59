"""One trace, as `Trace.to_json()` of MLflow 2 or 3 gives it, or a row of `search_traces()`."""

from collections.abc import Iterator
from typing import Any

from tracekit_collectors.conventions.content.values import as_dict

NAME = "MLflow"


def recognises(document: dict[str, Any]) -> bool:
    if "request_time" in document:
        return str(document.get("trace")).startswith('{"info":')
    return "info" in document and "spans" in as_dict(document.get("data"))


def read(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    document = as_dict(document.get("trace")) or document
    info = document["info"]
    metadata = as_dict(info.get("trace_metadata") or info.get("request_metadata"))
    for span in as_dict(document["data"])["spans"]:
        attributes = {"session.id": metadata.get("mlflow.trace.session"), **as_dict(span.get("attributes"))}
        yield {**span, "attributes": attributes}
