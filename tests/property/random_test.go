package property

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/tests/internal/oracle"
)

func oneWorker(s *settings.Settings) { s.Workers = 1 }

// varied draws the settings that must not show in a result.
func varied(g *oracle.Generator) func(*settings.Settings) {
	return func(s *settings.Settings) {
		s.Workers, s.StepRows = 1+g.IntN(4), 1+g.IntN(7)
		if algorithm := g.IntN(len(plan.BoundedAlgorithms) + 1); algorithm < len(plan.BoundedAlgorithms) {
			s.JoinAlgorithm = string(plan.BoundedAlgorithms[algorithm])
		}
	}
}

func answer(q oracle.Query) table { return tableOf(oracle.Lines(q.Columns, q.Answer())) }

// queriesPerSeed share one database and its changes, which cost more than a query does.
const queriesPerSeed = 10

// follower is a query with a cursor, and the table that the cursor's changes have built.
type follower struct {
	oracle.Query
	name    string
	applied table
}

// After every insert, update and delete, a cursor's changelog is the same under any settings and
// leaves the oracle's answer. At the end so do a materialized view and a bounded query.
func TestChangingTables(t *testing.T) {
	eachSeed(t, 100, func(t *testing.T, seed uint64) {
		g := oracle.New(seed, oracle.Stream, oracle.Keyed, oracle.Keyed, oracle.Plain)
		plain, other := newSession(t, oneWorker), newSession(t, varied(g))
		both := func(sql string) []change {
			changes := plain.run(sql)
			other.expectSame(changes, other.run(sql))
			return changes
		}
		for _, stored := range g.Tables {
			both(stored.Create())
			for range g.IntN(4) {
				both(stored.Insert(g.Rand))
			}
		}
		followers := make([]follower, queriesPerSeed)
		for i := range followers {
			followers[i] = follower{g.Query(1 + g.IntN(4)), fmt.Sprint("c", i), table{}}
			both(fmt.Sprintf("DECLARE %s CURSOR FOR %s", followers[i].name, followers[i].SQL))
			other.run(fmt.Sprintf("CREATE MATERIALIZED VIEW kept_%s AS %s", followers[i].name, followers[i].SQL))
		}
		for range 16 {
			both(g.Tables[g.IntN(len(g.Tables))].Change(g.Rand))
			for _, f := range followers {
				plain.expect("the applied changelog", answer(f.Query),
					plain.apply(f.applied, both("FETCH ALL FROM "+f.name)))
			}
		}
		both("SET 'execution.runtime-mode' = 'batch'")
		for _, f := range followers {
			other.expect("the view", f.applied, other.apply(table{}, other.run("SELECT * FROM kept_"+f.name)))
			for _, s := range []*session{plain, other} {
				s.expect("the bounded result", f.applied, s.apply(table{}, s.run(f.SQL)))
			}
		}
	})
}

// Over files, with interval joins and windows, the changelog is always the same and leaves the
// oracle's answer. So do mini-batches and batch mode.
func TestFiles(t *testing.T) {
	eachSeed(t, 100, func(t *testing.T, seed uint64) {
		g := oracle.New(seed, oracle.Stream, oracle.Stream, oracle.Stream, oracle.Plain)
		g.Timed = true
		inputs := 1 + g.IntN(4)
		plain, other := newSession(t, oneWorker), newSession(t, varied(g))
		folder := t.TempDir()
		for _, stored := range g.Tables {
			for range g.IntN(48 / inputs) {
				stored.Insert(g.Rand)
			}
			declaration := declareFile(t, folder, stored)
			plain.run(declaration)
			other.run(declaration)
		}
		other.run("SET 'table.exec.mini-batch.size' = '5'")
		for range queriesPerSeed {
			query := g.Query(inputs)
			want, changes := answer(query), plain.run(query.SQL)
			plain.expect("the applied changelog", want, plain.apply(table{}, changes))
			if readsOnlyStreams := !strings.Contains(query.SQL, "t3"); readsOnlyStreams {
				other.expectSame(changes, other.run(query.SQL))
			}
			for _, setting := range [][2]string{{"table.exec.mini-batch.enabled", "true"},
				{"execution.runtime-mode", "batch"}} {
				script := fmt.Sprintf("SET '%s' = '%s'; %s; RESET '%[1]s'", setting[0], setting[1], query.SQL)
				other.expect("the result under "+setting[0], want, other.apply(table{}, other.run(script)))
			}
		}
	})
}

func declareFile(t *testing.T, folder string, stored *oracle.Table) string {
	path := filepath.Join(folder, stored.Name+".csv")
	content := strings.Join(append(oracle.Lines(oracle.TableColumns, stored.Rows), ""), "\n")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("/* %s:\n%s*/ CREATE TABLE %s %s WITH ('path' = %s)", stored.Name, content, stored.Name,
		stored.Definition(), types.QuoteText(path))
}
