-- A key of two texts.
SELECT a.host, a.trace, b.millis
FROM requests a JOIN responses b ON a.host = b.host AND a.trace = b.trace
  AND b.ts BETWEEN a.ts - INTERVAL '5' SECOND AND a.ts + INTERVAL '60' SECOND
