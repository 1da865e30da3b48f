-- Each row is in 3,000 windows.
SELECT MOD(user_id, 10) AS digit, window_end, COUNT(*) AS n, SUM(cents) AS cents
FROM HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '0.01' SECOND, INTERVAL '30' SECOND)
GROUP BY MOD(user_id, 10), window_start, window_end
-- DuckDB:
WITH slices AS (
  SELECT MOD(user_id, 10) AS digit, EPOCH_MS(ts) // 10 AS slice, COUNT(*) AS n, SUM(cents) AS cents FROM orders GROUP BY ALL
), grid AS (
  SELECT digit, UNNEST(RANGE(MIN(slice), MAX(slice) + 3000)) AS slice FROM slices GROUP BY digit
)
SELECT digit, EPOCH_MS(10 * (slice + 1)) AS window_end, SUM(n) OVER recent AS n, SUM(cents) OVER recent AS cents
FROM grid LEFT JOIN slices USING (digit, slice)
WINDOW recent AS (PARTITION BY digit ORDER BY slice ROWS 2999 PRECEDING)
QUALIFY SUM(slices.n) OVER recent > 0
