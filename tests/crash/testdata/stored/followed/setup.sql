CREATE STREAM log (k BIGINT, name STRING, rate INT) WITH ('path' = 'shops.csv', 'follow' = 'true');
CREATE MATERIALIZED VIEW logged AS SELECT COUNT(*) AS n, SUM(k) AS total FROM log;
