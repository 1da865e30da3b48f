//go:build unix

package crash

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// TestAJobThatIsKilledWhileItChangesLosesNothing compares with the same change when nothing disturbs it.
func TestAJobThatIsKilledWhileItChangesLosesNothing(t *testing.T) {
	const grouped = "SELECT k / 7, COUNT(*), MIN(note) < MAX(note) FROM a GROUP BY 1"
	for _, c := range []struct {
		name, format, old, query string
		rows, width              int
		memory                   string
	}{
		{"wider bound", "csv", intervalJoin, strings.Replace(intervalJoin, "'5'", "'90'", 1), 40_000, 16, "1GiB"},
		{"corrected", "debezium-json", grouped, strings.Replace(grouped, "/ 7", "/ 5", 1), 20_000, 16, "1GiB"},
		{"spilled", "csv", unboundedJoin, unboundedJoin + " AND a.id <> b.id", 50_000, 512, "64MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, long := os.LookupEnv("STREAMSQL_KILLS"); !long && c.name == "spilled" {
				t.Skip("it is slow; STREAMSQL_KILLS switches it on")
			}
			f, random := newFolder(t), seeded(t)
			f.writeInputs(c.rows, c.width)
			out := "out." + strings.TrimPrefix(c.format, "debezium-")
			args := func(query, interval string) []string {
				return []string{
					"--db=db", "--memory=" + c.memory, "--workers=" + strconv.Itoa(1+random.IntN(3)),
					"--set=pipeline.on-change=continue", "--set=execution.checkpointing.interval=" + interval,
					"--set=debug.step-rows=" + strconv.Itoa(c.rows/10), "-c", jobOf(c.format, query),
				}
			}
			whole, faulty := f.read("a.csv"), "\n"+strconv.Itoa(c.rows*9/10)+","
			f.write("a.csv", bytes.Replace(whole, []byte(faulty), []byte(faulty+"fault"), 1))
			f.expect(1, "a.csv, line", args(c.old, "1ns")...)
			f.write("a.csv", whole)
			stopped := f.read(out)
			must(t, os.Rename(f.path("db"), f.path("stopped")))
			reset := func() {
				f.remove("db")
				must(t, os.CopyFS(f.path("db"), os.DirFS(f.path("stopped"))))
				f.write(out, stopped)
			}

			reset()
			began := time.Now()
			f.expect(0, "now runs the new query", args(c.query, "10ms")...)
			took, want := time.Since(began), f.read(out)
			reset()
			for left := kills(t); left > 0; {
				delay := time.Duration(random.Float64() * float64(took))
				if !f.killAfter(delay, f.start(args(c.query, "10ms")...)) {
					f.expectContent(out, want)
					reset()
					continue
				}
				left--
				if !bytes.HasPrefix(want, f.read(out)) {
					t.Fatal("a killed job left rows that an undisturbed one does not write")
				}
			}
			f.succeed(args(c.query, "10ms")...)
			f.expectContent(out, want)
		})
	}
}

func TestAJobOfFormat1IsChangedOnceItHasBeenResumed(t *testing.T) {
	old, fresh := unpack(t, oneJob), unpack(t, oneJob)
	fresh.remove("db", "out")
	fresh.succeed(fixtureFlags...)
	changed := append(slices.Clone(fixtureFlags), "--set=pipeline.on-change=continue", "--set=state.key-buckets=8")
	old.expect(1, "run it once as it was", changed...)

	whole := old.read("a.csv")
	old.write("a.csv", bytes.Replace(whole, []byte("\n1400,"), []byte("\nfault,"), 1))
	old.expect(1, "a.csv, line 1401", fixtureFlags...)
	old.write("a.csv", whole)
	old.expect(0, "rebuilds the state", changed...)
	old.expectResults(fresh.results())
}
