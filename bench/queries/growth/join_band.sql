-- Two streams, by a range and no equality.
SELECT o.price, w.id FROM offers o JOIN wishes w ON o.price BETWEEN w.lo AND w.hi
