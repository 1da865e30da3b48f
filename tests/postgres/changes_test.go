package postgres

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

const people = `CREATE TABLE people (id int PRIMARY KEY, code int NOT NULL UNIQUE, name text);
	INSERT INTO people VALUES (1, 10, 'ann');`

func TestEveryReplicaIdentity(t *testing.T) {
	keyed, keyless := []string{"-D[1 10 bo]", "+I[3 30 bo]"}, []string{"-U[1 10 bo]", "+U[3 30 bo]"}
	for identity, movedKey := range map[string][]string{
		"DEFAULT": keyed, "FULL": keyed, "USING INDEX people_code_key": keyed,
		"FULL, DROP CONSTRAINT people_pkey": keyless,
	} {
		t.Run(identity, func(t *testing.T) {
			s := newSource(t, people+"ALTER TABLE people REPLICA IDENTITY "+identity)
			result := s.capture(t, "people", "SELECT * FROM people").Expect("+I[1 10 ann]")
			s.Run(`INSERT INTO people VALUES (2, 20, NULL); UPDATE people SET name = 'bo' WHERE id = 1;
				UPDATE people SET id = 3, code = 30 WHERE id = 1; DELETE FROM people WHERE id = 2`)
			result.Expect("+I[2 20 <nil>]", "-U[1 10 ann]", "+U[1 10 bo]").Expect(movedKey...).Expect("-D[2 20 <nil>]")
			s.Run("INSERT INTO people VALUES (4, 40, 'cy'); TRUNCATE people; INSERT INTO people VALUES (4, 41, 'di')")
			expectInAnyOrder(t, result.Expect("+I[4 40 cy]"), "-D[3 30 bo]", "-D[4 40 cy]")
			result.Expect("+I[4 41 di]")
			harness.Must(t, result.Close())
			s.awaitSlots(0)
		})
	}
}

// The same row is read from the snapshot and from the log.
func TestTypes(t *testing.T) {
	const values = `true, -2, 9223372036854775807, 1.5, 0.1, 19.99, 0.25, E'a\tb\\N\n€', '\x00ff', '2024-02-29',
		'23:59:01.5', '2024-01-01 00:00:01.123456', '2024-01-01 09:00:00+09', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
		'{"a": [1]}', 'glad', '{1,NULL}', '{"a,b","NULL",NULL}', '{{1,2},{3,4}}', '{}', 7.5, '1 day', NULL`
	s := newSource(t, `CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(4, 1);
		CREATE TABLE "Kinds" (id serial PRIMARY KEY, a bool, b int2, c int8, d real, e float8,
			f numeric(6, 2), g numeric, h text, i bytea, j date, k time, l timestamp, m timestamptz,
			n uuid, o jsonb, p mood, q int[], r text[], s int[][], t mood[], u price, v interval, w varchar(3));
		INSERT INTO "Kinds" VALUES (DEFAULT, `+values+`)`)
	s.Run("ALTER DATABASE " + s.Name + " SET TimeZone = 'Asia/Tokyo'; ALTER DATABASE " + s.Name +
		" SET DateStyle = 'SQL'")
	const want = "+I[%d true -2 9223372036854775807 1.5 0.1 19.99 0.250000000000000000 a\tb\\N\n€ [0 255] " +
		"2024-02-29 00:00:00 +0000 UTC 23h59m1.5s 2024-01-01 00:00:01.123456 +0000 UTC 2024-01-01 00:00:00 +0000 UTC " +
		`a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 {"a": [1]} glad ` +
		`[1 <nil>] [a,b NULL <nil>] [[1 2] [3 4]] [] 7.5 1 day <nil>]`
	result := s.capture(t, "kinds", "SELECT * FROM kinds").Expect(fmt.Sprintf(want, 1))
	s.Run(`INSERT INTO "Kinds" VALUES (DEFAULT, ` + values + ")")
	result.Expect(fmt.Sprintf(want, 2))
	s.Run(`INSERT INTO "Kinds" (l) VALUES ('infinity')`)
	result.ExpectError(`column l of public.kinds`)
}

