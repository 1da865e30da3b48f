-- Keeps the units in each room current, from a database's change feed.
CREATE TABLE stock (item STRING, shelf INT, units INT, PRIMARY KEY (item) NOT ENFORCED)
WITH ('path' = 'examples/data/stock.jsonl', 'format' = 'debezium-json');

CREATE TABLE shelves (id INT, room STRING) WITH ('path' = 'examples/data/shelves.csv');

SELECT room, SUM(units) AS units
FROM stock JOIN shelves ON stock.shelf = shelves.id
GROUP BY room;
