-- Either of two equalities.
SELECT o.price, w.id FROM offers o JOIN wishes w ON o.id = w.id OR o.price = w.hi
-- DuckDB:
SELECT o.price, w.id FROM offers o JOIN wishes w ON o.id = w.id
UNION ALL SELECT o.price, w.id FROM offers o JOIN wishes w ON o.id <> w.id AND o.price = w.hi
