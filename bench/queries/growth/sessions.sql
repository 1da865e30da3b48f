-- A quarter of a million sessions are open at a time, and most have one row.
SELECT user_id, window_start, COUNT(*) AS n, SUM(cents) AS cents
FROM SESSION(TABLE orders PARTITION BY user_id, DESCRIPTOR(ts), INTERVAL '30' SECOND)
GROUP BY user_id, window_start, window_end
-- DuckDB:
SELECT user_id, MIN(ts) AS window_start, COUNT(*) AS n, SUM(cents) AS cents FROM (
  SELECT *, SUM(starts) OVER (PARTITION BY user_id ORDER BY ts) AS session FROM (
    SELECT user_id, cents, ts,
      CASE WHEN ts <= LAG(ts) OVER (PARTITION BY user_id ORDER BY ts) + INTERVAL '30' SECOND THEN 0 ELSE 1 END AS starts
    FROM orders
  )
) GROUP BY user_id, session
