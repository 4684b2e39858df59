-- In how many production traces each value was seen, by service and period. Period 0 is the latest window.
-- A trace counts once for a value, so the counts of separate sets of traces add up.
-- The row whose value is NULL counts the traces that have the subject at all.
-- $1 and $2: the times between which to count. $3: the end of period 0. $4: a period's length in
-- microseconds. $5: a service, or NULL for all.
WITH production AS MATERIALIZED (
    SELECT
        trace_id, coalesce(service, 'unknown') AS service, response_model, path, error, input_tokens, output_tokens,
        (epoch_us($3::TIMESTAMPTZ) - epoch_us(start_time)) // $4 AS period
    FROM traces
    WHERE run_id IS NULL AND start_time > $1::TIMESTAMPTZ AND start_time <= $2::TIMESTAMPTZ
        AND ($5::VARCHAR IS NULL OR coalesce(service, 'unknown') = $5)
),

calls AS MATERIALIZED (
    SELECT trace_id, production.service, period, name, args, tool_calls.error
    FROM tool_calls JOIN production USING (trace_id)
    WHERE start_time > $1::TIMESTAMPTZ AND start_time <= $2::TIMESTAMPTZ
),

-- Ids, dates, addresses and prose are no categories, and may be personal. They count as ''.
arguments AS (
    SELECT
        args,
        regexp_replace(fullkey[2:], '\[\d+\]', '[]', 'g') AS argument,
        CASE
            WHEN length(atom ->> '$') > 40 OR regexp_matches(atom ->> '$', '\d{4}|\d[-/:]\d|@') THEN ''
            WHEN regexp_matches(fullkey, '([._]ids?|Ids?|IDs?)"?(\[\d+\])?$') AND regexp_matches(atom ->> '$', '\d') THEN ''
            ELSE coalesce(atom ->> '$', 'null')
        END AS value
    FROM (SELECT DISTINCT args FROM calls), json_tree(args)
    WHERE type NOT IN ('OBJECT', 'ARRAY')
),

-- Several of these may hold for one trace.
sightings AS (
    SELECT trace_id, service, period, 'argument' AS measure, name || argument AS subject, value
    FROM calls JOIN arguments USING (args)
    UNION
    SELECT trace_id, service, period, 'tool_error', name, (error IS NOT NULL)::VARCHAR FROM calls
    UNION
    SELECT trace_id, production.service, period, 'response_model', '', model_calls.response_model
    FROM model_calls JOIN production USING (trace_id) WHERE model_calls.response_model IS NOT NULL
    UNION
    SELECT trace_id, service, period, 'response_model', '', response_model
    FROM production WHERE response_model IS NOT NULL
),

-- Tokens are rounded to two digits, which keeps their histogram small.
properties AS (
    SELECT service, period, unnest([
        {'measure': 'path', 'value': coalesce(nullif(array_to_string(path, ' > '), ''), 'no tools')},
        {'measure': 'error', 'value': (error IS NOT NULL)::VARCHAR},
        {'measure': 'steps', 'value': len(path)::VARCHAR},
        {'measure': 'input_tokens', 'value': round(input_tokens, 2 - length(input_tokens::VARCHAR)::INT)::VARCHAR},
        {'measure': 'output_tokens', 'value': round(output_tokens, 2 - length(output_tokens::VARCHAR)::INT)::VARCHAR}
    ], recursive := true)
    FROM production
)

SELECT service, period, measure, subject, value, count(*) AS traces FROM sightings GROUP BY ALL
UNION ALL
SELECT service, period, measure, subject, NULL, count(DISTINCT trace_id) FROM sightings GROUP BY ALL
UNION ALL
SELECT service, period, measure, '', value, count(*) FROM properties WHERE value IS NOT NULL
GROUP BY GROUPING SETS ((service, period, measure, value), (service, period, measure))
