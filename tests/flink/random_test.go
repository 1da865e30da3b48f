package flink

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/flink/export"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/tests/internal/oracle"
)

// beyondFlink matches the refusals of what the oracle draws and Flink cannot run.
var beyondFlink = regexp.MustCompile(`no longer an event time|cannot filter a stream by ROW_NUMBER|` +
	`directly after a greedy one|` +
	`no ASOF JOIN|an OFFSET over rows|only ON TRUE|ignores an ORDER BY inside|` +
	`keep (DENSE_)?RANK over a stream|an OVER|FILTER with OVER`)

// eachRandomScript draws, for each seed, some files and one query over them. One in five is in batch mode.
func eachRandomScript(t *testing.T, test func(t *testing.T, script string, translated *export.Exporter)) {
	given := cmp.Or(os.Getenv("STREAMSQL_SEEDS"), "300")
	if !strings.Contains(given, "-") {
		given = "0-" + given
	}
	var first, end uint64
	_, err := fmt.Sscanf(given, "%d-%d", &first, &end)
	must(t, err)
	for seed := first; seed < end; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := oracle.New(seed, oracle.Stream, oracle.Stream, oracle.Stream, oracle.Plain)
			g.Timed = true
			inputs, folder, script := 2+g.IntN(2), t.TempDir(), ""
			for _, stored := range g.Tables {
				for range 4 + g.IntN(48/inputs) {
					stored.Insert(g.Rand)
				}
				path := write(t, folder, stored.Name+".csv", oracle.Lines(oracle.TableColumns, stored.Rows))
				script += fmt.Sprintf("CREATE TABLE %s %s WITH ('path' = %s);\n",
					stored.Name, stored.Definition(), types.QuoteText(path))
			}
			if seed%5 == 4 {
				script += "SET 'execution.runtime-mode' = 'batch';\n"
			}
			query := g.Query(inputs).SQL
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(query)
				}
			})
			translated := export.New(t.Context(), settings.Default())
			err := translated.Add(script + query)
			if err != nil && beyondFlink.MatchString(err.Error()) {
				t.Skip(err)
			}
			must(t, err)
			test(t, script+query, translated)
		})
	}
}

// An exported script is one that runs here too, so this much needs no Flink.
func TestRandomQueriesMeanTheSameOnceExported(t *testing.T) {
	eachRandomScript(t, func(t *testing.T, script string, translated *export.Exporter) {
		expectSame(t, runHere(t, script), runHere(t, translated.String()), translated)
	})
}

func TestRandomQueries(t *testing.T) {
	needCluster(t)
	eachRandomScript(t, func(t *testing.T, script string, translated *export.Exporter) {
		expectSame(t, runHere(t, script), runOnFlink(t, translated), translated)
	})
}
