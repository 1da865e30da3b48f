-- The objects and views that format 1 did not have.
CREATE DATABASE shop COMMENT 'the shop';
CREATE FUNCTION gross(net DECIMAL(10, 2)) RETURNS DECIMAL(10, 2) RETURN net * 1.19;
CREATE TABLE delivery (id BIGINT, k BIGINT, ts TIMESTAMP(3), note STRING, price DECIMAL(10, 2), x DOUBLE)
  WITH ('path' = 'b.csv');
CREATE TABLE shop.stock (id BIGINT PRIMARY KEY, k BIGINT, cost DECIMAL(10, 2), tags ARRAY<STRING>,
  sizes MAP<STRING, ROW<width DOUBLE, shelves ARRAY<BIGINT>>>, origin STRING DEFAULT 'home');
INSERT INTO shop.stock (id, k, cost, tags, sizes)
  SELECT id, k, price, ARRAY[note, NULL], MAP[note, ROW(x, ARRAY[id, k])] FROM delivery WHERE id < 60;
ALTER TABLE shop.stock ADD amount INT DEFAULT 7, RENAME cost TO price;
CREATE TABLE offers (id INT PRIMARY KEY, starts TIMESTAMP_LTZ(3), ends TIMESTAMP_LTZ(3));
CREATE TABLE rates (k BIGINT PRIMARY KEY, rate INT);
INSERT INTO rates SELECT k, rate FROM shops;

USE shop;
CREATE VIEW dear AS SELECT id, price FROM stock WHERE price > 30;
CREATE MATERIALIZED VIEW tagged AS SELECT tag, ARRAY_SORT(ARRAY_AGG(id)) AS ids FROM stock, UNNEST(tags) AS t (tag) GROUP BY tag;
USE default_database;
CREATE MATERIALIZED VIEW taxed AS SELECT tags, SUM(gross(price)) AS total FROM shop.stock GROUP BY tags;
CREATE MATERIALIZED VIEW running AS SELECT id, SUM(price) OVER (PARTITION BY MOD(k, 2) ORDER BY id) AS total FROM shop.stock;
CREATE MATERIALIZED VIEW above_average AS SELECT id FROM shop.stock WHERE price > (SELECT AVG(price) FROM shop.stock);
CREATE MATERIALIZED VIEW current_offers AS SELECT id FROM offers WHERE starts <= NOW() AND ends > NOW();
CREATE MATERIALIZED VIEW rated AS SELECT s.id, r.rate
  FROM (SELECT id, k, PROCTIME() AS pt FROM shop.stock) s LEFT JOIN rates FOR SYSTEM_TIME AS OF s.pt r ON s.k = r.k;

INSERT INTO offers VALUES (1, '2020-01-01 00:00:00', '2021-01-01 00:00:00'), (2, '2020-01-01 00:00:00', '2130-01-01 00:00:00'),
  (3, '2120-01-01 00:00:00', '2130-01-01 00:00:00'), (4, '2020-01-01 00:00:00', '2131-01-01 00:00:00');
UPDATE shop.stock SET tags = ARRAY['sale'] WHERE MOD(id, 10) = 0;
