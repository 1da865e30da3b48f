package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

const often = "SET 'execution.checkpointing.interval' = '20 ms';"

func copyTo(path string) string {
	return often + fmt.Sprintf(`CREATE TABLE copy (id INT) WITH ('path' = '%s', 'format' = 'debezium-json');
		SET 'pipeline.name' = 'copier'; INSERT INTO copy SELECT id FROM people`, path)
}

// runUntil runs a job until a condition holds, and then stops it.
func runUntil(t *testing.T, db *harness.Database, job string, holds func() bool) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		_, err := db.Exec(ctx, job)
		ended <- err
	}()
	harness.Await(t, "the job", func() bool { return len(ended) > 0 || holds() })
	stop()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func hasLines(path string, count int) func() bool {
	return func() bool {
		content, _ := os.ReadFile(path) // it may not be there yet
		return strings.Count(string(content), "\n") >= count
	}
}

func awaitView(t *testing.T, db *harness.Database, query, want string) {
	t.Helper()
	harness.Await(t, want, func() bool {
		result := db.Select(query)
		defer result.Close()
		return result.Take() == want
	})
}

func (s source) slotHasPassed(position string) string {
	return fmt.Sprintf("SELECT confirmed_flush_lsn >= '%s' FROM pg_replication_slots WHERE slot_name = '%s'",
		position, s.Name)
}

func TestTheSlotWaitsForEveryQueryAndGoesWithTheLast(t *testing.T) {
	s := newSource(t, people+"CREATE TABLE noise (n int)")
	folder, out := t.TempDir(), filepath.Join(t.TempDir(), "copy.json")
	db := harness.Open(t, folder, s.declare("people", "")+"CREATE MATERIALIZED VIEW n AS SELECT COUNT(*) FROM people")
	runUntil(t, db, copyTo(out), hasLines(out, 1))

	// The view goes on, and the stopped job keeps the slot where it is.
	s.Run("INSERT INTO people VALUES (2, 20, 'bo')")
	afterInsert := s.Run("SELECT pg_current_wal_lsn()")
	awaitView(t, db, "SELECT * FROM n", "+I[2]")
	harness.Must(t, db.Close())
	if s.Run(s.slotHasPassed(afterInsert)) != "f" {
		t.Fatal("the slot has passed a change that the job has not read")
	}

	// Once both have read all, it follows the log although the table is quiet.
	db = harness.Open(t, folder, s.declare("people", ""))
	s.Run("INSERT INTO noise SELECT generate_series(1, 1000)")
	afterNoise := s.Run("SELECT pg_current_wal_lsn()")
	runUntil(t, db, copyTo(out), func() bool { return s.Run(s.slotHasPassed(afterNoise)) == "t" })
	s.Run("INSERT INTO people VALUES (3, 30, 'cy')")
	runUntil(t, db, copyTo(out), hasLines(out, 3))
	if hasLines(out, 4)() {
		t.Fatal("a row has been written twice")
	}
	awaitView(t, db, "SELECT * FROM n", "+I[3]")

	db.Run("DROP MATERIALIZED VIEW n")
	s.awaitSlots(1)
	db.Run("DROP JOB copier")
	s.awaitSlots(0)
	s.Await("SELECT count(*) FROM pg_publication", "0")
}

func TestDroppingTheTableDropsAStoppedJobsSlot(t *testing.T) {
	s := newSource(t, people)
	out := filepath.Join(t.TempDir(), "copy.json")
	db := harness.Open(t, t.TempDir(), s.declare("people", ""))
	runUntil(t, db, copyTo(out), hasLines(out, 1))
	s.awaitSlots(1)
	db.Run("BEGIN; DROP TABLE people; ROLLBACK")
	s.awaitSlots(1)
	db.Run("DROP TABLE people")
	s.awaitSlots(0)
	db.ExpectError(s.declare("people", "")+copyTo(out), "is gone, and with it the changes")
	s.Run("SELECT pg_create_logical_replication_slot('" + s.Name + "', 'pgoutput')")
	s.Run("CREATE PUBLICATION streamsql_" + s.Name + " FOR TABLE people")
	db.ExpectError(copyTo(out), "has moved past the last checkpoint")
	s.Run("SELECT pg_drop_replication_slot('" + s.Name + "')")
}

