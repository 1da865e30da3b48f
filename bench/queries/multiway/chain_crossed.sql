-- The same chain, with a cross product as written.
SELECT c.name, p.cents, b.carrier, s.depot
FROM scans s CROSS JOIN members c JOIN purchases p ON p.customer = c.id
  JOIN parcels b ON s.parcel = b.id AND b.purchase = p.id
