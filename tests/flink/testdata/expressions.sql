CREATE TABLE v (n INT, big BIGINT, x DOUBLE, d DECIMAL(8, 2), s STRING, ok BOOLEAN, day DATE, ts TIMESTAMP(3), doc STRING,
  r ROW<a INT, `in` ROW<b STRING>>)
WITH ('path' = 'tests/flink/testdata/values.jsonl');

-- columns and fields
SELECT *, v.r.a, v.r.`in`.b, ROW(n, s) FROM v

-- literals
SELECT 1, -1, 9000000000, -9223372036854775808, CAST(3 AS TINYINT), 1.50, 1e-7, 0e0, CAST(0.1 AS FLOAT), CAST('NaN' AS DOUBLE), NULL, TRUE, x'00ff',
  DATE '2024-02-29', TIME '01:02:03', TIMESTAMP '2024-01-01 00:00:00.123456', ROW(1, 'a'), INTERVAL '100' SECOND, INTERVAL '14' MONTH FROM v

-- names and texts that look like SQL
SELECT s || 'it''s; -- \ "é😀" /* ` */' AS `a``b; DROP`, 'two;
lines\' AS "select", s AS "a'b", s AS "A'B", n
  + 1 FROM v AS `x``y`

-- arithmetic
SELECT n / 2, n % 2, -n, n - -1, n * CAST(2000000000 AS BIGINT), big + 1, x / 3, d * d, d / 3, d + n, d % 2, -d, n * 1.5, x * d FROM v

-- rounding
SELECT ABS(n), SIGN(d), FLOOR(x), CEIL(d), ROUND(d, 1), ROUND(x), ROUND(big, -1), TRUNCATE(d, 1), POWER(x, 2), SQRT(n), ROUND(LOG(2, ABS(x)), 3) FROM v

-- conditions
SELECT NOT ok, ok IS NOT TRUE, ok OR n > 0 AND x < 0, n IN (7, NULL), n NOT IN (1, 7), n IS DISTINCT FROM 7, n BETWEEN 1 AND big, (n, s) < (7, 'b'),
  IF(ok, 'a', 'long'), COALESCE(n, big, 0), NULLIF(n, 7), GREATEST(n, x), CASE n WHEN 7 THEN d END, ts > day, ts > '2024-01-01' FROM v

-- a comparison of a column with itself
SELECT n, n < n FROM v WHERE s <= s

-- casts
SELECT CAST(n AS STRING), CAST(d AS INT), CAST(x AS DECIMAL(5, 1)), TRY_CAST(s AS INT), CAST(ts AS DATE), CAST(day AS TIMESTAMP(3)), CAST(ts AS STRING),
  CAST(ts AS TIMESTAMP(0)), CAST(ok AS INT), CAST(ts AS TIMESTAMP_LTZ(3)), CAST(s AS BYTES), CAST(x AS STRING) FROM v

-- text
SELECT s || n, CONCAT_WS('-', s, d), LENGTH(s), UPPER(s), INITCAP(s), REVERSE(s), SUBSTRING(s FROM 2 FOR 3), SUBSTR(s, -2), LEFT(s, 2), RIGHT(s, 2),
  SPLIT_INDEX(s, ',', 1), LPAD(s, 15, '*'), REPLACE(s, 'e', ''), REPEAT(s, 2), TRANSLATE(s, 'ae', 'AE') FROM v

-- text with other spellings
SELECT TRIM(s), TRIM(BOTH ' T' FROM s), TRIM(LEADING ' ' FROM s), RTRIM(s), OVERLAY(s PLACING 'x' FROM 2 FOR 3), POSITION('e' IN s), LOCATE('e', s, 5),
  INSTR(s, 'a'), STARTSWITH(s, 'a'), LPAD(s, 15), RPAD(s, 15), SUBSTRING(s, big % 3 + 3) FROM v

-- encodings
SELECT ASCII(s), CHR(n + 70), HEX(n), HEX(s), BIN(n), TO_BASE64(s), URL_ENCODE(s), MD5(s), SHA2(s, 256), IS_DIGIT(s), IS_DECIMAL(d) FROM v

-- patterns
SELECT s LIKE '%ea%', s LIKE 'a\_b\%%', s LIKE 'a!_%' ESCAPE '!', s NOT ILIKE '%TEA%', s LIKE LEFT(s, 3) || '%', s SIMILAR TO '%(Tea|z)%', REGEXP(s, '\w,'),
  REGEXP_EXTRACT(s, '(\w+), (\w+)', 2), REGEXP_REPLACE(s, '[ae]', '$1'), REGEXP_COUNT(s, 'e'), REGEXP_INSTR(s, 'p') FROM v

