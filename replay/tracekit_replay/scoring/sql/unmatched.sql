unmatched AS MATERIALIZED (
    SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY id, name, kind, missed AND role = 'write', in_trial ORDER BY position) AS occurrence
    FROM calls WHERE $mode <> 'effects' OR (role = 'write' AND NOT refused))
    QUALIFY count(*) OVER (PARTITION BY id, name, kind, missed AND role = 'write', occurrence) = 1
)
