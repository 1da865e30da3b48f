//go:build unix

package crash

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
)

// The logs of a multi-way join have several keys, which must come back from a checkpoint, spilled or not.
func TestAKilledMultiJoinWritesEachRowOnce(t *testing.T) {
	const hinted = "SELECT /*+ MULTI_JOIN(a, b, c) */ a.id, c.id, a.note < b.note FROM a "
	for _, c := range []struct {
		name, format, query string
		rows, width         int
	}{
		{"timed", "csv", hinted + `LEFT JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k
			LEFT JOIN a c WITHIN INTERVAL '9' SECOND ON b.id = c.k`, 30_000, 16},
		{"spilled", "debezium-json", hinted + "JOIN b ON a.k = b.k LEFT JOIN a c ON b.id = c.k", 40_000, 512},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, random := newFolder(t), seeded(t)
			f.writeInputs(c.rows, c.width)
			script, out := jobOf(c.format, c.query), "out."+strings.TrimPrefix(c.format, "debezium-")
			want, took := f.undisturbed(script, out)
			args := func() []string {
				return []string{
					"--db=db", "--memory=64MiB", "--workers=" + strconv.Itoa(1+random.IntN(3)),
					"--set=execution.checkpointing.interval=10ms", "--set=debug.step-rows=4000", "-c", script,
				}
			}
			for range kills(t) {
				f.killAfter(moment(random, took), f.start(args()...))
				if !bytes.HasPrefix(want, f.read(out)) {
					t.Fatal("a killed job left rows that an undisturbed one does not write")
				}
			}
			f.succeed(args()...)
			f.expectContent(out, want)
		})
	}
}