-- time arithmetic
SELECT ts + INTERVAL '1000' SECOND, ts - INTERVAL '1' MONTH, day + INTERVAL '1' DAY, day + INTERVAL '1' HOUR, TIMESTAMPADD(MINUTE, n, ts),
  TIMESTAMPADD(MONTH, n, day), ts + INTERVAL '1500' DAY, ts - day > INTERVAL '10' DAY FROM v

-- time differences
SELECT TIMESTAMPDIFF(SECOND, day, ts), TIMESTAMPDIFF(DAY, ts, day), TIMESTAMPDIFF(MONTH, day, ts), TIMESTAMPDIFF(WEEK, day, ts),
  TIMESTAMPDIFF(MILLISECOND, day, ts), TIMESTAMPDIFF(MICROSECOND, day, ts) FROM v

-- time fields
SELECT YEAR(ts), WEEK(day), DAYOFWEEK(ts), SECOND(ts), EXTRACT(EPOCH FROM ts), EXTRACT(MILLISECOND FROM ts), EXTRACT(ISODOW FROM day),
  FLOOR(ts TO HOUR), CEIL(ts TO DAY), DATE_TRUNC('month', ts), DATE(ts), LAST_DAY(day) FROM v

-- time and text
SELECT DATE_FORMAT(ts, 'EEE yyyy-MM-dd''T''HH'), FROM_UNIXTIME(big), TO_DATE(CAST(day AS STRING)), TO_TIMESTAMP(CAST(ts AS STRING)),
  TO_TIMESTAMP_LTZ(big, 3), UNIX_TIMESTAMP(DATE_FORMAT(ts, 'yyyy-MM-dd HH:mm:ss')), ts < LOCALTIMESTAMP, day < CURRENT_DATE FROM v

-- a time zone
SET 'table.local-time-zone' = 'Asia/Tokyo';
SELECT TO_TIMESTAMP_LTZ(big, 3), HOUR(TO_TIMESTAMP_LTZ(big, 3)), TO_TIMESTAMP_LTZ(0, 3), FROM_UNIXTIME(n) FROM v

-- JSON
SELECT JSON_VALUE(doc, '$.a[1].b'), JSON_VALUE(doc, '$.a[0]' RETURNING INT), JSON_QUERY(doc, '$.a'), JSON_EXISTS(doc, '$.a'), doc IS JSON,
  JSON_OBJECT('n' VALUE n, 'k' VALUE 'text', 'one' VALUE 1, 'list' VALUE JSON_ARRAY(s, 2)), JSON_STRING(r), JSON_QUOTE(s) FROM v

-- aggregates
SELECT COUNT(*), COUNT(DISTINCT ok), SUM(n), SUM(d), AVG(n), AVG(d), AVG(x), MIN(s), MAX(ts), MAX(ok), VAR_POP(x), COUNT(*) FILTER (WHERE ok) FROM v

-- builtins: formats, character sets and addresses
SELECT PRINTF('%5d|%.2f|%s|%s', n, x, s, day), DECODE(ENCODE(s, 'UTF-16'), 'UTF-16'), ELT(n - 5, s, 'b'), HASH_CODE(s),
  INET_ATON(INET_NTOA(n)), INSTR(s, 'e', -1, 2), s SIMILAR TO 'a#_b%' ESCAPE '#' FROM v

-- builtins: lists in CASE, symmetric ranges and periods
SELECT CASE n WHEN 1, 7 THEN 'a' ELSE s END, n BETWEEN SYMMETRIC big AND 0,
  (ts, INTERVAL '1' DAY) OVERLAPS (TIMESTAMP '2024-01-01 00:00:00', TIMESTAMP '2024-01-02 00:00:00') FROM v

-- builtins: documents and filters
SELECT JSON_OBJECT('d' VALUE JSON(doc)), JSON_ARRAY(JSON('{"b": 1, "a": 2}'), n), JSON_QUERY(doc, '$.a[?(@.b == "c")]') FROM v

-- builtins: aggregates
SELECT PERCENTILE(n, 0.25), PERCENTILE(x, 0.5, n), APPROX_COUNT_DISTINCT(s) FROM v;
SELECT n, JSON_ARRAYAGG(x NULL ON NULL), JSON_ARRAYAGG(JSON_ARRAY(n)), JSON_OBJECTAGG(s VALUE d) FROM v WHERE n <> 0 GROUP BY n

-- builtins: a function in SQL
CREATE FUNCTION squared(a BIGINT) RETURNS BIGINT RETURN a * a;
SELECT `EXPR$1` FROM (SELECT s, squared(n) FROM v)
