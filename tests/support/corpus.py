"""The recorded scenarios, each with what really happened."""

import json
from dataclasses import dataclass
from functools import cached_property

from tests.support import CORPUS
from tracekit_collectors.decoding import decode_logs, decode_spans


@dataclass
class Scenario:
    name: str

    @cached_property
    def expected(self):
        return json.loads((CORPUS / f"{self.name}.expected.json").read_bytes())

    @property
    def payload(self):
        return (CORPUS / f"{self.name}.otlp.pb").read_bytes()

    @property
    def logs_payload(self):
        path = CORPUS / f"{self.name}.logs.pb"
        return path.read_bytes() if path.exists() else b""

    def spans(self):
        return decode_spans(self.payload)

    def logs(self):
        return decode_logs(self.logs_payload)

    def check(self, trajectories):
        """Compares as JSON text, so that 1, 1.0, "1" and true all differ."""
        found = [self._facts(_as_expected(trajectory)) for trajectory in trajectories]
        wanted = [self._facts(trajectory) for trajectory in self.expected["trajectories"]]
        assert found == wanted, f"\n{found}\n{wanted}"

    def _facts(self, trajectory):
        absent = set(self.expected["absent"])
        calls = [
            _json({key: value for key, value in call.items() if key not in absent})
            for call in trajectory["tool_calls"]
            if "name" not in absent and not ("error" in absent and _failed(call))
        ]
        return {
            **{field: trajectory[field] for field in FIELDS if field not in absent},
            "call_count": None if "name" in absent else len(trajectory["tool_calls"]),
            "tool_calls": sorted(calls) if self.expected["unordered"] else calls,
            "other_trace_ids": sorted(trajectory.get("other_trace_ids", [])),
        }


FIELDS = ("trace_id", "input", "output_text", "response_model", "input_tokens", "output_tokens")
SCENARIOS = [
    Scenario(f"{path.parent.name}/{path.name.removesuffix('.otlp.pb')}")
    for path in sorted(CORPUS.glob("*/*.otlp.pb"))
]


def _as_expected(trajectory):
    calls = [
        {"name": call.name, "args": call.args, "result": call.result, "error": call.error is not None}
        for call in trajectory.tool_calls
    ]
    return {field: getattr(trajectory, field) for field in (*FIELDS, "other_trace_ids")} | {
        "tool_calls": calls
    }


def _failed(call):
    """Where errors leave no mark, a failed call looks like one that returned the error's text."""
    return call["error"] or str(call["result"]).startswith("Error: ")


def _json(value):
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
