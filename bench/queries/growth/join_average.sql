-- The average moves with every row.
SELECT id, price FROM offers WHERE price > (SELECT AVG(CAST(price AS DOUBLE)) FROM offers)
