-- The interval covers nine tenths of the input.
SELECT o.*, s.id AS shipment, s.carrier, CAST(s.ts AS TIMESTAMP(3)) AS shipped
FROM orders o JOIN shipments s ON o.id = s.order_id
  AND s.ts BETWEEN o.ts - INTERVAL '15' MINUTE AND o.ts + INTERVAL '15' MINUTE
