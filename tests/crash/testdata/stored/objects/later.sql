UPDATE rates SET rate = rate + 100;
INSERT INTO shop.stock (id, k, price, tags) SELECT id, k, price, ARRAY[note] FROM delivery WHERE id BETWEEN 60 AND 80;
DELETE FROM shop.stock WHERE MOD(id, 7) = 0;
DELETE FROM offers WHERE id = 4;
UPDATE offers SET starts = starts - INTERVAL '99' YEAR WHERE id = 3;

SHOW DATABASES;
SHOW CREATE TABLE shop.stock;
SHOW CREATE FUNCTION gross;
SELECT gross(10);
SELECT * FROM shop.stock ORDER BY id;
SELECT * FROM shop.dear ORDER BY id;
SELECT * FROM shop.tagged ORDER BY tag;
SELECT * FROM taxed ORDER BY total;
SELECT * FROM running ORDER BY id;
SELECT * FROM above_average ORDER BY id;
SELECT * FROM current_offers ORDER BY id;
SELECT * FROM rated ORDER BY id;
