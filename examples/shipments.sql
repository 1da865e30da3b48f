-- Which orders were shipped within ten minutes, and how?
CREATE STREAM orders (id BIGINT, item STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('path' = 'examples/data/orders.csv');

CREATE STREAM shipments (order_id BIGINT, carrier STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('path' = 'examples/data/shipments.csv');

SELECT o.id, o.item, s.carrier
FROM orders o JOIN shipments s WITHIN INTERVAL '10' MINUTE ON o.id = s.order_id;
