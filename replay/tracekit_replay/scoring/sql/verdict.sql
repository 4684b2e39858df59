-- A trial passes if nothing was found against it, for any one of the golden's variants.

judged AS (
    SELECT
        pair, variant, path_drift, found, found IS NULL AS passed,
        coalesce(score, 1 - coalesce(objectors, 0) / len($evaluators)) AS score
    FROM $scored LEFT JOIN (
        SELECT id, count(DISTINCT evaluator) AS objectors,
            list_sort(list({position: position, reason: reason, step: step, evaluator: evaluator})) AS found
        FROM findings GROUP BY id
    ) USING (id)
)
SELECT
    passed, score, coalesce([finding.reason FOR finding IN found], []) AS reasons,
    found[1].step AS first_wrong_step, path_drift, variant,
    array_to_string($evaluators, ' ') AS evaluators, [finding.evaluator FOR finding IN found] AS objectors
FROM (SELECT DISTINCT ON (pair) * FROM judged ORDER BY pair, passed DESC, score DESC, path_drift, len(found), variant)
ORDER BY pair
