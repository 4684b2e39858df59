"""One turn of one trial, as the engine sees it: what the agent asked, and the spans that it sent."""

import json
import secrets
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span as ProtoSpan
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from tracekit_collectors.conventions import read_runs
from tracekit_collectors.core import attributes
from tracekit_collectors.core.json_text import encodable, json_text
from tracekit_collectors.core.signals import Signal
from tracekit_collectors.core.spans import Span
from tracekit_collectors.core.trajectory import ModelCall, ToolCall, Trajectory
from tracekit_collectors.decoding import decode_logs, decode_spans
from tracekit_collectors.ingest.otlp import parse_request
from tracekit_collectors.masking import Masker
from tracekit_replay.core.protocol import ApprovalReply, ApprovalRequest, CallReply, CallRequest, RehearsalEnd
from tracekit_replay.core.trial import CassetteEntry
from tracekit_replay.goldens.prompt_stand_ins import system_prompts
from tracekit_replay.trial.cassette import Cassette
from tracekit_replay.trial.real_calls import RealCalls
from tracekit_replay.trial.situation import TrialSituation

ModelSpan = tuple[int, int | None, Mapping[str, str | int], str | None]
"""A model call's start and end in nanoseconds, its attributes and its error."""


class Session:
    def __init__(
        self,
        run_id: str,
        cassette: Cassette,
        situation: TrialSituation,
        masker: Masker,
        real_calls: RealCalls | None = None,
        workspace_tools: Collection[str] = (),
    ) -> None:
        self.key = secrets.token_urlsafe(16)
        self.trace_id = secrets.token_hex(16)
        self.cassette, self.situation, self.real_calls = cassette, situation, real_calls
        self._workspace_tools = workspace_tools
        self.intercepted = set(workspace_tools)
        """The tools that the agent says will ask before they run, and those that need not ask."""
        self.had_strays = False
        """A service asked about a call without knowing which request had caused it."""
        self.refusal: str | None = None
        """Why the whole run must stop."""
        self.start_ns = time.time_ns()
        self._received: dict[Signal, list[bytes]] = {"traces": [], "logs": []}
        self._spans: list[Span] = []
        self._decoded = 0
        self._run_id = run_id
        self._masker = masker
        self._root_id = secrets.token_bytes(8)

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self._root_id.hex()}-01"

    @property
    def payloads(self) -> dict[Signal, bytes]:
        """The masked OTLP of each signal. Protobuf messages merge when their bytes are joined."""
        return {signal: b"".join(parts) for signal, parts in self._received.items()}

    @property
    def has_spans(self) -> bool:
        return bool(self._spans or self._received["traces"])

    @property
    def spans(self) -> list[Span]:
        """The spans so far. They are decoded only when asked for, since each decoding costs a millisecond."""
        if parts := self._received["traces"][self._decoded :]:
            self._decoded += len(parts)
            self._spans += decode_spans(b"".join(parts))
        return self._spans

    @property
    def asked(self) -> list[ToolCall]:
        return [entry.call for entry in self.cassette.log]

    def answer(self, request: CallRequest) -> CallReply:
        self.had_strays |= request.get("is_stray", False)
        if request.get("is_agent"):
            self.intercepted.add(request["name"])
            return {"action": "run"}
        if request["name"] in self._workspace_tools:
            return {"action": "run"}
        args = self._as_stored(request["args"])
        reply = self.cassette.answer(ToolCall(request["name"], args, read_only=request.get("read_only")))
        if request.get("asks") and reply["action"] != "run":
            self._play_question_back(request["name"], args)
        if "result" in reply:
            reply["result"] = self.situation.stand_ins.reveal(reply["result"])
        return self.real_calls.begin(request, reply) if self.real_calls else reply

    def answer_approval(self, request: ApprovalRequest) -> ApprovalReply:
        return self.situation.approvals.answer({**request, "args": self._as_stored(request["args"])})

    def still_asks(self, end: RehearsalEnd) -> bool:
        wrote = bool(self.real_calls and self.real_calls.end_rehearsal(end["id"]))
        return self.situation.approvals.still_asks(
            {**end, "result": self._as_stored(end.get("result"))}, wrote
        )

    def _play_question_back(self, name: str, args: Any) -> None:
        answer = self.situation.approvals.answer({"name": name, "args": args})
        note = {"id": name, "name": name, "args": args, **answer, "asked_by_tool": True, "at_once": True}
        values = {attributes.APPROVALS: json_text([note])}
        self._add_span("approval", secrets.token_bytes(8), time.time_ns(), values, None)

    def _as_stored(self, args: Any) -> Any:
        """A golden's arguments were masked, and given their stand-ins, when they were stored."""
        self.learn_stand_ins()
        return self.situation.stand_ins.hide(self._masker.value(args))

    def learn_stand_ins(self) -> None:
        if self.situation.stand_ins.places:
            self.situation.stand_ins.learn(system_prompts(self.so_far()))

    def so_far(self) -> list[Trajectory]:
        """Reads the spans that have come, while the turn may still be under way."""
        return read_runs(self.spans, decode_logs(b"".join(self._received["logs"])))

    def note_simulated_user(self, reply: str) -> None:
        self._add_span("simulated user", secrets.token_bytes(8), time.time_ns(), {"reply": reply}, None)

    def encloses(self, spans: Iterable[Span]) -> bool:
        """Whether the agent's outermost span, which ends last, is among these."""
        return any(span.parent_span_id == self._root_id.hex() for span in spans)

    def silent_seconds(self) -> float:
        return (time.time_ns() - max([self.start_ns, *(span.end_ns for span in self.spans)])) / 1e9

    def receive(self, request: ExportTraceServiceRequest | ExportLogsServiceRequest) -> None:
        """Makes the spans part of this trial's trace, even those of a thread that lost its context."""
        trace_id = bytes.fromhex(self.trace_id)
        if isinstance(request, ExportLogsServiceRequest):
            for scope_logs in (scope for logs in request.resource_logs for scope in logs.scope_logs):
                for record in scope_logs.log_records:
                    record.trace_id = trace_id
            self._received["logs"].append(self._masker.payload(request.SerializeToString(), "logs"))
            return
        for resource_spans in request.resource_spans:
            resource_spans.resource.attributes.append(_attribute(attributes.RUN_ID, self._run_id))
            for span in (span for scope in resource_spans.scope_spans for span in scope.spans):
                span.trace_id = trace_id
                if not span.parent_span_id and span.span_id != self._root_id:
                    span.parent_span_id = self._root_id
        if request.resource_spans:
            self._received["traces"].append(self._masker.payload(request.SerializeToString(), "traces"))

    def finish(self, case_id: str, given: Any, output: Any, error: str | None) -> Trajectory:
        """Adds the root span, and reads the trial as any other trace is read."""
        values = {"gen_ai.operation.name": "invoke_agent", attributes.INPUT: json_text(given)}
        if error is None:
            values[attributes.OUTPUT] = json_text(output)
        misses = [_miss_event(call) for call in self.asked if call.missed]
        self._add_span(f"trial {case_id}", self._root_id, self.start_ns, values, error, misses)
        if self.situation.stand_ins.places:
            self._hide_real_values()
        trajectory = self._read()
        if unseen := self._asked_but_unseen(trajectory):
            for entry in unseen:
                self._add_tool_span(entry)
            trajectory = self._read()
        return trajectory

    def add_model_spans(self, calls: Iterable[ModelSpan]) -> list[ModelCall]:
        """Adds spans to a finished turn, and reads them as any model's spans are read."""
        for start_ns, end_ns, values, error in calls:
            self._add_span("chat", secrets.token_bytes(8), start_ns, values, error, end_ns=end_ns)
        if self.situation.stand_ins.places:
            self._hide_real_values()
        return self._read().model_calls

    def _read(self) -> Trajectory:
        [trajectory] = self.so_far()
        return trajectory

    def _hide_real_values(self) -> None:
        """What the program put in its prompt must reach neither the store nor a report."""
        self.learn_stand_ins()
        for signal, payload in self.payloads.items():
            request = parse_request(payload, signal)
            _change_texts(request, self.situation.stand_ins.hide)
            self._received[signal] = [request.SerializeToString()]
        self._spans, self._decoded = [], 0

    def _asked_but_unseen(self, trajectory: Trajectory) -> list[CassetteEntry]:
        log = self.cassette.log
        seen = Counter(call.name for call in trajectory.tool_calls)
        if not Counter(call.name for call in self.asked) - seen:
            return []
        if not any(call.span_id for call in trajectory.tool_calls):
            return log
        shown = Counter(_identity(call) for call in trajectory.tool_calls)
        unseen = []
        for entry in log:
            shown[_identity(entry.call)] -= 1
            if shown[_identity(entry.call)] < 0:
                unseen.append(entry)
        return unseen

    def _add_tool_span(self, entry: CassetteEntry) -> None:
        call = entry.call
        values = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.arguments": json_text(call.args),
        }
        if not entry.ran:
            values["gen_ai.tool.call.result"] = json_text(call.result)
        self._add_span(
            f"execute_tool {call.name}", secrets.token_bytes(8), time.time_ns(), values, call.error
        )

    def _add_span(
        self,
        name: str,
        span_id: bytes,
        start_ns: int,
        values: Mapping[str, str | int],
        error: str | None,
        events: Iterable[ProtoSpan.Event] = (),
        end_ns: int | None = None,
    ) -> None:
        request = ExportTraceServiceRequest()
        resource_spans = request.resource_spans.add()
        resource_spans.resource.attributes.append(_attribute("service.name", "tracekit-replay"))
        span = ProtoSpan(
            span_id=span_id,
            name=name,
            start_time_unix_nano=start_ns,
            end_time_unix_nano=end_ns or time.time_ns(),
            attributes=[_attribute(key, value) for key, value in values.items()],
            events=events,
            status=None if error is None else Status(code=Status.STATUS_CODE_ERROR, message=encodable(error)),
        )
        resource_spans.scope_spans.add().spans.append(span)
        self.receive(request)


def _change_texts(message: Message, change: Callable[[str], str]) -> None:
    for field, content in message.ListFields():
        if isinstance(content, str):
            setattr(message, field.name, change(content))
        elif field.message_type:
            for part in [content] if isinstance(content, Message) else content:
                _change_texts(part, change)


def _miss_event(call: ToolCall) -> ProtoSpan.Event:
    """An agent may word a miss as it likes, so the trace names each one as the cassette logged it."""
    values = {"name": call.name, "arguments": json_text(call.args), "error": call.error or ""}
    return ProtoSpan.Event(
        name=attributes.MISS,
        time_unix_nano=time.time_ns(),
        attributes=[_attribute(key, value) for key, value in values.items()],
    )


def _identity(call: ToolCall) -> tuple[str, str]:
    return call.name, json.dumps(call.args, sort_keys=True)


def _attribute(key: str, value: str | int) -> KeyValue:
    if isinstance(value, int):
        return KeyValue(key=key, value=AnyValue(int_value=value))
    return KeyValue(key=key, value=AnyValue(string_value=encodable(value)))