func TestLongValuesThatAnUpdateLeavesAlone(t *testing.T) {
	s := newSource(t, `CREATE TABLE docs (id int PRIMARY KEY, n int, body text, scores int[]);
		ALTER TABLE docs ALTER body SET STORAGE EXTERNAL, ALTER scores SET STORAGE EXTERNAL;
		INSERT INTO docs VALUES (1, 0, repeat('x', 9000), array_fill(7, '{5000}'))`)
	result := s.capture(t, "docs", "SELECT id, n, CHAR_LENGTH(body), CARDINALITY(scores) FROM docs").
		Expect("+I[1 0 9000 5000]")
	s.Run("UPDATE docs SET n = 1; UPDATE docs SET id = 2")
	result.Expect("-U[1 0 9000 5000]", "+U[1 1 9000 5000]", "-D[1 1 9000 5000]", "+I[2 1 9000 5000]")
}

func TestTablesComeInTheOrderOfTheLog(t *testing.T) {
	s := newSource(t, `CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);
		CREATE TABLE empty (id int PRIMARY KEY); INSERT INTO b VALUES (0)`)
	db := harness.Open(t, "", s.declare("a", "")+s.declare("b", "", "slot.name", "other")+s.declare("empty", ""))
	result := db.Select("SELECT * FROM empty UNION ALL SELECT * FROM a UNION ALL SELECT * FROM b").Expect("+I[0]")
	s.awaitSlots(1)
	const rows = 20_000
	s.Run(fmt.Sprintf(`DO $$ BEGIN FOR n IN 1..%d LOOP
		IF random() < 0.5 THEN INSERT INTO a VALUES (n); ELSE INSERT INTO b VALUES (n); END IF;
		IF random() < 0.1 AND n < 5000 THEN COMMIT; END IF;
	END LOOP; END $$`, rows))
	for n := 1; n <= rows; n++ {
		result.Expect(fmt.Sprintf("+I[%d]", n))
	}
}

func TestALookupSeesTheTableAsItThenWas(t *testing.T) {
	s := newSource(t, `CREATE TABLE rates (id int PRIMARY KEY, rate int); INSERT INTO rates VALUES (1, 10)`)
	db := harness.Open(t, "", s.declare("rates", "")+`CREATE STREAM g (id INT, at AS PROCTIME()) WITH (
		'connector' = 'datagen', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '1')`)
	db.Select("SELECT rate FROM g LEFT JOIN rates FOR SYSTEM_TIME AS OF g.at r ON g.id = r.id").Expect("+I[10]")
}

func TestPartitionedTables(t *testing.T) {
	s := newSource(t, `CREATE TABLE parts (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10); INSERT INTO parts VALUES (1, 'a')`)
	db := harness.Open(t, "", s.declare("parts", ""))
	result := db.Select("SELECT * FROM parts").Expect("+I[1 a]")
	s.Run(`CREATE TABLE middle PARTITION OF parts FOR VALUES FROM (10) TO (20);
		UPDATE parts SET id = 11; INSERT INTO low VALUES (2, 'b')`)
	result.Expect("-D[1 a]", "+I[11 a]", "+I[2 b]")
	s.Run("TRUNCATE low")
	expectInAnyOrder(t, result, "-D[11 a]", "-D[2 b]")
	result.Expect("+I[11 a]")
	s.Run(`CREATE TABLE high (name text, id int PRIMARY KEY); INSERT INTO high VALUES ('c', 21)`)
	s.Run(`ALTER TABLE parts ATTACH PARTITION high FOR VALUES FROM (20) TO (30)`)
	result.Expect("-D[11 a]", "+I[11 a]", "+I[21 c]")
	s.Run("UPDATE high SET name = 'd'")
	result.Expect("-U[21 c]", "+U[21 d]")
	s.Run("DROP TABLE middle")
	expectInAnyOrder(t, result, "-D[11 a]", "-D[21 d]")
	result.Expect("+I[21 d]")
	db.AwaitWarning("the tables are read again")
}

