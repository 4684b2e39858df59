"""From the inbox's requests to the rows of a batch."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from tracekit_collectors.core.attributes import TAG_REMOVED, TAGS, WITHHELD
from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.feedback import EVALUATION, RESPONSE_ID, trace_id_for_response
from tracekit_collectors.core.signals import REQUEST_TYPES, Signal, read_request
from tracekit_collectors.decoding.records import ROW, read_logs
from tracekit_collectors.decoding.rows import is_id, request_rows
from tracekit_collectors.ingest.inbox_file import Requests
from tracekit_collectors.store.span_table import where

log = logging.getLogger(__name__)

BATCH_BYTES = 24 * 2**20
"""A commit has a fixed cost, and a batch of this decoded size gives files that need no early merging."""
_BATCH_ROWS = 30_000
"""However small a span is, it may be a trace of its own, whose reading takes memory too."""


def arrived_rows(pieces: Iterable[Requests]) -> pa.Table:
    """Takes only as many pieces as make a batch."""
    parts, size = [ROW.empty_table()], 0
    for requests in pieces:
        for signal in REQUEST_TYPES:
            if payloads := [payload for its_signal, payload in requests if its_signal == signal]:
                parts.append(_tight(_findable(_with_traces(_whole(_decoded(payloads, signal))))))
                size += parts[-1].get_total_buffer_size()
        if size >= BATCH_BYTES or sum(map(len, parts)) >= _BATCH_ROWS:
            break
    return pa.concat_tables(parts)


def tag_request(trace_id: str, tags: Sequence[str], remove: bool = False) -> bytes:
    """Makes the log records that tag a stored trace, or take tags off it."""
    request = ExportLogsServiceRequest()
    records = request.resource_logs.add().scope_logs.add().log_records
    for tag in tags:
        record = records.add(trace_id=bytes.fromhex(trace_id), time_unix_nano=time.time_ns())
        if remove:
            record.attributes.add(key=TAG_REMOVED).value.bool_value = True
        record.attributes.add(key="event.name").value.string_value = TAGS
        record.body.string_value = tag.encode(errors="replace").decode()
    return request.SerializeToString()


def _decoded(payloads: list[bytes], signal: Signal) -> pa.Table:
    """Each was parsed on its way into the inbox. Should one fail all the same, it must not stop the rest."""
    try:
        return request_rows(payloads, signal)
    except (ValueError, DecodeError):
        return request_rows(list(_encoded_anew(payloads, signal)), signal)


def _encoded_anew(payloads: list[bytes], signal: Signal) -> Iterator[bytes]:
    for payload in payloads:
        try:
            request = read_request(payload, signal)
        except TracekitError as error:
            log.warning("A request in the inbox was skipped. %s", error)
        else:
            request.DiscardUnknownFields()
            yield request.SerializeToString()


def _whole(rows: pa.Table) -> pa.Table:
    """A copy with its content withheld has the ids of the whole span, and must not take its place."""
    lists = rows["attributes"]
    is_mark = pc.equal(pc.struct_field(pc.list_flatten(lists), "key"), pa.scalar(WITHHELD))
    is_whole = np.ones(len(rows), bool)
    is_whole[pc.list_parent_indices(lists).filter(is_mark).to_numpy()] = False
    return where(rows, pa.array(is_whole))


def _tight(rows: pa.Table) -> pa.Table:
    """Copies the rows without the decoder's spare room, which is up to as much again."""
    copies = [pa.concat_batches([part]) for part in rows.to_batches()]  # type: ignore[attr-defined]
    return pa.Table.from_batches(copies, ROW)


def _with_traces(rows: pa.Table) -> pa.Table:
    """An evaluation may name only a model's response. It gets a trace of its own, named after that."""
    is_loose = pc.and_(pc.equal(rows["name"], pa.scalar(EVALUATION)), pc.invert(is_id(rows["trace_id"])))
    if not pc.any(pc.and_(is_loose, rows["is_log"])).as_py():
        return rows
    responses = (record.event.attributes.get(RESPONSE_ID) for record in read_logs(rows.filter(is_loose)))
    named = pa.array([trace_id_for_response(str(each)) if each else "" for each in responses], pa.string())
    trace_ids = pc.replace_with_mask(rows["trace_id"].combine_chunks(), is_loose.combine_chunks(), named)
    return rows.set_column(ROW.get_field_index("trace_id"), "trace_id", trace_ids)


def _findable(rows: pa.Table) -> pa.Table:
    """A record without a trace id belongs to no trace, and nothing could ever find or delete it."""
    kept = where(rows, pc.and_(is_id(rows["trace_id"]), pc.or_(rows["is_log"], is_id(rows["span_id"]))))
    if len(kept) < len(rows) and not rows["is_log"][0].as_py():
        log.warning("%d spans without a trace id or a span id were skipped.", len(rows) - len(kept))
    return kept
