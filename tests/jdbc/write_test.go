package jdbc

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

const exactlyOnce = ", 'sink.delivery-guarantee' = 'exactly-once'"

func TestAnUpdatingResultIsUpsertedAndDeletedByKey(t *testing.T) {
	onBoth(t, func(d database) {
		d.run("CREATE TABLE rare (k int, tag varchar(9), n bigint, PRIMARY KEY (k, tag)); CREATE TABLE plain (n " +
			"bigint)")
		db := harness.Open(d, d.TempDir(), d.declare("rare", "", "")+d.declare("plain", "", "")+`
			CREATE STREAM s (k INT); INSERT INTO s SELECT n % 3000 FROM GENERATE_SERIES(0, 8997) g (n);
			INSERT INTO rare SELECT k, 'x', COUNT(*) FROM s GROUP BY k HAVING COUNT(*) < 3`)
		d.expect("SELECT * FROM rare ORDER BY k", "2998,x,2\n2999,x,2")
		db.ExpectError("INSERT INTO plain SELECT COUNT(*) FROM s", "append-only")
		db.ExpectError("INSERT INTO rare VALUES (1, 'fits', 1), (2, 'far too long', 1)", "too long")
		d.expect("SELECT COUNT(*) FROM rare", "2")
	})
}

// feed is a followed file of numbers.
type feed struct {
	*testing.T
	path string
	rows int
}

func (f *feed) add(rows int) {
	file, err := os.OpenFile(f.path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	harness.Must(f, err)
	for range rows {
		f.rows++
		fmt.Fprintln(file, f.rows)
	}
	harness.Must(f, file.Close())
}

func (f *feed) job(d database, options string) string {
	return fmt.Sprintf(`SET 'execution.checkpointing.interval' = '10 ms'; %s
		CREATE STREAM s (id BIGINT) WITH ('path' = '%s', 'follow' = 'true'); INSERT INTO copy SELECT id FROM s`,
		d.declare("copy", "(id BIGINT)", options), f.path)
}

func newFeed(d database) *feed {
	d.run("CREATE TABLE copy (id bigint)")
	return &feed{T: d.T, path: filepath.Join(d.TempDir(), "numbers.csv")}
}

func TestASinkOutlastsARestart(t *testing.T) {
	onBoth(t, func(d database) {
		f := newFeed(d)
		f.add(10)
		harness.StartJob(d, f.job(d, ""))
		d.await("SELECT COUNT(*) FROM copy", "10")
		d.restart()
		f.add(10)
		d.await("SELECT COUNT(DISTINCT id) FROM copy", "20")
	})
}

// Each seed is one kill, while rows flow and checkpoints follow each other closely.
func TestExactlyOnceSurvivesKills(t *testing.T) {
	onBoth(t, func(d database) {
		f, seeds := newFeed(d), harness.Seeds(d, 100)
		job := harness.StartJob(d, f.job(d, exactlyOnce))
		for seed := range seeds {
			random := rand.New(rand.NewPCG(seed, 0))
			// One run in four may be killed while it starts or recovers. The others have begun to write.
			for before := d.run("SELECT COUNT(*) FROM copy"); seed%4 > 0 &&
				d.run("SELECT COUNT(*) FROM copy") == before; {
				f.add(1 + random.IntN(100))
			}
			if seed == seeds/2 {
				d.restart()
			}
			for range random.IntN(20) {
				f.add(1 + random.IntN(300))
				time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
			}
			job.Stop(os.Kill)
			job.Start(d)
		}
		f.add(1)
		d.await("SELECT MAX(id) FROM copy", fmt.Sprint(f.rows))
		d.expect("SELECT COUNT(*), COUNT(DISTINCT id) FROM copy", fmt.Sprintf("%d,%[1]d", f.rows))
		d.expect("SELECT COUNT(*) FROM streamsql_staged", "0")
	})
}

// Orders move between customers, so the total of all takings never changes.
func TestTheExampleWritesWholeTransactionsBack(t *testing.T) {
	db := newPostgresDatabase(t)
	read := func(name string) string {
		script, err := os.ReadFile(filepath.Join("../../examples/postgres", name))
		harness.Must(t, err)
		return string(script)
	}
	db.Run(read("shop.sql"))
	t.Setenv("STREAMSQL_SECRET_PG", harness.PostgresPassword)
	harness.StartJob(t, strings.NewReplacer("5432/postgres", postgres.Port+"/"+db.Name, "5432", postgres.Port,
		"'database-name' = 'postgres'", "'database-name' = '"+db.Name+"'").Replace(read("takings.sql")))
	db.Await("SELECT * FROM takings ORDER BY name", "Harbour Cafe,25.00\nMill Street Books,7.50")
	for range 30 {
		db.Run(`INSERT INTO orders (customer_id, amount) SELECT 1, 1 FROM generate_series(1, 500);
			UPDATE orders SET customer_id = 3 - customer_id WHERE id <= 3;
			INSERT INTO orders (customer_id, amount) VALUES (2, -500)`)
		if total := db.Run("SELECT SUM(total) FROM takings"); total != "32.50" {
			t.Fatalf("the takings add up to %s", total)
		}
	}
	db.Run("DELETE FROM orders WHERE customer_id = 2 OR id > 3")
	db.Await("SELECT * FROM takings", "Harbour Cafe,25.00")
}
