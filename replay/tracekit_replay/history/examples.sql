-- Pass rate and model, run by run
SELECT started_at, run_id, verdict, pass_rate, baseline_rate, response_model
FROM runs
WHERE mode = 'empirical'
ORDER BY started_at DESC
LIMIT 30;

-- Cases furthest below their baseline in their last seven runs
SELECT suite, case_id, avg(pass_rate) AS recent, any_value(baseline_rate) AS baseline
FROM (
    FROM drift WHERE kind = 'full'
    QUALIFY row_number() OVER (PARTITION BY suite, case_id ORDER BY started_at DESC) <= 7
)
GROUP BY suite, case_id
ORDER BY recent - baseline
LIMIT 10;

-- The latest run's failures, by their first wrong step
SELECT first_wrong_step, count(*) AS failures, list(DISTINCT case_id) AS cases, min(trace_id) AS example
FROM trials
WHERE NOT passed AND run_id = (SELECT arg_max(run_id, started_at) FROM runs)
GROUP BY first_wrong_step
ORDER BY failures DESC;

-- Quality, cost and latency of each model
SELECT suite, response_model, count(DISTINCT run_id) AS run_count, avg(pass_rate) AS pass_rate,
    avg(mean_cost_usd) AS usd_a_trial, avg(mean_seconds) AS seconds_a_trial
FROM drift
GROUP BY suite, response_model
ORDER BY suite, pass_rate DESC;

-- Which evaluator fails most, and its commonest reason
SELECT evaluator, count(*) AS n, avg((passed IS TRUE)::INT) AS pass_rate,
    mode(reason) FILTER (passed IS NOT TRUE) AS commonest_reason
FROM scores
WHERE mode = 'empirical'
GROUP BY evaluator
ORDER BY pass_rate;

-- Production traffic, errors and cost, day by day
SELECT start_time::DATE AS day, service, count(*) AS n, count(error) AS errors, sum(cost_usd) AS cost_usd,
    quantile_cont(duration_ms, 0.95) AS p95_ms
FROM traces
WHERE run_id IS NULL
GROUP BY day, service
ORDER BY day DESC;

-- When each model first and last answered in production
SELECT service, request_model, response_model, min(start_time) AS first_seen, max(start_time) AS last_seen,
    count(*) AS calls
FROM model_calls
WHERE run_id IS NULL
GROUP BY service, request_model, response_model
ORDER BY first_seen DESC;

-- The share of each value of an argument, day by day
SELECT start_time::DATE AS day, args ->> 'queue' AS queue,
    count(*) / sum(count(*)) OVER (PARTITION BY day) AS share
FROM tool_calls
WHERE run_id IS NULL AND name = 'route_to_queue'
GROUP BY day, queue
ORDER BY day DESC, share DESC;

-- The tools that fail most in production
SELECT name, count(*) AS calls, count(error) / count(*) AS error_rate, mode(error) AS commonest_error
FROM tool_calls
WHERE run_id IS NULL
GROUP BY name
ORDER BY error_rate DESC;

-- The commonest production paths that no golden takes
SELECT path, count(*) AS n, min(trace_id) AS example
FROM traces ANTI JOIN goldens USING (path)
WHERE run_id IS NULL
GROUP BY path
ORDER BY n DESC
LIMIT 10;
