-- The tables in PostgreSQL that takings.sql reads and writes. Run this with psql.
CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE orders (id serial PRIMARY KEY, customer_id int REFERENCES customers, amount numeric(10, 2));
CREATE TABLE takings (name text PRIMARY KEY, total numeric(20, 2));

INSERT INTO customers VALUES (1, 'Harbour Cafe'), (2, 'Mill Street Books');
INSERT INTO orders (customer_id, amount) VALUES (1, 19.99), (1, 5.01), (2, 7.50);
