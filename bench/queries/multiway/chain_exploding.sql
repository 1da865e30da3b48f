-- The same chain, from its large end.
SELECT c.name, p.cents, b.carrier, s.depot
FROM scans s JOIN parcels b ON s.parcel = b.id JOIN purchases p ON b.purchase = p.id
  JOIN members c ON p.customer = c.id
