-- In how many production traces each value was seen, by service and period. Period 0 is the latest window.
-- Each period is counted apart from the others. The row whose value is NULL counts the traces that have the
-- subject at all.
-- $1 and $2: the times between which to count. $3: the end of period 0. $4: a period's length in
-- microseconds. $5: a service, or NULL for all. $6: the bursts to leave out, as bursts.py names them.
WITH production AS MATERIALIZED (
    SELECT
        hash(trace_id) AS trace, coalesce(service, 'unknown') AS service,
        (epoch_us($3::TIMESTAMPTZ) - epoch_us(start_time)) // $4 AS period,
        path, hash(path) AS path_key, response_model, response_models, error IS NOT NULL AS failed,
        input_tokens, output_tokens, if(input IS NOT NULL, hash(input), NULL) AS input_key
    FROM traces
    WHERE run_id IS NULL AND start_time > $1::TIMESTAMPTZ AND start_time <= $2::TIMESTAMPTZ
        AND ($5::VARCHAR IS NULL OR coalesce(service, 'unknown') = $5)
),

-- Models and errors are counted in all traces, which fall into few groups.
trace_groups AS MATERIALIZED (
    SELECT
        service, period, path_key, failed, any_value(path) AS path, count(*) AS traces,
        list_distinct(list_append(any_value(response_models), any_value(response_model))) AS models
    FROM production GROUP BY service, period, path_key, failed, hash(response_models), response_model
),

-- The rest is counted in a sample: the traces whose `lot` is below a rate. It holds 4,000 traces of the latest
-- window and 2,000 of each earlier one. A tool's arguments are counted in at least 500 of its own traces.
rates AS MATERIALIZED (
    SELECT service, period, least(if(period = 0, 4000, 2000) / sum(traces), 1) AS rate
    FROM trace_groups GROUP BY service, period
),

tools AS MATERIALIZED (
    SELECT
        service, period, name, sum(traces)::BIGINT AS traces, list(DISTINCT path_key) AS path_keys,
        least(greatest(any_value(rate), 500 / sum(traces)), 1) AS rate
    FROM (SELECT *, unnest(list_distinct(path)) AS name FROM trace_groups) JOIN rates USING (service, period)
    GROUP BY ALL
),

path_rates AS (
    SELECT service, period, path_key, max(rate) AS rate
    FROM (SELECT service, period, unnest(path_keys) AS path_key, rate FROM tools) GROUP BY ALL
),

drawn AS MATERIALIZED (
    SELECT
        trace, service, period, path, input_tokens, output_tokens, input_key,
        (trace % 1000000000) / 1e9 AS lot, rates.rate
    FROM production JOIN rates USING (service, period) LEFT JOIN path_rates USING (service, period, path_key)
    WHERE lot < coalesce(path_rates.rate, rates.rate)
),

calls AS MATERIALIZED (
    SELECT
        hash(trace_id) AS trace, name, args, error IS NOT NULL AS failed,
        hash(trace_id) IN (SELECT trace FROM drawn) AS is_drawn
    FROM tool_calls
    WHERE start_time > $1::TIMESTAMPTZ AND start_time <= $2::TIMESTAMPTZ AND (is_drawn OR failed)
),

-- The fields of a structured answer are counted like the arguments of a tool that is named "answer".
answers AS (
    SELECT hash(trace_id) AS trace, 'answer' AS name, try_cast(
        regexp_replace(output_text, '^\s*```\w*|```\s*$', '', 'g') AS JSON
    ) AS args
    FROM traces
    WHERE start_time > $1::TIMESTAMPTZ AND start_time <= $2::TIMESTAMPTZ AND trace IN (SELECT trace FROM drawn)
        AND regexp_matches(output_text, '^\s*(```\w*\s*)?(\[\s*)?\{')
),

-- Most arguments are one flat object, which is read ten times as fast without json_tree.
values_given AS MATERIALIZED (
    SELECT *, starts_with(args, '{') AND NOT list_has_any(json_type(args, '$.*'), ['OBJECT', 'ARRAY']) AS is_flat
    FROM (SELECT trace, name, args FROM calls WHERE is_drawn UNION ALL FROM answers)
),

leaves AS (
    SELECT
        name, fullkey, coalesce(atom, 'null') AS text, list(trace) AS traces,
        regexp_matches(fullkey, '([._]ids?|Ids?|IDs?)"?(\[\d+\])?$') AS is_id
    FROM (
        SELECT trace, name, '$.' || unnest(json_keys(args)) AS fullkey, unnest(args ->> '$.*') AS atom
        FROM values_given WHERE is_flat
        UNION ALL
        SELECT trace, name, fullkey, atom ->> '$' FROM (FROM values_given WHERE NOT is_flat), json_tree(args)
        WHERE type NOT IN ('OBJECT', 'ARRAY')
    )
    GROUP BY name, fullkey, text
),

