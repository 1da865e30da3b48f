CREATE STREAM a (id BIGINT, k BIGINT, ts TIMESTAMP(3), note STRING, price DECIMAL(10, 2), x DOUBLE, pt AS PROCTIME(),
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('path' = 'a.csv');
CREATE STREAM b (id BIGINT, k BIGINT, ts TIMESTAMP(3), note STRING, price DECIMAL(10, 2), x DOUBLE,
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('path' = 'b.csv');
CREATE STREAM c (id BIGINT, k BIGINT, ts TIMESTAMP(3), note STRING, price DECIMAL(10, 2), x DOUBLE,
  PRIMARY KEY (id) NOT ENFORCED, WATERMARK FOR ts AS ts) WITH ('path' = 'c');
CREATE TABLE keyed (k BIGINT, n BIGINT, ts TIMESTAMP(3), note STRING, price DECIMAL(10, 2), x DOUBLE,
  PRIMARY KEY (k) NOT ENFORCED, WATERMARK FOR ts AS ts) WITH ('path' = 'changes.json', 'format' = 'debezium-json');
CREATE TABLE keyless (k BIGINT, n BIGINT, ts TIMESTAMP(3), note STRING, price DECIMAL(10, 2), x DOUBLE,
  WATERMARK FOR ts AS ts) WITH ('path' = 'changes.json', 'format' = 'debezium-json');
CREATE TABLE shops (k BIGINT, name STRING, rate INT) WITH ('path' = 'shops.csv');
