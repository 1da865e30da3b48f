package jdbc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

const items = `CREATE TABLE items (id int PRIMARY KEY, name varchar(20), price decimal(6, 2), small smallint);
	INSERT INTO items VALUES (1, 'bolt', 0.25, 1), (2, 'Bolt', 1.50, NULL), (3, 'o''ring', NULL, 3);`

func TestEveryTypeComesBackAsItWasWritten(t *testing.T) {
	onBoth(t, func(d database) {
		own := "g longblob, j datetime(6), k timestamp(6) NULL, f float, l bit(1)"
		if d.isPostgres {
			own = "g bytea, j timestamp, k timestamptz, f real, l boolean"
		}
		d.run(`CREATE TABLE kinds (a bigint PRIMARY KEY, b decimal(30, 10), c double precision, "d"" ; --" text,
			h date, i time(3), ` + own + ")")
		const columns = `(a BIGINT, b DECIMAL(30, 10), c DOUBLE, "d"" ; --" STRING, h DATE, i TIME(3), g BYTES,
			j TIMESTAMP(6), k TIMESTAMP_LTZ(6), f FLOAT, l BOOLEAN)`
		db := harness.Open(d, "", "SET 'table.local-time-zone' = 'Asia/Tokyo';"+d.declare("kinds", columns, "")+
			"CREATE TABLE original "+columns+`; INSERT INTO original VALUES
			(9007199254740993, 12345678901234567890.0123456789, 0.1, 'x''); DROP TABLE kinds; -- \ €', '2024-02-29',
			 '23:59:01.5', X'00ff5c', '2024-01-01 00:00:01.123456', '2024-01-01 09:00:00', 1.2345678, TRUE),
			(2, NULL, NULL, '', NULL, NULL, X'', NULL, NULL, NULL, FALSE);
			INSERT INTO kinds SELECT * FROM original`)
		original := db.Select("SELECT * FROM original ORDER BY a")
		db.Select("SELECT * FROM kinds ORDER BY a").Expect(original.Take(), original.Take()).ExpectEnd()
		d.expect("SELECT a, b, h FROM kinds WHERE a > 2", "9007199254740993,12345678901234567890.0123456789,2024-02-29")

		db.Run("DROP TABLE kinds;" + d.declare("kinds", "", ""))
		db.Select("SELECT CAST(k AS STRING), b + 1 FROM kinds WHERE a > 2").
			Expect("+I[2024-01-01 09:00:00.000000 12345678901234567891.0123456789]")
	})
}

func TestArraysAndTypesWithoutACounterpart(t *testing.T) {
	d := onPostgres(t)
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	d.run("CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE odd (id uuid PRIMARY KEY, tags text[], m mood, j jsonb)")
	db := harness.Open(t, "", d.declare("odd", "", "")+`CREATE TABLE asked (k STRING);
		INSERT INTO asked VALUES ('`+id+`'), ('glad');
		INSERT INTO odd VALUES ('`+id+`', ARRAY['a,"b\', NULL, 'NULL'], 'glad', '{"a":1}')`)
	d.expect("SELECT tags[1], tags[2] IS NULL, tags[3], j->>'a' FROM odd", `a,"b\,t,NULL,1`)
	db.Select("SELECT tags FROM odd WHERE id IN ('" + id + "', 'none') AND m <> 'x'").Expect(`+I[[a,"b\ <nil> NULL]]`)
	for _, column := range []string{"id", "m"} {
		db.Select("SELECT COUNT(*) FROM asked JOIN odd FOR SYSTEM_TIME AS OF PROCTIME() ON k = " + column).
			Expect("+I[1]")
	}
}

// A row that cannot be read shows whether the database was asked for it.
func TestColumnsAndFiltersArePushedDown(t *testing.T) {
	onBoth(t, func(d database) {
		d.run(items + "ALTER TABLE items ADD code text; UPDATE items SET code = CASE id WHEN 3 THEN 'bad' ELSE '7' END")
		db := harness.Open(d, "",
			d.declare("items", "(id BIGINT, name STRING, price DECIMAL(6, 2), small INT, code INT)", ""))
		db.Select("SELECT COUNT(*), COUNT(name) FROM items").Expect("+I[3 3]")
		db.ExpectError("SELECT code FROM items", `holds a value that INT cannot: "bad"`)
		for condition, want := range map[string]int{
			"id < 3": 2, "2 >= id AND CHAR_LENGTH(name) = 4": 2, "name = 'bolt'": 1, "id IN (1, 9) OR price > 1": 2,
			"price IS NOT NULL AND name > 'a'": 1, "small = 100000": 0, "price BETWEEN 0.25 AND 1.49": 1,
		} {
			db.Select("SELECT COUNT(code) FROM items WHERE " + condition).Expect(fmt.Sprintf("+I[%d]", want))
		}
		db.Select("SELECT COUNT(*) FROM items WHERE id = 1 OR CHAR_LENGTH(name) = 6").Expect("+I[2]")
		db.Select("SELECT COUNT(*) FROM items a, items b WHERE a.id = 1 AND b.name = 'o''ring'").Expect("+I[1]")
	})
}

func TestAFilterKeepsRowsThatTheDeclaredTypeRounds(t *testing.T) {
	onBoth(t, func(d database) {
		d.run("CREATE TABLE fine (at timestamp(6), n decimal(6, 3)); INSERT INTO fine VALUES ('2024-01-01 " +
			"00:00:00.0009', 1.004)")
		db := harness.Open(d, "", d.declare("fine", "(at TIMESTAMP(3), n DECIMAL(6, 2))", ""))
		for _, condition := range []string{"at = '2024-01-01'", "at <= '2024-01-01'", "at >= '2024-01-01'",
			"n <= 1.00"} {
			db.Select("SELECT COUNT(*) FROM fine WHERE " + condition).Expect("+I[1]")
		}
	})
}

