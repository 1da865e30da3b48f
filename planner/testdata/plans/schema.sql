-- The tables of the golden plans. Their sizes are in plans_test.go.
CREATE TABLE sales (id BIGINT PRIMARY KEY, customer BIGINT, product INT, cents INT, sold TIMESTAMP(3));
CREATE TABLE customers (id BIGINT PRIMARY KEY, email STRING UNIQUE, region INT);
CREATE TABLE regions (id INT, name STRING);
CREATE TABLE products (id INT, code STRING);
CREATE TABLE promos (id INT, starts TIMESTAMP(3), ends TIMESTAMP(3));
CREATE TABLE picks (id BIGINT, email STRING);
CREATE TABLE visits (id BIGINT, page STRING);
CREATE TABLE clicks (id BIGINT, visit BIGINT);

CREATE STREAM orders (id BIGINT, item STRING, cents INT, ts TIMESTAMP(3), expires TIMESTAMP(3), seen AS PROCTIME(),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND);
CREATE STREAM shipments (id BIGINT, order_id BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
CREATE STREAM notes (order_id BIGINT, ts TIMESTAMP(3));
CREATE TABLE prices (item STRING, cents INT, ts TIMESTAMP(3), PRIMARY KEY (item) NOT ENFORCED, WATERMARK FOR ts AS ts);
CREATE TABLE stock (item STRING, units INT, PRIMARY KEY (item) NOT ENFORCED)
  WITH ('connector' = 'filesystem', 'path' = 'stock.json', 'format' = 'debezium-json');
CREATE STREAM live (id BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
  WITH ('path' = 'live.csv', 'follow' = 'true');
CREATE TABLE report (item STRING, total BIGINT) WITH ('path' = 'report.csv');
CREATE STREAM bids (bidder BIGINT, lot BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
CREATE STREAM lots (id BIGINT PRIMARY KEY, seller BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
CREATE STREAM people (id BIGINT PRIMARY KEY, region INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
