-- Running totals, updated by every order.
SELECT u.region, COUNT(*) AS orders_placed, SUM(o.cents) AS cents
FROM orders o LEFT JOIN users u ON o.user_id = u.id
GROUP BY u.region