-- Ids, dates, addresses and prose are no categories, and may be personal, so their `value` is ''.
-- `source` is the hash of what may name a sender: an id, an e-mail address, a code such as AC-17, a long number.
arguments AS MATERIALIZED (
    SELECT trace, service, period, subject, value, source, lot, coalesce(tools.rate, drawn.rate) AS rate
    FROM (
        SELECT
            unnest(traces) AS trace, name,
            name || regexp_replace(replace(fullkey[2:], '"', ''), '\[\d+\]', '[]', 'g') AS subject,
            CASE
                WHEN length(text) > 40 OR regexp_matches(text, '\d{4}|\d[-/:]\d|@') THEN ''
                WHEN is_id AND regexp_matches(text, '\d') THEN ''
                ELSE text
            END AS value,
            if(name <> 'answer' AND (is_id OR regexp_full_match(text, '\S+@\S+|\pL\S*\d\S*|\+?\d{6,}')), hash(text), NULL)
                AS source
        FROM leaves
    ) JOIN drawn USING (trace) LEFT JOIN tools USING (service, period, name)
),

-- The traces of a burst share such a name, or their whole input.
sources AS NOT MATERIALIZED (
    SELECT trace, service, period, subject, source, lot, rate FROM arguments WHERE source IS NOT NULL
    UNION ALL
    SELECT trace, service, period, '', input_key, lot, rate FROM drawn WHERE input_key IS NOT NULL
),

in_bursts AS MATERIALIZED (
    SELECT trace FROM sources
    WHERE len($6::VARCHAR[]) > 0 AND list_contains($6::VARCHAR[], concat_ws(' ', service, period, subject, source))
),

-- Tokens are rounded to two digits, which keeps their histogram small.
properties AS (
    SELECT service, period, unnest([
        {'measure': 'path', 'value': coalesce(nullif(array_to_string(path, ' > '), ''), 'no tools')},
        {'measure': 'steps', 'value': len(path)::VARCHAR},
        {'measure': 'input_tokens', 'value': round(input_tokens, 2 - length(input_tokens::VARCHAR)::INT)::VARCHAR},
        {'measure': 'output_tokens', 'value': round(output_tokens, 2 - length(output_tokens::VARCHAR)::INT)::VARCHAR}
    ], recursive := true)
    FROM drawn ANTI JOIN in_bursts USING (trace) WHERE lot < rate
)

SELECT service, period, 'error' AS measure, '' AS subject, failed::VARCHAR AS value, sum(traces)::BIGINT AS traces
FROM trace_groups GROUP BY service, period, ROLLUP (failed) HAVING failed IS NOT false
UNION ALL
SELECT service, period, 'response_model', '', model, sum(traces)::BIGINT
FROM (SELECT *, unnest(list_append(models, NULL)) AS model FROM trace_groups WHERE len(models) > 0) GROUP BY ALL
UNION ALL
SELECT service, period, 'tool_error', name, NULL, traces FROM tools
UNION ALL
SELECT service, period, 'tool_error', name, 'true', count(DISTINCT trace)
FROM production JOIN calls USING (trace) WHERE calls.failed GROUP BY ALL
UNION ALL
SELECT service, period, measure, '', value, count(*) FROM properties WHERE value IS NOT NULL
GROUP BY service, period, measure, ROLLUP (value)
UNION ALL
-- A rating says how good a run was, from 0 to 1. Of any other score it is not known which way is better.
SELECT service, period, measure, name, amount::VARCHAR, count(*)
FROM production JOIN (
    SELECT
        hash(trace_id) AS trace, name, if(rating IS NULL, 'score', 'rating') AS measure,
        round(avg(coalesce(rating, value)), 2) AS amount
    FROM feedback WHERE name IS NOT NULL AND isfinite(coalesce(rating, value)) GROUP BY ALL
) USING (trace)
GROUP BY service, period, measure, name, ROLLUP (amount)
UNION ALL
SELECT service, period, 'argument', subject, value, count(DISTINCT trace) AS seen
FROM arguments ANTI JOIN in_bursts USING (trace) WHERE lot < rate
GROUP BY service, period, subject, ROLLUP (value)
QUALIFY row_number() OVER (PARTITION BY service, period, subject ORDER BY seen DESC, value NULLS FIRST) <= 200
UNION ALL
-- Scaled up from the sample, since a burst is told by its size.
SELECT service, period, 'source', subject, source::VARCHAR, (count(DISTINCT trace) / rate)::BIGINT
FROM sources WHERE lot < rate
GROUP BY service, period, subject, rate, ROLLUP (source) HAVING source IS NULL OR count(DISTINCT trace) >= 5
