package engine

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestTheCatalogSurvives(t *testing.T) {
	u := newUser(t)
	u.write("f.csv", "id,price\n1,2.5\n")
	const declareFile = "CREATE TABLE f WITH ('path' = 'f.csv');"
	u.run(declareFile + `CREATE TABLE t AS SELECT id, CAST(price AS DECIMAL(5, 2)) AS price,
			INTERVAL '1' DAY AS wait FROM f;
		CREATE UNIQUE INDEX by_id ON t (id); ANALYZE TABLE t; CREATE VIEW v (p) AS SELECT price FROM t;
		CREATE TEMPORARY TABLE scratch (n INT); INSERT INTO scratch VALUES (1);
		CREATE TABLE gone (n INT); DROP TABLE gone`)
	const describe = "DESCRIBE f; DESCRIBE t; DESCRIBE v"
	before := u.run(describe)
	u.write("f.csv", "id,price\nnot,numbers\n")

	u.reopen()
	u.expect(declareFile+describe, before...)
	u.expect("SHOW TABLES; SELECT * FROM v", "f", "t", "v", "2.50")
	u.expectError("INSERT INTO t (id) VALUES (1)", "unique index by_id")
	if got := u.db.storage.Catalog().Find(0, "t").Statistics; got == nil || got.Rows != 1 {
		t.Errorf("the statistics are %+v", got)
	}
}

func TestViewsGoOnFromTheirState(t *testing.T) {
	u := newUser(t)
	// RAND would give the old rows other values if the view were computed again.
	u.run(`CREATE STREAM s (k INT); CREATE TABLE names (k INT, name STRING); INSERT INTO s VALUES (1);
		SET 'table.local-time-zone' = 'Asia/Tokyo';
		CREATE MATERIALIZED VIEW drawn AS SELECT k, RAND() AS r, CAST(TO_TIMESTAMP_LTZ(k, 3) AS STRING) AS local FROM s;
		CREATE MATERIALIZED VIEW counts AS SELECT name, COUNT(*) AS n
			FROM drawn d LEFT JOIN names USING (k) GROUP BY name`)
	drawn := u.run("SELECT r FROM drawn")
	u.reopen()
	u.expect("INSERT INTO names VALUES (1, 'one'); SELECT * FROM counts", "one 1")
	u.reopen()
	u.expect("INSERT INTO s VALUES (2), (2); SELECT * FROM counts ORDER BY n", "one 1", "NULL 2")
	u.expect("SELECT r FROM drawn WHERE k = 1", drawn...)
	u.expect("SELECT DISTINCT local FROM drawn WHERE k = 2", "1970-01-01 09:00:00.002")
}

func TestAFailedViewRecoversAfterARestart(t *testing.T) {
	u := newUser(t)
	u.run("CREATE TABLE t (n INT); CREATE MATERIALIZED VIEW v AS SELECT 6 / n AS q FROM t")
	u.run("INSERT INTO t VALUES (0), (2)")
	u.expectMessages("warning: materialized view v has failed")
	u.reopen()
	u.expectError("SELECT * FROM v", "division by zero")
	u.expect("DELETE FROM t WHERE n = 0; SELECT * FROM v", "3")
	u.expectMessages()
}

func TestACancelledWriteChangesNothing(t *testing.T) {
	u := newUser(t)
	u.run(`CREATE TABLE t (n INT); CREATE MATERIALIZED VIEW v AS SELECT SUM(n) AS n FROM t;
		DECLARE c CURSOR FOR SELECT n FROM t; INSERT INTO t VALUES (1)`)
	ctx, cancel := context.WithCancel(t.Context())
	err := u.Append(ctx, "t", func(_ []types.Field, emit vector.Emit) error {
		defer cancel()
		return emit(&vector.Batch{Len: 1, Columns: []*vector.Vector{vector.FromInts([]int64{10})}})
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	u.expect("INSERT INTO t VALUES (2); SELECT * FROM v; SELECT SUM(n) FROM t; FETCH ALL FROM c", "3", "3", "+I 1",
		"+I 2")
	u.expectMessages()
}

func TestAViewFollowsAFileAcrossRestarts(t *testing.T) {
	u := newUser(t)
	await := func(want string) {
		for !slices.Equal(u.run("SELECT * FROM v"), []string{want}) {
			time.Sleep(10 * time.Millisecond)
		}
	}
	u.write("in.csv", "1\n")
	u.run(`CREATE STREAM i (n INT) WITH ('path' = 'in.csv', 'follow' = 'true');
		CREATE MATERIALIZED VIEW v AS SELECT SUM(n) AS n FROM i`)
	await("1")
	u.appendTo("in.csv", "10\n")
	await("11")
	u.reopen()
	u.appendTo("in.csv", "100\n")
	await("111")
}

func TestSecretsAreNeitherShownNorStored(t *testing.T) {
	u := newUser(t)
	const secret = "hunter2-hunter2"
	declare := func(broker, password string) string {
		return `CREATE STREAM k (n INT) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = 'json',
			'properties.bootstrap.servers' = '` + broker + `', 'properties.security.protocol' = 'SASL_PLAINTEXT',
			'properties.sasl.mechanism' = 'PLAIN',
			'properties.sasl.jaas.config' = 'x required username="u" password="` + password + `";');`
	}
	// Declaring and describing connect to nothing.
	if shown := strings.Join(u.run(declare("one.invalid:9092", secret)+"SHOW CREATE TABLE k"),
		"\n"); strings.Contains(shown, secret) {
		t.Errorf("the secret is shown: %s", shown)
	}
	u.reopen()
	u.must(filepath.WalkDir("db", func(path string, entry fs.DirEntry, err error) error {
		if info, _ := os.Stat(path); err != nil || entry.IsDir() || info.Size() > 16<<20 {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(secret)) {
			t.Errorf("the secret is in %s", path)
		}
		return err
	}))
	u.expectError("DESCRIBE k", "declare it again")
	u.expect(declare("two.invalid:9092", "another")+"DESCRIBE k", "n INT true NULL NULL NULL")
}

func TestASessionKeepsItsOwn(t *testing.T) {
	u := newUser(t)
	first := u.Session
	u.run(`CREATE TABLE t (n INT); CREATE TEMPORARY VIEW v AS SELECT * FROM t; DECLARE c CURSOR FOR SELECT * FROM t;
		CREATE TEMPORARY MATERIALIZED VIEW m AS SELECT * FROM t`)
	u.Session = u.db.NewSession()
	if got := u.Objects(); len(got) != 1 || !slices.Equal(got[0].Columns, []string{"n"}) {
		t.Errorf("the second session sees %v", got)
	}
	u.expectError("FETCH ALL FROM c", "no open cursor")
	u.expectError("DROP TABLE t", "is read by")
	u.must(first.Close())
	u.run("DROP TABLE t")
	if left := u.db.Activities(); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}
}
