-- A change feed of which half is updates.
SELECT a.id, a.cents, u.name, u.region
FROM accounts a JOIN users u ON a.user_id = u.id
