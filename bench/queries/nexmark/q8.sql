-- People who opened an auction in the ten seconds in which they joined.
SELECT p.id, p.name, p.window_start AS opens
FROM (
  SELECT id, name, window_start, window_end
  FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY id, name, window_start, window_end
) p JOIN (
  SELECT seller, window_start, window_end
  FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY seller, window_start, window_end
) a ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end
-- DuckDB:
SELECT p.id, p.name, p.opens
FROM (SELECT DISTINCT id, name, time_bucket(INTERVAL 10 SECOND, ts) AS opens FROM person) p
JOIN (SELECT DISTINCT seller, time_bucket(INTERVAL 10 SECOND, ts) AS opens FROM auction) a ON p.id = a.seller AND p.opens = a.opens
