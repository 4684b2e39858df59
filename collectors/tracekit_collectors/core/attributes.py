"""The span attributes that are tracekit's own."""

TAGS = "tracekit.tags"
"""On any span of a trace: a list of strings. A trace has the tags of all its spans."""

TAG_REMOVED = "tracekit.tag.removed"
"""On the log record of a tag: the tag is taken off the trace."""

READ_ONLY = "tracekit.tool.read_only"
"""On a tool span: what the tool declares about itself."""

INPUT = "tracekit.input"
OUTPUT = "tracekit.output"
"""On an agent span: the JSON of what the agent function took and gave."""

RUN_ID = "tracekit.run_id"
"""On the resource of a replay trial's spans, so that a trial never passes for production."""

MISS_MARKER = "tracekit has no recording"
"""The error that playback gives for a miss begins so."""

MISS = "tracekit.miss"
"""An event on a trial's root span, for each call that playback had no recording of. Its attributes are the
tool's `name`, its `arguments` as JSON, and the `error` that playback gave."""

WITHHELD = "tracekit.withheld"
"""On the copy of a span that a program's own exporters get. The recorder sends the whole span."""

STATE_CHANGES = "tracekit.tool.state_changes"
"""On a tool span: a JSON object of what the tool changed in the agent's own state."""

CONTEXT = "tracekit.context"
"""On any span of a run: a JSON object of what the run was given beside its input."""

OPENS_THREAD = "opens_thread"
"""A key of that object: the run's thread or session was empty, though earlier runs may have had its id."""

APPROVALS = "tracekit.approvals"
"""On any span of a run: a JSON list of what the run asked a person, or was answered. Each has an `id`."""

FIRST_AGENT = "tracekit.first_agent"
"""On any span of a run: the name of the agent that had control at the start, and could hand off."""

UTC_OFFSET = "tracekit.utc_offset"
"""On a resource: how many seconds the program's time zone is ahead of UTC."""
