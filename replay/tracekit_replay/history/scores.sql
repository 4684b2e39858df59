SELECT run.run_id, item.*, run.started_at, run.suite, run.mode, run.kind
FROM (
    SELECT
        run,
        unnest(from_json(scores, '[{
            "case_id": "VARCHAR", "trial": "INTEGER", "evaluator": "VARCHAR",
            "passed": "BOOLEAN", "score": "DOUBLE", "reason": "VARCHAR", "layer": "VARCHAR"
        }]')) AS item
    FROM readable
)
