package flink

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/tests/internal/oracle"
)

// eachPatternScript draws scripts that have several random patterns each. All have a WITHIN, without which Flink
// loses the matches that wait at the end of the input.
func eachPatternScript(t *testing.T, test func(t *testing.T, script string)) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := oracle.New(seed, oracle.Stream)
			g.Timed = true
			stream := g.Tables[0]
			for range 60 {
				stream.Insert(g.Rand)
			}
			path := write(t, t.TempDir(), "t.csv", oracle.Lines(oracle.TableColumns, stream.Rows))
			script := fmt.Sprintf("CREATE TABLE %s %s WITH ('path' = %s);\n", stream.Name, stream.Definition(),
				types.QuoteText(path))
			var queries []string
			for len(queries) < 6 {
				query := g.Match(g.Scan(stream)).SQL
				if strings.Contains(query, "WITHIN") && !optionalAfterGreedy.MatchString(query) &&
					!ambiguous.MatchString(query) {
					queries = append(queries, fmt.Sprintf("SELECT %d, CAST(c0 AS STRING), CAST(c1 AS STRING), "+
						"CAST(c2 AS STRING), c3 FROM (%s)", len(queries), query))
				}
			}
			test(t, script+strings.Join(queries, " UNION ALL "))
		})
	}
}

var (
	optionalAfterGreedy = regexp.MustCompile(`([+*]|,\d}) [A-Z][?*]`)
	// ambiguous patterns can share out the same rows in two ways, between which Flink has no rule.
	ambiguous = regexp.MustCompile(`PATTERN \([^)]*\? [^)]*[*+?,]`)
)

func TestPatternsMeanTheSameOnceExported(t *testing.T) {
	eachPatternScript(t, func(t *testing.T, script string) {
		translated := exported(t, script)
		expectSame(t, runHere(t, script), runHere(t, translated.String()), translated)
	})
}

func TestPatterns(t *testing.T) {
	needCluster(t)
	eachPatternScript(t, compare)
}
