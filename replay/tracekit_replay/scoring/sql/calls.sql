-- Sets each trial beside its golden, and numbers their calls so that matching calls have the same `kind`.

recorded_calls AS MATERIALIZED (
    SELECT
        trace_id, position, name, coalesce(args::VARCHAR, '{}') AS args, result::VARCHAR AS result, read_only,
        coalesce(missed, false) AS missed,
        -- Refused by the tool itself, with an exception or with a result that says so.
        missed IS NOT true AND (error IS NOT NULL OR coalesce(regexp_matches(result::VARCHAR, '^"(?i)error|^\{"error"'), false)) AS refused
    FROM tool_calls
),

summaries AS MATERIALIZED (
    SELECT trace_id, input, output_text, error, path_hash, calls_hash
    FROM traces LEFT JOIN (
        SELECT
            trace_id,
            bit_xor(hash(hash(position, name))) AS path_hash,
            bit_xor(hash(hash(position, name, args, result, refused, missed))) AS calls_hash
        FROM recorded_calls GROUP BY trace_id
    ) USING (trace_id)
),

compared AS MATERIALIZED (
    SELECT
        row_number() OVER () AS id, pair, variant, rule_set, golden_id, trial_id, golden.input,
        golden.output_text AS golden_answer, coalesce(trial.output_text, '') AS trial_answer,
        CASE WHEN golden.error IS NULL THEN trial.error END AS crash,
        golden.path_hash IS DISTINCT FROM trial.path_hash AS path_drift,
        golden.calls_hash IS DISTINCT FROM trial.calls_hash AS calls_differ
    FROM pairs
    JOIN summaries AS golden ON golden.trace_id = golden_id
    JOIN summaries AS trial ON trial.trace_id = trial_id
),

tools AS (
    SELECT
        id, rule_set, name, tool_role(rule_set, name, bool_and(read_only)) AS role,
        list_sort(list({in_trial: in_trial, position: position, args: args, result: result, refused: refused, missed: missed})) AS calls
    FROM (SELECT id, rule_set, unnest([golden_id, trial_id]) AS trace_id, unnest([false, true]) AS in_trial FROM compared WHERE calls_differ)
    JOIN recorded_calls USING (trace_id)
    GROUP BY id, rule_set, name
),

calls AS MATERIALIZED (
    SELECT id, rule_set, name, role, unnest(calls, recursive := true),
        unnest(argument_kinds(rule_set, name,
          '[' || array_to_string([c.args FOR c IN calls IF NOT c.in_trial], ',') || ']',
          '[' || array_to_string([c.args FOR c IN calls IF c.in_trial], ',') || ']')) AS kind
    FROM tools WHERE role <> 'ignored'
),

crash_findings AS (
    SELECT id, $evaluators[1] AS evaluator, 1e9 AS position, 'the run ended with an error: ' || crash AS reason, 'the run ended with an error' AS step
    FROM compared WHERE crash IS NOT NULL
)
