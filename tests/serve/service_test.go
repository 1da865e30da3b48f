package serve

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

func TestViewsAndJobsGoOnAfterEachRestart(t *testing.T) {
	s := newServer(t)
	s.write("start.sql", `CREATE STREAM IF NOT EXISTS numbers (n INT) WITH ('path' = 'in.csv', 'follow' = 'true');
		CREATE TABLE IF NOT EXISTS doubles (n INT) WITH ('path' = 'out.csv');
		CREATE MATERIALIZED VIEW IF NOT EXISTS total AS SELECT SUM(n) AS n FROM numbers;
		SET 'pipeline.name' = 'doubling';
		SET 'execution.checkpointing.interval' = '20 ms';
		INSERT INTO doubles SELECT 2 * n FROM numbers`)
	awaitOutput := func(want string) { harness.Await(t, want, func() bool { return s.read("out.csv") == want }) }
	s.write("in.csv", "1\n")
	s.start("start.sql")
	awaitOutput("2\n")
	s.stop(os.Kill)

	s.write("in.csv", "1\n2\n")
	s.start()
	awaitOutput("2\n4\n")
	c := s.connect()
	c.expect("STOP JOB doubling; TABLE total", "3")
	if status := s.stop(syscall.SIGTERM); status != 0 {
		t.Errorf("the exit status is %d", status)
	}
	c.expectState("SELECT 1", "57P01")

	s.write("in.csv", "1\n2\n3\n")
	s.start("start.sql")
	c = s.connect()
	c.expect("TABLE total", "6")
	c.await("SHOW JOBS", "stopped")
	c.run("START JOB doubling")
	awaitOutput("2\n4\n6\n")
}

func TestABackupOfALiveServerCanBeServed(t *testing.T) {
	s := startServer(t, "--files", ".", "-c", `CREATE TABLE t (a INT); INSERT INTO t VALUES (1);
		CREATE MATERIALIZED VIEW total AS SELECT SUM(a) AS a FROM t`)
	c, undecided := s.connect(), s.connect()
	undecided.run("BEGIN; INSERT INTO t VALUES (10)")
	c.run("INSERT INTO t VALUES (2); BACKUP TO 'backups/monday'; INSERT INTO t VALUES (100)")
	undecided.run("COMMIT")
	restored := startServer(t, "--db", filepath.Join(s.folder, "backups", "monday"))
	restored.connect().expect("INSERT INTO t VALUES (4); TABLE total", "7")
}
