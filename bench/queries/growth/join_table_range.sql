-- A stream and a table, by a range and no equality.
SELECT o.price, b.id FROM offers o JOIN brackets b ON o.price BETWEEN b.lo AND b.hi
