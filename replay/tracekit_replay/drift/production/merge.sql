-- Adds up the results of counts.sql, and keeps what can be compared.
WITH merged AS (
    SELECT
        service, period, measure, subject, value, sum(traces)::BIGINT AS traces,
        sum(sum(traces)) OVER (PARTITION BY service, measure, subject, value) AS in_all_periods
    FROM counts
    GROUP BY service, period, measure, subject, value
),

earlier_values AS (
    SELECT
        service, subject, value, sum(traces) AS traces,
        sum(traces) / sum(sum(traces)) OVER (PARTITION BY service, subject) AS share
    FROM merged
    WHERE measure = 'argument' AND period > 0 AND value IS NOT NULL
    GROUP BY service, subject, value
),

-- An argument is enumerated if a few common values made up most of its use.
enumerated AS (
    SELECT service, subject FROM earlier_values
    WHERE value <> '' AND traces >= 5 AND share >= 0.01
    GROUP BY ALL HAVING sum(share) >= 0.8
)

SELECT service, period, measure, subject, value, traces
FROM merged
WHERE CASE
    WHEN measure = 'argument' THEN (service, subject) IN (FROM enumerated) AND (value IS NULL OR value <> '' AND in_all_periods >= 5)
    WHEN measure IN ('path', 'response_model') THEN value IS NULL OR in_all_periods >= 5
    WHEN measure IN ('error', 'tool_error') THEN value IS DISTINCT FROM 'false'
    ELSE true
END
ORDER BY ALL
