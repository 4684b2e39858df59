"""A project whose traces, goldens and runs hold hostile text wherever others can write."""

import json
from datetime import UTC, datetime, timedelta

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.runs import make_run
from tracekit_collectors.core.attributes import RUN_ID
from tracekit_replay.causes.causes import group_failures
from tracekit_replay.core.experiment import Candidate, Experiment
from tracekit_replay.core.probe import ModelProbe, Probe
from tracekit_replay.core.records import Cause, Graph, Node
from tracekit_replay.goldens.promotion import promote
from tracekit_replay.history import save_run
from tracekit_replay.project import Project

HOSTILE = (
    """</pre></title></textarea>'"><img src=x onerror="window.owned=1"><script>window.owned=1</script>"""
)
GOOD, TRIAL, FRESH, UNREAD = (digit * 32 for digit in "abcd")
CASE = "/runs/run-003/cases/case-0"


def ticket(trace_id, question, queue, run_id=None):
    asked, said = (
        json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])
        for role, text in (("user", question), ("assistant", f"Sent to {queue}. {HOSTILE}"))
    )
    messages = {"gen_ai.input.messages": asked, "gen_ai.output.messages": said}
    tool = {
        "gen_ai.tool.name": "route_to_queue",
        "gen_ai.tool.call.arguments": json.dumps({"queue": queue, HOSTILE: HOSTILE}),
        "gen_ai.tool.call.result": json.dumps({"note": HOSTILE}),
    }
    steps = {
        "invoke_agent": messages,
        "execute_tool": tool,
        "chat": {**messages, "gen_ai.response.model": HOSTILE},
    }
    spans = [{"gen_ai.operation.name": operation, **attributes} for operation, attributes in steps.items()]
    return request_of(trace_id, spans, {RUN_ID: run_id} if run_id else {})


def request_of(trace_id, spans, resource, nested=False):
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    _describe(group.resource, {"service.name": HOSTILE, **resource})
    start = int(datetime.now(UTC).timestamp() * 1e9)
    for number, attributes in enumerate(spans, 1):
        span = group.scope_spans.add().spans.add(
            trace_id=bytes.fromhex(trace_id),
            span_id=number.to_bytes(8),
            parent_span_id=(number - 1 if nested else 1).to_bytes(8) if number > 1 else b"",
            name=HOSTILE,
            start_time_unix_nano=start + number * 10**6,
            end_time_unix_nano=start + (number + 1 if number > 1 else 9) * 10**6,
        )
        _describe(span, {HOSTILE: HOSTILE, **attributes})
        if "error.type" in attributes:
            span.status.code = span.status.STATUS_CODE_ERROR
    return request.SerializeToString()


def _describe(target, attributes):
    for key, text in attributes.items():
        target.attributes.add(key=key, value={"string_value": text})


def fill_project(folder):
    """Three good nights, then one on which a new model sends `case-0` to the wrong queue."""
    (folder / "tracekit.toml").write_text('[suite]\nversion = "v1"\n[suites.other]\ngoldens = "other"\n')
    project = Project.load(folder)
    store = project.store
    store.add(ticket(GOOD, f"I was charged twice {HOSTILE}", "billing"))
    store.add(ticket(TRIAL, f"I was charged twice {HOSTILE}", "technical", "run-003"))
    store.add(ticket(FRESH, f"Write to ann.lee@mail.org about the outage {HOSTILE}", "technical"))
    store.add(request_of(UNREAD, [{}], {}))
    promote(project, store.trajectories([GOOD]), case_id="case-0")
    for night in range(3):
        save_run(store, make_run(night, cases=3, started_at=datetime.now(UTC) - timedelta(days=3 - night)))
    save_run(store, _bad_night())
    return project


def _bad_night():
    run = make_run(
        3, cases=3, rounds=2, rate=0, model=HOSTILE, started_at=datetime.now(UTC), verdict="regressed"
    )
    run.reasons, run.warnings, run.interval = [f"The pass rate fell. {HOSTILE}"], [HOSTILE], (0, 0.4)
    run.causes = [Cause(kind="system_prompt", summary=f"the prompt changed: {HOSTILE}", detail=f"+{HOSTILE}")]
    run.causes[0].next_steps = [f"Try the old model. {HOSTILE}"]
    probed = ModelProbe(model=HOSTILE, verdict="changed", evidence=["19 of 30 replies are new"])
    run.probe = Probe(pinned_at=run.started_at, models=[probed], requests=30)
    run.experiment = Experiment(candidates=[Candidate(name=HOSTILE, run_id="run-004", pass_rate=0.5)])
    run.failure_groups = group_failures(run.trials)
    run.cases[1].reason = HOSTILE
    run.trials[0].trace_id = TRIAL
    run.trials[0].nodes = [
        Node(name="plan", type="model call", status="ok", runs=2, cost_usd=0.0012),
        Node(name=HOSTILE, type="tool call", status="errored", runs=1),
        Node(name="escalate", type="step", status="not run"),
    ]
    run.graph = Graph(edges=[("plan", HOSTILE), (HOSTILE, "plan"), ("plan", "escalate")])
    return run


def add_nights_with_an_outage(project):
    """Gives the suite `outage` a pass, an outage, two regressions and another outage."""
    cut_short = {"verdict": "inconclusive", "complete": False, "pass_rate": 0.18}
    fall = {"verdict": "regressed", "rate": 0.5}
    for night, fields in enumerate([{}, cut_short, fall, fall, cut_short]):
        started = datetime.now(UTC) - timedelta(days=4 - night)
        save_run(project.store, make_run(100 + night, suite="outage", started_at=started, **fields))


RIGHT_TO_LEFT = {
    "hebrew": ["ההזמנה", "A-1234", "לא", "הגיעה"],
    "arabic after an id": ["ORD-55812", "لم", "يصل", "الطلب"],
    "quotes": ["ההזמנה", "A-1234", "תגיע", "עם", '"DHL"', "מחר", "בבוקר"],
}
LEFT_EDGES = """(element, words) => words.map((word) => {
    const [text, range] = [element.firstChild, document.createRange()];
    range.setStart(text, text.data.indexOf(word));
    range.setEnd(text, text.data.indexOf(word) + 1);
    return range.getBoundingClientRect().left;
})"""
SHADED_RUNS = """() => {
    const [canvas, area] = ["canvas", ".u-over"].map((part) => document.querySelector(`#history ${part}`));
    const runs = JSON.parse(document.querySelector("#history").dataset.runs);
    const foot = area.offsetTop + area.offsetHeight - 8;
    const row = canvas.getContext("2d").getImageData(area.offsetLeft, foot, area.offsetWidth, 1);
    return runs.map((_, at) => row.data[4 * Math.floor((row.width * (at + 0.5)) / runs.length) + 3] > 0);
}"""
"""Tells for each run whether anything is drawn for it at the foot of the pass rate's chart."""
VIEWS = [
    "/",
    "/runs",
    "/runs/run-003",
    "/runs/run-003/affected",
    CASE,
    f"{CASE}/accept",
    "/traces",
    "/traces?run=run-003",
    f"/traces/{GOOD}",
    f"/traces/{GOOD}?span=0000000000000003",
    f"/traces/{FRESH}/promote",
    f"/traces/{UNREAD}",
    "/sql?q=FROM spans",
]
