-- Every order has the same key, and ten shipments each meet all of them.
SELECT o.id, o.sku, s.id AS shipment
FROM orders o JOIN shipments s ON SIGN(o.cents) = SIGN(s.id + 1) AND MOD(s.id, 1000000) = 99999
