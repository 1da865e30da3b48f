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

// After every insert, update and delete, a cursor's changelog, a view and a bounded query all agree
// with the oracle.
func TestChangingTables(t *testing.T) {
	eachSeed(t, 400, func(t *testing.T, seed uint64) {
		g := oracle.New(seed, oracle.Stream, oracle.Keyed, oracle.Keyed, oracle.Plain)
		query := g.Query(1 + g.IntN(4))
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
		both("DECLARE c CURSOR FOR " + query.SQL)
		other.run("CREATE MATERIALIZED VIEW kept AS " + query.SQL)
		applied := table{}
		for range 16 {
			both(g.Tables[g.IntN(len(g.Tables))].Change(g.Rand))
			plain.expect("the applied changelog", answer(query), plain.apply(applied, both("FETCH ALL FROM c")))
		}
		other.expect("the view", applied, other.apply(table{}, other.run("SELECT * FROM kept")))
		for _, s := range []*session{plain, other} {
			s.run("SET 'execution.runtime-mode' = 'batch'")
			s.expect("the bounded result", applied, s.apply(table{}, s.run(query.SQL)))
		}
	})
}

// Over files, with interval joins and windows, the changelog is always the same and leaves the
// oracle's answer. So do mini-batches and batch mode.
func TestFiles(t *testing.T) {
	eachSeed(t, 400, func(t *testing.T, seed uint64) {
		g := oracle.New(seed, oracle.Stream, oracle.Stream, oracle.Stream, oracle.Plain)
		g.Timed = true
		inputs := 1 + g.IntN(4)
		query := g.Query(inputs)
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
		want, changes := answer(query), plain.run(query.SQL)
		plain.expect("the applied changelog", want, plain.apply(table{}, changes))
		if readsOnlyStreams := !strings.Contains(query.SQL, "t3"); readsOnlyStreams {
			other.expectSame(changes, other.run(query.SQL))
		}
		for _, setting := range []string{"'table.exec.mini-batch.enabled' = 'true'", "'execution.runtime-mode' = 'batch'"} {
			other.run("SET 'table.exec.mini-batch.size' = '5'; SET " + setting)
			other.expect("the result under "+setting, want, other.apply(table{}, other.run(query.SQL)))
		}
	})
}

func declareFile(t *testing.T, folder string, stored *oracle.Table) string {
	path := filepath.Join(folder, stored.Name+".csv")
	content := strings.Join(append(oracle.Lines(oracle.TableColumns, stored.Rows), ""), "\n")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("/* %s:\n%s*/ CREATE TABLE %s %s WITH ('path' = %s)", stored.Name, content, stored.Name, stored.Definition(), types.QuoteText(path))
}
