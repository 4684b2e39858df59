reads AS (FROM calls WHERE role = 'read')
