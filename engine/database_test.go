package engine

import "testing"

func TestDatabasesOutlastTheProcess(t *testing.T) {
	u := newUser(t)
	const declarations = `CREATE DATABASE shop; USE shop;
		CREATE TABLE IF NOT EXISTS t (a INT DEFAULT 7, b INT);
		CREATE MATERIALIZED VIEW default_database.total AS SELECT SUM(a) AS s FROM t;`
	u.run(`CREATE TABLE t (a INT); INSERT INTO t VALUES (100);` + declarations + `INSERT INTO t (b) VALUES (1)`)
	u.reopen()
	u.expect(`INSERT INTO shop.t (b) VALUES (2); SELECT * FROM total`, "14")
	u.expect(declarations+`SELECT COUNT(*) FROM t`, "2")
	u.expectError(`CREATE DATABASE shop`, "already exists")
}

func TestNothingIsLeftInADroppedDatabase(t *testing.T) {
	u := newUser(t)
	u.run(`CREATE DATABASE shop; BEGIN; CREATE TABLE shop.t (a INT)`)
	other := u.db.NewSession()
	_, err := other.Exec(t.Context(), Script{Text: `DROP DATABASE shop`})
	u.must(err)
	u.expectError(`COMMIT`, "conflicts with another")
}
