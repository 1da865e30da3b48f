-- Each minute's impressions by campaign, and how many were clicked within thirty seconds.
CREATE STREAM impressions (id STRING, ad ROW<campaign STRING>, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('path' = 'examples/data/impressions.jsonl');

CREATE STREAM clicks (impression STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('path' = 'examples/data/clicks.jsonl');

CREATE VIEW attributed AS
SELECT i.ad.campaign, i.ts, c.impression AS clicked
FROM impressions i LEFT JOIN clicks c
  ON c.impression = i.id AND c.ts BETWEEN i.ts AND i.ts + INTERVAL '30' SECOND;

SELECT window_start, campaign, COUNT(*) AS shown, COUNT(clicked) AS clicked
FROM TABLE(TUMBLE(TABLE attributed, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end, campaign;