const lookUp = `CREATE STREAM orders (item BIGINT, name STRING, at AS PROCTIME());
	DECLARE c CURSOR FOR SELECT o.item, i.name FROM orders o
	LEFT JOIN items FOR SYSTEM_TIME AS OF o.at i ON i.id = o.item AND i.name <> 'hidden';`

func TestALookupSeesTheTableAsItThenIs(t *testing.T) {
	onBoth(t, func(d database) {
		d.run(items)
		db := harness.Open(d, "", d.declare("items", "", "")+lookUp+
			"INSERT INTO orders (item) VALUES (2), (NULL), (4), (2), (5000000000)")
		db.Select("FETCH ALL FROM c").
			Expect("+I[2 Bolt]", "+I[<nil> <nil>]", "+I[4 <nil>]", "+I[2 Bolt]", "+I[5000000000 <nil>]").ExpectEnd()
		d.run("UPDATE items SET name = 'hidden' WHERE id = 2; INSERT INTO items (id, name) VALUES (4, 'nut')")
		d.restart()
		db.Run("INSERT INTO orders (item, name) VALUES (2, 'bolt'), (4, 'BOLT')")
		db.Select("FETCH ALL FROM c").Expect("+I[2 <nil>]", "+I[4 nut]").ExpectEnd()
		db.AwaitWarning("trying again")

		const byName = "SELECT i.id FROM orders o JOIN items FOR SYSTEM_TIME AS OF o.at i ON i.name = o.name"
		db.Select(byName).Expect("+I[1]").ExpectEnd()
		var plan strings.Builder
		for result := db.Select("EXPLAIN " + byName); result.Next(); {
			fmt.Fprintln(&plan, result.Change().Values...)
		}
		if !strings.Contains(plan.String(), "LookupJoin fetching items by name = o.name") {
			d.Errorf("the plan is\n%s", &plan)
		}
		db.ExpectError(strings.Replace(byName, "=", "<", 1), "needs ON to equate one of its columns")
		db.Select(`SELECT COUNT(*) FROM GENERATE_SERIES(1, 5000) s (n)
			JOIN items FOR SYSTEM_TIME AS OF PROCTIME() i ON i.id = n % 1000 AND i.small = n % 1000`).Expect("+I[10]")
	})
}

func TestARetractionTakesBackWhatItsRowFetched(t *testing.T) {
	d := onPostgres(t)
	d.run(items)
	const from = "SELECT c.id, i.name FROM carts c %s JOIN items FOR SYSTEM_TIME AS OF PROCTIME() i ON i.id = c.item;"
	db := harness.Open(d, "", d.declare("items", "", "")+"CREATE TABLE carts (id INT, item BIGINT);"+
		"DECLARE paired CURSOR FOR "+fmt.Sprintf(from, "")+"DECLARE padded CURSOR FOR "+fmt.Sprintf(from, "LEFT")+
		"INSERT INTO carts VALUES (1, 2), (2, 4)")
	db.Select("FETCH ALL FROM paired").Expect("+I[1 Bolt]").ExpectEnd()
	db.Select("FETCH ALL FROM padded").Expect("+I[1 Bolt]", "+I[2 <nil>]").ExpectEnd()
	d.run("DELETE FROM items WHERE id = 2; INSERT INTO items (id, name) VALUES (4, 'nut')")
	db.Run("UPDATE carts SET item = 4 WHERE id = 1; DELETE FROM carts WHERE id = 2")
	db.Select("FETCH ALL FROM paired").Expect("-U[1 Bolt]", "+U[1 nut]").ExpectEnd()
	db.Select("FETCH ALL FROM padded").Expect("-U[1 Bolt]", "+U[1 nut]", "-D[2 <nil>]").ExpectEnd()
}

func TestALookupCacheKeepsTheLatestKeys(t *testing.T) {
	d := onPostgres(t)
	d.run(items)
	db := harness.Open(t, "",
		d.declare("items", "", ", 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '2'")+
			lookUp+"INSERT INTO orders (item) VALUES (1); INSERT INTO orders (item) VALUES (2), (4); FETCH ALL FROM c")
	d.run("UPDATE items SET name = 'new'; INSERT INTO items (id, name) VALUES (4, 'new')")
	db.Run("INSERT INTO orders (item) VALUES (1), (2), (4)")
	db.Select("FETCH ALL FROM c").Expect("+I[1 new]", "+I[2 Bolt]", "+I[4 <nil>]")
}

func TestLastingFaultsNameTheirCauseAndNoSecret(t *testing.T) {
	onBoth(t, func(d database) {
		d.run(items)
		db := harness.Open(d, "", d.declare("items", "(colour STRING)", "")+d.declare("missing", "(n INT)", ""))
		db.ExpectError("SELECT * FROM items", "has no column colour")
		db.ExpectError("SELECT * FROM missing", "missing")
		d.login = strings.NewReplacer("password=maria", "password=hunter2", "'password' = 'postgres'",
			"'password' = 'hunter2'").
			Replace(d.login)
		if err := db.ExpectError(d.declare("other", "", ""), "password"); strings.Contains(err.Error(), "hunter2") {
			d.Errorf("the error shows the password: %v", err)
		}
	})
}
