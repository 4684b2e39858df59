-- The store's own views. `span_rows` and `trace_rows` are the two Delta tables, and `current_rows` is
-- `trace_rows` without the rows that a later reading of their trace has superseded.

-- view: spans
SELECT
    trace_id, span_id, parent_span_id, name,
    resource ->> '$."service.name"' AS service,
    start_time,
    make_timestamptz(end_ns // 1000) AS end_time,
    (end_ns - start_ns) / 1e6 AS duration_ms,
    status,
    nullif(status_message, '') AS status_message,
    attributes::JSON AS attributes,
    list_transform(events, lambda e: {
        name: e.name, time: make_timestamptz(e.time_ns // 1000), attributes: e.attributes::JSON
    }) AS events,
    scope,
    resource::JSON AS resource
FROM span_rows
WHERE NOT is_log

-- view: logs
SELECT
    trace_id, span_id, start_time AS time,
    events[1].name AS name, events[1].body::JSON AS body, events[1].attributes::JSON AS attributes
FROM span_rows
WHERE is_log

-- view: traces
SELECT
    trace_id, service, start_time,
    make_timestamptz(end_ns // 1000) AS end_time,
    (end_ns - start_ns) / 1e6 AS duration_ms,
    input ->> '$' AS input,
    output_text, path, response_model, input_tokens, output_tokens, cost_usd, error, tags, run_id,
    conversation_id, handoffs,
    list_transform(gaps, lambda gap: gap.reason) AS gaps,
    other_trace_ids
FROM current_rows
WHERE is_run

-- view: tool_calls
SELECT
    trace_id, position,
    -- From `path`, so that counting names reads no arguments or results.
    path[position] AS name,
    tool_calls[position].args::JSON AS args,
    tool_calls[position].result::JSON AS result,
    tool_calls[position].error AS error,
    tool_calls[position].read_only AS read_only,
    tool_calls[position].missed AS missed,
    tool_calls[position].call_id AS call_id,
    tool_calls[position].span_id AS span_id,
    service, start_time, run_id
FROM (SELECT *, unnest(generate_series(1, len(path))) AS position FROM current_rows)

-- view: model_calls
SELECT
    trace_id, position, call.span_id, call.provider, call.request_model, call.response_model,
    call.fingerprint, call.input_tokens, call.output_tokens, call.cost_usd, call.prompt_hash,
    call.system_prompt,
    try_cast(call.tool_definitions AS JSON) AS tool_definitions,
    call.output_text, call.error,
    make_timestamptz(call.start_ns // 1000) AS start_time,
    (call.end_ns - call.start_ns) / 1e6 AS duration_ms,
    service, run_id
FROM (SELECT *, unnest(model_calls) AS call, generate_subscripts(model_calls, 1) AS position FROM current_rows)

-- view: documents
SELECT trace_id, position, document.id, document.text, service, start_time, run_id
FROM (SELECT *, unnest(documents) AS document, generate_subscripts(documents, 1) AS position FROM current_rows)
