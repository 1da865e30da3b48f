\set VERBOSITY sqlstate
\pset null '(null)'
CREATE TABLE t (id INT PRIMARY KEY, ok BOOLEAN, n NUMERIC(9, 2), d DOUBLE PRECISION, r REAL, s TEXT, b BYTEA,
  day DATE, t TIME(3), ts TIMESTAMP(6), tz TIMESTAMPTZ);
COPY t FROM STDIN;
1	t	1.5	1e20	0.1	a\tb	\\x00ff	2024-02-29	01:02:03.5	2024-02-29 01:02:03.000004	2024-02-29 01:02:03+05:30
2	no	-0.005	-Infinity	NaN	é "q", \\	abc	0001-01-01	00:00	1969-12-31T23:59:59	1969-12-31 23:59:59.9Z
3	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
\.
INSERT INTO t (id, s, d, day) VALUES (4, '', 0.000015, '2024-01-01'), (5, 'it''s', 100, NULL);
SELECT * FROM t ORDER BY id;
\copy (SELECT * FROM t ORDER BY id) TO 'rows.csv' WITH (FORMAT csv, HEADER)
\! cat rows.csv
DELETE FROM t WHERE id > 0;
\copy t FROM 'rows.csv' CSV HEADER
SET TIME ZONE 'America/St_Johns';
COPY (SELECT * FROM t ORDER BY id) TO STDOUT;
SELECT id, ARRAY[s, NULL, 'x y'] AS texts, ARRAY[n] AS numbers FROM t ORDER BY id;
SELECT '\x00fF'::bytea AS hex, 'a\\b\001'::bytea AS escaped, '1 day 0:00:03'::interval AS short, '2 years'::interval AS long;

SELECT COUNT(*) AS rows_now FROM t \gset
UPDATE t SET n = :rows_now WHERE id = 1 \; SELECT n FROM t WHERE id = 1;
\echo :ROW_COUNT :SQLSTATE

BEGIN;
DELETE FROM t;
SELECT nothing FROM t;
SELECT 1;
COMMIT;
INSERT INTO t (id) VALUES (6), (1);
SELECT 1 / (id - 1) FROM t;
SELECT * FROM missing;
SELEC 1;
CREATE TABLE t (id INT);
COPY t (id) FROM STDIN;
seven
\.
SELECT COUNT(*) AS n FROM t;
DROP TABLE t;
