-- All that was found against a trial's calls, in the order in which it happened.

objections AS (
    SELECT id, list({reason: reason, step: step} ORDER BY position NULLS LAST, reason) AS found
    FROM ($findings)
    GROUP BY id
)
