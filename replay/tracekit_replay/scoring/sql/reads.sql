-- A trial may read more than its golden, or other things, but not the wrong record.

records AS (
    SELECT
        id, name, in_trial, position, missed, result IN ('[]', '{}') IS true AS found_nothing,
        unnest(records_named(rule_set, name, args), recursive := true)
    FROM calls
    WHERE calls_differ AND args_vary AND role = 'read' AND NOT refused
),

-- By tool and argument: which records each side named there.
by_argument AS (
    SELECT
        id, name, argument,
        list(value ORDER BY position) FILTER (NOT in_trial) AS golden_values,
        list(value) FILTER (in_trial) AS trial_values,
        list(struct_pack(value, position, missed, kind, found_nothing)) FILTER (in_trial) AS trial_reads,
        bool_and(found_nothing) FILTER (NOT in_trial) AS golden_found_nothing,
        list_has_any(trial_values, golden_values) AS read_some,
        list_has_all(trial_values, golden_values) AS read_all
    FROM records
    GROUP BY id, name, argument
),

-- The records that only the trial read.
strays AS (
    SELECT
        id, name, argument, golden_values[1] AS golden_value, golden_found_nothing, read_some, read_all,
        unnest([read FOR read IN trial_reads IF NOT list_contains(golden_values, read.value)], recursive := true)
    FROM by_argument
),

-- Where a trial can have learnt of a record: the input, its own earlier results, or anywhere in the golden.
sources AS (
    SELECT id, -1 AS known_from, lower(input) AS text FROM compared WHERE calls_differ
    UNION ALL
    SELECT id, if(in_trial, position, -1), lower(if(in_trial, result, concat(args, result)))
    FROM calls
    WHERE calls_differ
),

read_findings AS (
    SELECT
        id, position,
        concat(
            name, '.', argument, ' was ', to_json(value), ', golden has ', to_json(golden_value),
            ': it read another record'
        ),
        concat(name, '.', argument, ' wrong record')
    FROM (
        SELECT *, EXISTS (
            FROM sources
            WHERE sources.id = strays.id AND known_from < position AND contains(text, sought)
        ) AS led_there
        FROM (SELECT *, lower(value) AS sought FROM strays) AS strays
    )
    JOIN (SELECT id, input, golden_answer FROM compared WHERE calls_differ) USING (id)
    WHERE CASE
        -- The golden's own search was a miss, so another try is no fault.
        WHEN golden_found_nothing AND (found_nothing OR led_there) THEN false
        -- London for the Paris that the input names. "Paris, France" is still Paris.
        WHEN kind = 'name' THEN NOT (read_some OR led_there OR contains(value, golden_value))
            AND contains(input, golden_value)
        -- In place of the person, or of the record that the case is about.
        WHEN NOT read_some AND (kind = 'person' OR contains(concat(input, golden_answer), golden_value)) THEN true
        WHEN led_there THEN false
        -- Out of nowhere: in place of one of the golden's, or beside them and somebody else's.
        ELSE NOT read_all OR (kind = 'person' AND NOT missed AND NOT found_nothing)
    END
)
