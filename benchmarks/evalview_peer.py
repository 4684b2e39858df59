"""Run by EvalView's own interpreter: compares the pairs on stdin, and prints the CPU-seconds that it took."""

import json
import sys
import time
from datetime import UTC, datetime

from evalview.core.diff import DiffEngine
from evalview.core.golden import GoldenTrace
from evalview.core.types import ExecutionTrace

NOW = datetime.now(UTC)


def as_trace(run):
    steps = [
        {
            "step_id": str(position),
            "step_name": call["name"],
            "tool_name": call["name"],
            "parameters": call["args"],
            "output": call["result"],
            "success": True,
            "metrics": {},
        }
        for position, call in enumerate(run["tool_calls"])
    ]
    metrics = {"total_cost": 0, "total_latency": 0}
    return ExecutionTrace(
        session_id="",
        start_time=NOW,
        end_time=NOW,
        steps=steps,
        final_output=run["output_text"],
        metrics=metrics,
    )


def as_golden(run):
    metadata = {"test_name": "", "blessed_at": NOW, "score": 0}
    return GoldenTrace(
        metadata=metadata, trace=as_trace(run), tool_sequence=[call["name"] for call in run["tool_calls"]]
    )


if __name__ == "__main__":
    # Its models are built before the clock starts, which favours it.
    pairs = [(as_golden(golden), as_trace(trial)) for golden, trial in json.load(sys.stdin)]
    engine, start = DiffEngine(), time.process_time()
    for golden, trial in pairs:
        engine.compare(golden, trial)
    print(time.process_time() - start)
