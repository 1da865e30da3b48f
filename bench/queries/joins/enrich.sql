-- A stream with a table.
SELECT o.id, o.cents, u.name, u.region
FROM orders o JOIN users u ON o.user_id = u.id
