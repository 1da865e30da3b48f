-- Orders with no payment in the ten minutes after them. Each is reported once, when its time is up.
CREATE STREAM orders (WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) WITH ('path' = 'examples/data/orders.csv');
CREATE STREAM payments (WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) WITH ('path' = 'examples/data/payments.csv');

SELECT o.id, o.item, o.cents
FROM orders o
WHERE NOT EXISTS (
  SELECT 1 FROM payments p WHERE p.order_id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' MINUTE
);
