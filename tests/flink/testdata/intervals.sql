CREATE STREAM orders (WATERMARK FOR ts AS ts - INTERVAL '100' SECOND) WITH ('path' = 'examples/data/orders.csv');
CREATE STREAM payments (WATERMARK FOR ts AS ts) WITH ('path' = 'examples/data/payments.csv');
CREATE STREAM shipments (WATERMARK FOR ts AS ts - INTERVAL '0.5' SECOND) WITH ('path' = 'examples/data/shipments.csv');

-- within, whose bound is strict
SELECT * FROM orders o JOIN shipments s WITHIN INTERVAL '510' SECOND ON o.id = s.order_id

-- within milliseconds
SELECT * FROM orders o JOIN shipments s WITHIN INTERVAL 510001 MILLISECONDS ON o.id = s.order_id

-- within years
SELECT * FROM orders o JOIN shipments s WITHIN INTERVAL '2000' DAY ON o.id = s.order_id

-- within after ON, outer
SELECT * FROM orders o FULL JOIN shipments s ON o.id = s.order_id AND s.carrier <> 'bike' WITHIN INTERVAL '10' MINUTE

-- within and USING
SELECT * FROM payments RIGHT JOIN shipments WITHIN INTERVAL '5' MINUTE USING (order_id)

-- within without a key
SELECT o.id, s.order_id FROM orders o JOIN shipments s WITHIN INTERVAL '5' MINUTE ON o.id <> s.order_id

-- within and a tighter bound
SELECT o.id FROM orders o JOIN shipments s WITHIN INTERVAL '1' HOUR ON o.id = s.order_id AND s.ts > o.ts + INTERVAL '4' MINUTE

-- within and other conditions on the times
SELECT o.id FROM orders o JOIN shipments s WITHIN INTERVAL '1' HOUR
ON o.id = s.order_id AND s.ts <> o.ts AND MINUTE(s.ts) > MINUTE(o.ts) AND s.ts > TIMESTAMP '2025-03-01 09:07:00'

-- within and a bound that is computed
SELECT o.id FROM orders o JOIN shipments s WITHIN INTERVAL '1' HOUR ON o.id = s.order_id AND s.ts < o.ts + INTERVAL '2' MINUTE * o.id

-- a chain
SELECT * FROM orders o JOIN payments p WITHIN INTERVAL '10' MINUTE ON o.id = p.order_id
LEFT JOIN shipments s WITHIN INTERVAL '5' MINUTE ON s.order_id = p.order_id

-- after a join with a table
SELECT o.id, t.room, s.carrier FROM orders o LEFT JOIN 'examples/data/shelves.csv' t ON t.id = o.id
LEFT JOIN shipments s WITHIN INTERVAL '7' MINUTE ON o.id = s.order_id

-- after joins with two tables, one of which it reads
SELECT o.id, t.room, u.room FROM 'examples/data/shelves.csv' t JOIN orders o ON t.id = o.id JOIN 'examples/data/shelves.csv' u ON u.id <= o.id
JOIN shipments s WITHIN INTERVAL '10' MINUTE ON o.id = s.order_id AND s.carrier < t.room

-- a stream with itself
SELECT a.id, b.id FROM orders a JOIN orders b WITHIN INTERVAL '3' MINUTE ON a.id + 1 = b.id

-- an absolute difference in WHERE
SELECT o.id FROM orders o, shipments s WHERE o.id = s.order_id AND ABS(TIMESTAMPDIFF(MINUTE, o.ts, s.ts)) <= 3

-- a difference of times
SELECT o.id FROM orders o JOIN shipments s ON o.id = s.order_id AND s.ts - o.ts BETWEEN INTERVAL '0' SECOND AND INTERVAL '5' MINUTE

-- equal times
SELECT a.id, b.id FROM orders a JOIN orders b ON a.ts = b.ts - INTERVAL '130' SECOND

-- an anti join
SELECT * FROM orders o
WHERE NOT EXISTS (SELECT 1 FROM payments p WHERE p.order_id = o.id AND ABS(TIMESTAMPDIFF(SECOND, o.ts, p.ts)) < 600)

-- a window above an anti join
SELECT window_end, COUNT(*) FROM TUMBLE(
  (SELECT * FROM orders o WHERE NOT EXISTS (SELECT 1 FROM payments p WHERE p.order_id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' MINUTE)),
  DESCRIPTOR(ts), INTERVAL '1' HOUR)
GROUP BY window_end
