-- One key has an eighth of the visits, and the keys after it fall off by Zipf's law.
SELECT v.user_id, v.page, o.cents
FROM visits v JOIN orders o ON v.user_id = o.user_id
  AND o.ts BETWEEN v.ts - INTERVAL '10' SECOND AND v.ts + INTERVAL '10' SECOND
