answer_findings AS (
    SELECT id, 'answer', 1e9, unnest(fault) FROM (SELECT id, answer_fault(golden_answer, trial_answer) AS fault FROM compared WHERE golden_answer <> trial_answer) WHERE fault IS NOT NULL
)
