SELECT run.run_id, item.*, run.started_at, run.suite, run.mode, run.kind
FROM (
    SELECT
        run,
        unnest(from_json(trials, '[{
            "case_id": "VARCHAR", "trial": "INTEGER", "trace_id": "VARCHAR", "passed": "BOOLEAN", "score": "DOUBLE",
            "problem": "VARCHAR", "first_wrong_step": "VARCHAR", "failure_class": "VARCHAR",
            "path": ["VARCHAR"], "path_drift": "BOOLEAN", "missed_reads": ["VARCHAR"], "missed_writes": ["VARCHAR"],
            "response_model": "VARCHAR", "input_tokens": "BIGINT", "output_tokens": "BIGINT",
            "cost_usd": "DOUBLE", "judge_cost_usd": "DOUBLE", "seconds": "DOUBLE"
        }]')) AS item
    FROM readable
)
