SELECT
    trace_id,
    regexp_matches(coalesce(output_text, ''), '\S') AS passed,
    CASE WHEN NOT passed THEN 'the agent gave no answer' END AS reason
FROM traces
