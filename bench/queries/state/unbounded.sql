-- Every column of both streams is kept for ever.
SELECT o.*, s.id AS shipment, s.carrier, CAST(s.ts AS TIMESTAMP(3)) AS shipped
FROM orders o JOIN shipments s ON o.id = s.order_id
