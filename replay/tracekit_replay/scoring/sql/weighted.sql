weighted AS (SELECT *, 0.6 * (id NOT IN (SELECT id FROM strict_findings))::INT + 0.4 * similarity(coalesce(golden_answer, trial_answer), trial_answer) AS score FROM compared)
