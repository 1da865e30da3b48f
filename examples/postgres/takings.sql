-- Joins two tables of PostgreSQL into a live view, and keeps that in a third. From the repository's root:
--
--   scripts/postgres-server /tmp/shop 5432 &
--   PGPASSWORD=postgres psql -h 127.0.0.1 -U postgres -f examples/postgres/shop.sql
--   STREAMSQL_SECRET_PG=postgres streamsql --db takings.db examples/postgres/takings.sql
CREATE TABLE customers WITH (
  'connector' = 'postgres-cdc', 'hostname' = '127.0.0.1', 'port' = '5432', 'database-name' = 'postgres',
  'username' = 'postgres', 'password' = '${secret:PG}', 'slot.name' = 'takings', 'table-name' = 'customers');
CREATE TABLE orders WITH (
  'connector' = 'postgres-cdc', 'hostname' = '127.0.0.1', 'port' = '5432', 'database-name' = 'postgres',
  'username' = 'postgres', 'password' = '${secret:PG}', 'slot.name' = 'takings', 'table-name' = 'orders');
CREATE TABLE takings WITH (
  'connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1:5432/postgres',
  'username' = 'postgres', 'password' = '${secret:PG}', 'table-name' = 'takings');

SET 'state.unbounded' = 'allow';
CREATE VIEW by_customer AS
SELECT c.name, SUM(o.amount) AS total FROM orders o JOIN customers c ON o.customer_id = c.id GROUP BY c.name;

INSERT INTO takings SELECT * FROM by_customer;
