SELECT run.run_id, run.started_at, item.*, run.* EXCLUDE (run_id, started_at, mode)
FROM (
    SELECT
        run,
        unnest(from_json(cases, '[{
            "case_id": "VARCHAR", "pass_rate": "DOUBLE", "baseline_rate": "DOUBLE", "response_model": "VARCHAR",
            "trial_count": "INTEGER", "passes": "INTEGER", "regressed": "BOOLEAN", "reason": "VARCHAR",
            "mean_score": "DOUBLE", "path_drift_rate": "DOUBLE", "mean_tokens": "DOUBLE",
            "mean_cost_usd": "DOUBLE", "mean_seconds": "DOUBLE", "fingerprint": "VARCHAR"
        }]')) AS item
    FROM readable
)
-- A contract run plays the model's turns back, so it says nothing about the model.
WHERE run.mode = 'empirical'
