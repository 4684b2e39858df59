WITH production AS (
    SELECT trace_id, start_time, input, path, error FROM traces
    WHERE run_id IS NULL AND start_time >= $earliest AND start_time < $until AND $in_services
),
-- What the agent had seen when it took the step: the request, and the results of the tools before it.
known AS (
    SELECT production.*, lower(concat_ws(' ', input, results)) AS seen
    FROM production LEFT JOIN (
        SELECT trace_id, string_agg(result::VARCHAR, ' ' ORDER BY position) AS results FROM tool_calls
        WHERE start_time >= $earliest AND start_time < $until AND list_contains($earlier_tools, name)
        GROUP BY trace_id
    ) USING (trace_id)
),
marked AS (
    SELECT
        trace_id, start_time, any_value(left(seen, 4000)) AS seen,
        coalesce(bool_or($shows_step), false) AS shows_step,
        coalesce(bool_or($is_as_golden), false) AS is_as_golden
    FROM known $values
    WHERE ($shows_step) OR ($is_as_golden)
    GROUP BY trace_id, start_time
),
-- Before the change, some requests were handled as the failed cases' goldens say, and for some the step was right.
-- Those are the examples, with the goldens' own requests.
requests AS MATERIALIZED (
    SELECT *, row_number() OVER () AS request FROM (
        SELECT *, start_time < $last_good AS is_example FROM marked
        UNION ALL
        SELECT NULL, NULL, lower(unnest($golden_inputs)), false, true, true
    )
),
words AS MATERIALIZED (
    SELECT DISTINCT request, unnest(regexp_extract_all(seen, $words)) AS word FROM requests
),
totals AS (
    SELECT count(*) FILTER (is_as_golden) AS alike, count(*) FILTER (NOT is_as_golden) AS unlike
    FROM requests WHERE is_example
),
counts AS (
    SELECT word, count(*) FILTER (is_as_golden) AS in_alike, count(*) FILTER (NOT is_as_golden) AS in_unlike
    FROM words JOIN requests USING (request) WHERE is_example GROUP BY word
),
-- Naive Bayes: a word weighs by how much more often the first kind of request has it. A rare one weighs little.
weights AS (
    SELECT word, ln(in_alike / alike_share + 4) - ln(in_unlike / (1 - alike_share) + 4) AS weight
    FROM counts, (SELECT (sum(in_alike) + 1) / (sum(in_alike + in_unlike) + 2) AS alike_share FROM counts)
),
scores AS (SELECT request, sum(weight) AS weight FROM words JOIN weights USING (word) GROUP BY request)
SELECT trace_id, start_time, shows_step FROM requests LEFT JOIN scores USING (request), totals
WHERE trace_id IS NOT NULL AND coalesce(weight, 0) + ln($failure_rate * (alike + 1) / (unlike + 0.1)) > 0
