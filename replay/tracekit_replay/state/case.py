from typing import Any

from tracekit_collectors.settings import Section


class CaseState(Section):
    setup: dict[str, list[dict[str, Any]]] = {}
    """Rows to insert before each trial, by table."""
