effects_findings AS (
    SELECT id, $mode, position, unnest(CASE
        WHEN golden_args IS NULL THEN [{reason: format('{} was called with {}, and the golden has no such call', name, trial_args), step: name || ' added'}]
        WHEN trial_args IS NULL THEN [{reason: format('{} was not called, golden has it with {}', name, golden_args), step: name || ' missing'}]
        ELSE coalesce(nullif(argument_differences(rule_set, name, golden_args, trial_args), []), [{reason: name || ' missed in playback', step: name || ' missed'}]) END, recursive := true)
    FROM (SELECT id, rule_set, name, min(position) AS position, any_value(args) FILTER (in_trial) AS trial_args, any_value(args) FILTER (NOT in_trial) AS golden_args
        FROM (SELECT *, row_number() OVER (PARTITION BY id, name, in_trial ORDER BY position) AS n FROM unmatched
          WHERE CASE $mode WHEN 'subset' THEN in_trial WHEN 'superset' THEN NOT in_trial ELSE true END) GROUP BY id, rule_set, name, n)
)