func TestAlteredColumns(t *testing.T) {
	for alteration, message := range map[string]string{
		"ALTER TABLE people DROP name":                         "column name",
		"ALTER TABLE people ALTER id TYPE bigint USING id + 1": "the type of column id",
		"ALTER TABLE people DROP name, ADD name text":          "dropped and added again",
		"DROP TABLE people; " + people:                         "dropped and created again",
	} {
		t.Run(alteration, func(t *testing.T) {
			t.Parallel()
			s := newSource(t, people)
			result := s.capture(t, "people", "SELECT id, name FROM people").Expect("+I[1 ann]")
			s.Run(`ALTER TABLE people ADD age int, DROP code, ALTER name TYPE varchar(9);
				INSERT INTO people VALUES (2, 'bo', 30)`)
			result.Expect("+I[2 bo]")
			s.Run(alteration)
			result.ExpectError(message)
		})
	}
}

func TestFaultsOfSetupNameTheirFix(t *testing.T) {
	s := newSource(t, people+`CREATE TABLE bare (n int); CREATE UNLOGGED TABLE scratch (n int PRIMARY KEY);
		CREATE ROLE plain LOGIN PASSWORD 'postgres'; CREATE ROLE blind LOGIN REPLICATION PASSWORD 'postgres';
		CREATE ROLE guest LOGIN REPLICATION PASSWORD 'postgres'; GRANT SELECT ON people TO guest`)
	const keyed = "(id INT PRIMARY KEY NOT ENFORCED)"
	for fix, declaration := range map[string]string{
		`ALTER ROLE "plain" REPLICATION`:           s.declare("people", keyed, "username", "plain"),
		`GRANT SELECT ON public.people TO "blind"`: s.declare("people", keyed, "username", "blind"),
		`FOR TABLE ONLY public.people`:             s.declare("people", keyed, "username", "guest"),
		"check 'username' and 'password'":          s.declare("people", keyed, "password", "wrong"),
		"check 'database-name'":                    s.declare("people", keyed, "database-name", "none"),
		"did you mean 'people'":                    s.declare("people", keyed, "table-name", "peeple"),
		"declare PRIMARY KEY (id) NOT ENFORCED":    s.declare("people", "(id INT)"),
		"ALTER TABLE bare REPLICA IDENTITY FULL":   s.declare("people", "(n INT)", "table-name", "bare"),
		"ALTER TABLE scratch SET LOGGED":           s.declare("people", "(n INT)", "table-name", "scratch"),
		"connection refused": s.declare("people", keyed, "port", harness.FreePort(t),
			"connect.timeout", "100 ms"),
	} {
		harness.Open(t, "", declaration).ExpectError("SELECT * FROM people", fix)
	}
	s.Run("UPDATE bare SET n = 1") // the refusal has left the table as it was
	s.awaitSlots(0)

	replica := harness.StartPostgres(t, "wal_level=replica")
	defer replica.Stop(syscall.SIGINT)
	harness.Open(t, "", source{replica.NewDatabase(t, people)}.declare("people", "")).
		ExpectError("SELECT * FROM people", "ALTER SYSTEM SET wal_level = logical")
}

func TestAQueryWithoutCheckpointsOutlastsARestart(t *testing.T) {
	s := newSource(t, people)
	db := harness.Open(t, "", s.declare("people", ""))
	result := db.Select("SELECT id FROM people").Expect("+I[1]")
	server.Restart(t, syscall.SIGINT)
	result.Expect("-D[1]", "+I[1]")
	s.Run("INSERT INTO people VALUES (2, 20, 'bo')")
	result.Expect("+I[2]")
	db.AwaitWarning("trying again")
}
