-- Fills a table, indexes it, and joins, groups and sorts it. Leaves the database empty again.
CREATE TABLE orders AS
WITH RECURSIVE counter(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM counter WHERE id < 100000)
SELECT id, 'customer' || (id * 7919 % 5003) AS customer, id * 104729 % 1000 AS price FROM counter;

CREATE INDEX by_customer ON orders(customer);

SELECT customer, sum(price) AS spent FROM orders GROUP BY customer ORDER BY spent DESC LIMIT 1;
SELECT count(*) FROM orders a JOIN orders b USING (customer) WHERE a.id % 4 = 0 AND a.price < b.price;
SELECT count(DISTINCT upper(customer) || price) FROM orders WHERE customer LIKE '%12%';

DROP TABLE orders;
