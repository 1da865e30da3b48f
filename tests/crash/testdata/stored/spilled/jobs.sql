-- The state of these jobs is larger than the memory that they have.
CREATE VIEW wide AS SELECT id, k, REPEAT(note, 90000) AS text FROM a;
CREATE TABLE joined (x BIGINT, y BIGINT, n INT) WITH ('path' = 'out/joined.csv');
INSERT INTO joined SELECT w.id, b.id, POSITION(b.note IN w.text) FROM wide w JOIN b ON w.id = b.id - 5 * b.k;
CREATE TABLE grouped (x BIGINT, n BIGINT) WITH ('path' = 'out/grouped.json', 'format' = 'debezium-json');
INSERT INTO grouped SELECT MOD(id, 190), COUNT(*) + CHAR_LENGTH(MAX(text)) FROM wide GROUP BY 1;