func TestAFailedJobLeavesNoSlot(t *testing.T) {
	s := newSource(t, people)
	db := harness.Open(t, t.TempDir(),
		s.declare("people", "")+"CREATE TABLE void (n INT) WITH ('connector' = 'blackhole')")
	db.ExpectError("INSERT INTO void SELECT 1 / (id - 1) FROM people", "zero")
	s.awaitSlots(0)
}

// Each seed is one kill while pgbench runs, which may fall in the snapshot. Some restart PostgreSQL too, so
// this test does not run in parallel with the others.
func TestBalancesAgreeThroughKillsAndRestarts(t *testing.T) {
	s := newSource(t, "")
	harness.Must(t, exec.Command("pgbench", "--initialize", "--quiet", s.URL()).Run())
	s.Run("ALTER TABLE pgbench_history ADD id serial PRIMARY KEY")
	folder, out := t.TempDir(), filepath.Join(t.TempDir(), "history.json")
	declarations := s.declare("pgbench_accounts", "") + s.declare("pgbench_branches", "") +
		s.declare("pgbench_history", "")
	const view = `CREATE MATERIALIZED VIEW IF NOT EXISTS gap AS SELECT a.total - b.total AS gap, a.total
		FROM (SELECT SUM(abalance) AS total FROM pgbench_accounts) a,
		     (SELECT SUM(bbalance) AS total FROM pgbench_branches) b;`
	job := often + fmt.Sprintf(`CREATE TABLE copy (id INT) WITH ('path' = '%s', 'format' = 'debezium-json');
		INSERT INTO copy SELECT id FROM pgbench_history`, out)
	process := harness.Process{Args: []string{harness.Binary(t), "--db", folder, "-c",
		often + declarations + view + job}}
	load := harness.Process{Args: []string{"pgbench", "--no-vacuum", "--client=2", "--rate=200", "--time=3600",
		s.URL()}}
	load.Start(t)
	defer load.Stop(os.Kill)
	defer process.Stop(os.Kill)

	for seed := range harness.Seeds(t, 100) {
		random := rand.New(rand.NewPCG(seed, 0))
		process.Start(t)
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		if seed%10 == 5 {
			server.Restart(t, []os.Signal{syscall.SIGINT, syscall.SIGQUIT}[random.IntN(2)])
			s.Run("")
			load.Stop(os.Kill)
			load.Start(t)
			time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		}
		process.Stop(os.Kill)
		if seed%5 == 4 {
			db := harness.Open(t, folder, declarations+view)
			for range 20 {
				db.Select("SELECT gap FROM gap").Expect("+I[0]").ExpectEnd()
				time.Sleep(5 * time.Millisecond)
			}
			harness.Must(t, db.Close())
		}
	}

	load.Stop(os.Kill)
	s.Await("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'", "0")
	want := strings.Fields(s.Run("SELECT id FROM pgbench_history ORDER BY id"))
	db := harness.Open(t, folder, declarations+view)
	runUntil(t, db, job, hasLines(out, len(want)))
	awaitView(t, db, "SELECT * FROM gap", "+I[0 "+s.Run("SELECT sum(abalance) FROM pgbench_accounts")+"]")
	db.Run(fmt.Sprintf("CREATE TABLE written (after ROW<id INT>) WITH ('path' = '%s', 'format' = 'json')", out))
	written := db.Select("SELECT w.after.id FROM written w ORDER BY 1")
	for _, id := range want {
		written.Expect("+I[" + id + "]")
	}
	written.ExpectEnd()
}
