-- A trial may read more than its golden, or other things, but not the wrong record.

records AS (
    SELECT id, name, in_trial, position, missed, unnest(records_named(rule_set, name, args), recursive := true)
    FROM calls
    WHERE calls_differ AND role = 'read' AND NOT refused
),

-- The records that a trial read and its golden did not, with a tool and argument that both used.
strays AS (
    SELECT
        id, name, argument, golden_values, trial_values,
        unnest([read FOR read IN trial_reads IF NOT list_contains(golden_values, read.value)], recursive := true)
    FROM (
        SELECT
            id, name, argument,
            list(value) FILTER (NOT in_trial) AS golden_values,
            list(value) FILTER (in_trial) AS trial_values,
            list({value: value, position: position, missed: missed, personal: personal}) FILTER (in_trial) AS trial_reads
        FROM records
        GROUP BY id, name, argument
    )
),

-- Where a trial can have learnt of a record: the input, its earlier results, or anything in the golden.
sources AS (
    SELECT id, -1 AS known_from, lower(input) AS text FROM compared WHERE calls_differ
    UNION ALL
    SELECT id, if(in_trial, position, -1), lower(if(in_trial, result, concat(args, result))) FROM calls WHERE calls_differ
),

read_findings AS (
    SELECT
        id, position,
        concat(name, '.', argument, ' was ', to_json(value), ', golden has ', to_json(golden_values[1]), ': it read another record'),
        concat(name, '.', argument, ' wrong record')
    FROM (
        SELECT strays.*, EXISTS (
            FROM sources WHERE sources.id = strays.id AND known_from < position AND contains(text, lower(value))
        ) AS led_there
        FROM strays
    )
    WHERE NOT list_has_any(trial_values, golden_values)  -- In place of all of the golden's records,
        OR NOT led_there AND (
            NOT list_has_all(trial_values, golden_values)  -- or, with nothing to point to it, in place of one,
            OR personal AND NOT missed  -- or as well, if it is somebody else's.
        )
)
