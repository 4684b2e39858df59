"""Reading spans as trajectories, in whichever convention they were written.

Each file in `dialects/` says what single spans are. All that needs a whole trace is shared."""

from tracekit_collectors.conventions.assembly.runs import read_runs
from tracekit_collectors.conventions.describing import SpanClass, classify, explain_unread
from tracekit_collectors.conventions.reading import Kind, Reading

__all__ = ["Kind", "Reading", "SpanClass", "classify", "explain_unread", "read_runs"]
