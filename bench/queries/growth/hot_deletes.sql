-- Memory: small
-- Every user's total has the same key, and is retracted whenever it grows. One shipment, early on, meets them all.
SELECT t.user_id, t.total, s.id
FROM (SELECT user_id, SUM(cents) AS total FROM orders GROUP BY user_id) AS t
JOIN shipments s ON SIGN(t.total) = SIGN(s.id + 1) AND s.id = 0
