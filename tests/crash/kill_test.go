//go:build unix

package crash

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// kills is how many processes each case kills.
func kills(t *testing.T) int { return fromEnvironment(t, "STREAMSQL_KILLS", 4) }

// killAfter reports whether the process was still there to be killed. Otherwise it must have succeeded.
func (f folder) killAfter(delay time.Duration, p *process) bool {
	f.Helper()
	defer time.AfterFunc(delay, func() { _ = p.Process.Kill() }).Stop() // it may have just ended
	status := p.status()
	if status > 0 {
		f.Fatalf("status %d:\n%s", status, &p.stderr)
	}
	return status < 0
}

// moment favours early ones, which fall in recovery, as much as later ones.
func moment(random *rand.Rand, span time.Duration) time.Duration {
	share := random.Float64()
	return time.Duration(share * share * float64(span))
}

func TestKilledJobsWriteEachRowOnce(t *testing.T) {
	const (
		ample        = "--memory=1GiB"
		least        = "--memory=64MiB" // of which state gets half
		groups       = "SELECT k, COUNT(*), MIN(note) < MAX(note) FROM a GROUP BY k"
		joinedGroups = `SELECT a.k / 7, COUNT(b.id), MAX(a.note) < MIN(b.note)
			FROM a LEFT JOIN b ON a.k = b.k GROUP BY 1`
		hopping = `SELECT k / 100, COUNT(DISTINCT k), MIN(note) < '01'
			FROM TABLE(HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '6' SECOND))
			GROUP BY 1, window_start, window_end`
	)
	for _, c := range []struct {
		name, format, query string
		rows, width         int
		memory              string
	}{
		{"interval join", "csv", intervalJoin, 100_000, 16, ample},
		{"updating join and aggregate", "debezium-json", joinedGroups, 20_000, 16, ample},
		{"window", "csv", hopping, 100_000, 16, ample},
		{"spilled join", "csv", unboundedJoin, 80_000, 512, least},
		{"spilled aggregate", "debezium-json", groups, 60_000, 512, least},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, random := newFolder(t), seeded(t)
			f.writeInputs(c.rows, c.width)
			script, out := jobOf(c.format, c.query), "out."+strings.TrimPrefix(c.format, "debezium-")
			want, took := f.undisturbed(script, out)
			args := func() []string {
				return []string{
					"--db=db", c.memory, "--workers=" + strconv.Itoa(1+random.IntN(3)),
					"--set=execution.checkpointing.interval=10ms",
					"--set=debug.step-rows=" + strconv.Itoa(1000+random.IntN(8000)), "-c", script,
				}
			}
			for left := kills(t); left > 0; {
				if f.killAfter(moment(random, took), f.start(args()...)) {
					if left--; !bytes.HasPrefix(want, f.read(out)) {
						t.Fatal("a killed job left rows that an undisturbed one does not write")
					}
					continue
				}
				f.expectContent(out, want)
				f.remove("db", out)
			}
			f.succeed(args()...)
			f.expect(0, "already finished", args()...)
			f.expectContent(out, want)
		})
	}
}

func TestKilledWritersLeaveViewsInStepWithTheirTables(t *testing.T) {
	f, random := newFolder(t), seeded(t)
	f.succeed("--db=db", "-c", `CREATE TABLE t (k INT, n INT, PRIMARY KEY (k) NOT ENFORCED);
		CREATE MATERIALIZED VIEW pairs AS SELECT x.k, y.n FROM t x JOIN t y ON x.n = y.k;
		CREATE MATERIALIZED VIEW sums AS SELECT MOD(k, 3) AS g, SUM(n) AS total FROM pairs GROUP BY 1`)
	var writes strings.Builder
	for range 5000 {
		// Each statement keeps the sum of n at zero, so that half of one would show.
		k, n := 1+random.IntN(50), random.IntN(50)
		fmt.Fprintf(&writes, "INSERT INTO t VALUES (%d, %d), (%d, %d);\n", k, n, -k, -n)
		fmt.Fprintf(&writes, "DELETE FROM t WHERE ABS(k) = %d;\n", random.IntN(200))
	}
	f.write("writes.sql", []byte(writes.String()))
	ask := func(query string) string { return f.succeed("--db=db", "--format=csv", "-c", query) }
	for range kills(t) {
		f.killAfter(moment(random, 500*time.Millisecond), f.start("--db=db", "writes.sql"))
		kept := ask("SELECT * FROM sums ORDER BY g; SELECT COALESCE(SUM(n), 0) AS n FROM t")
		computed := ask(`SELECT MOD(x.k, 3) AS g, SUM(y.n) AS total FROM t x JOIN t y ON x.n = y.k
			GROUP BY 1 ORDER BY g; SELECT 0 AS n`)
		if kept != computed {
			t.Fatalf("the database has\n%s\nand should have\n%s", kept, computed)
		}
	}
}

func TestSignalsStopAJobWithACheckpoint(t *testing.T) {
	f := newFolder(t)
	const distinct = `CREATE STREAM i (n INT, pt AS PROCTIME()) WITH ('path' = 'in.csv', 'follow' = 'true');
		CREATE TABLE o (n INT) WITH ('path' = 'out.csv'); CREATE TABLE seen (n INT) WITH ('connector' = 'print');
		CREATE VIEW firsts AS SELECT n
			FROM (SELECT n, ROW_NUMBER() OVER (PARTITION BY n ORDER BY pt) AS r FROM i) WHERE r = 1;
		EXECUTE STATEMENT SET BEGIN INSERT INTO o SELECT n FROM firsts; INSERT INTO seen SELECT n FROM firsts; END`
	var input string
	for i, c := range []struct {
		signal os.Signal
		status int
		want   string
	}{{syscall.SIGINT, 130, "0\n"}, {syscall.SIGTERM, 0, "0\n1\n"}} {
		input += fmt.Sprintf("0\n%d\n", i)
		f.write("in.csv", []byte(input))
		p := f.startAndAwait(fmt.Sprintf("+I[%d]", i), "--db=db", "--set=execution.checkpointing.interval=1h", "-c",
			distinct)
		f.expect(1, "another process", "--db=db", "-c", "SELECT 1")
		must(t, p.Process.Signal(c.signal))
		if got := p.status(); got != c.status || !strings.Contains(p.stderr.String(), "stopped with a checkpoint") {
			t.Fatalf("%v: status %d, want %d:\n%s", c.signal, got, c.status, &p.stderr)
		}
		f.expectContent("out.csv", []byte(c.want))
	}
}
