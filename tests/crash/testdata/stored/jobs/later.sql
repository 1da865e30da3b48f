-- A finished job is not run again, so its output is not there twice.
INSERT INTO copied SELECT k FROM shops;
SELECT COUNT(*) FROM copied;
