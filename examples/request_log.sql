-- Pairs the requests in a log with their responses. One with no answer in thirty seconds has no status.
-- To follow a growing log, add 'follow' = 'true'; to read a pipe, replace the path by 'connector' = 'stdin'.
CREATE STREAM log (kind STRING, trace STRING, path STRING, status INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('path' = 'examples/data/app.log', 'format' = 'json');

SELECT request.path, response.status, TIMESTAMPDIFF(SECOND, request.ts, response.ts) AS seconds
FROM (SELECT * FROM log WHERE kind = 'request') request
LEFT JOIN (SELECT * FROM log WHERE kind = 'response') response WITHIN INTERVAL '30' SECOND
  ON request.trace = response.trace;
