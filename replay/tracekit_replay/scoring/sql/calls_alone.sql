-- Outside `effects` and `weighted`, the answer is not looked at.

judged AS (
    SELECT pair, variant, path_drift, found AS faults, $mode AS evaluators, (found IS NULL)::INT AS score
    FROM compared
    LEFT JOIN objections USING (id)
)
