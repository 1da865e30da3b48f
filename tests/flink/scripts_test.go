package flink

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/types"
)

func eachFile(t *testing.T, pattern string, test func(t *testing.T, content string)) {
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sql"), func(t *testing.T) {
			t.Parallel()
			test(t, read(t, path))
		})
	}
}

func TestExamples(t *testing.T) {
	needCluster(t)
	eachFile(t, "examples/*.sql", compare)
}

// eachCase runs the paragraphs of a file after its first, which declares their tables. Each starts with
// a comment that names it.
func eachCase(t *testing.T, name string, test func(t *testing.T, declarations, statements string)) {
	paragraphs := strings.Split(read(t, "tests/flink/testdata/"+name), "\n\n")
	for _, paragraph := range paragraphs[1:] {
		title, statements, _ := strings.Cut(strings.TrimPrefix(paragraph, "-- "), "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			test(t, paragraphs[0]+"\n", statements)
		})
	}
}

func compareCase(t *testing.T, declarations, statements string) { compare(t, declarations+statements) }

func TestExpressions(t *testing.T) {
	needCluster(t)
	eachCase(t, "expressions.sql", compareCase)
}

func TestStatements(t *testing.T) {
	needCluster(t)
	eachCase(t, "statements.sql", compareCase)
}

func TestTimeBoundsBecomeIntervalJoins(t *testing.T) {
	needCluster(t)
	eachCase(t, "intervals.sql", func(t *testing.T, declarations, query string) {
		compare(t, declarations+query)
		lines := slices.Collect(maps.Keys(runOnFlink(t, exported(t, declarations+"EXPLAIN "+query))))
		has := func(operator string) bool {
			return slices.ContainsFunc(lines, func(line string) bool {
				return strings.HasPrefix(strings.TrimLeft(line, " :+-"), operator+"(")
			})
		}
		if joinsTable := strings.Contains(query, "shelves"); !has("IntervalJoin") || has("Join") && !joinsTable {
			t.Errorf("Flink plans a join that keeps every row:\n%s", strings.Join(lines, "\n"))
		}
	})
}

func TestNexmark(t *testing.T) {
	needCluster(t)
	declarations := nexmarkTables(t)
	eachFile(t, "bench/queries/nexmark/*.sql", func(t *testing.T, content string) {
		query, _, _ := strings.Cut(content, "-- DuckDB:")
		if strings.Contains(query, "-- Flink: cannot run it") || strings.Contains(query, "-- Only the total repeats") {
			t.Skip("Flink has no result to compare")
		}
		compare(t, declarations+query)
	})
}

// nexmarkTables writes a minute of a small auction site. No two bids have the same time or price.
func nexmarkTables(t *testing.T) (declarations string) {
	const events = 3000
	random, lines := rand.New(rand.NewPCG(1, 2)), map[string][]string{}
	at := func(event int) string {
		return time.Date(2024, 1, 1, 0, 0, 0, event*20_000_000, time.UTC).Format("2006-01-02 15:04:05.000")
	}
	add := func(table, format string, args ...any) {
		lines[table] = append(lines[table], fmt.Sprintf(format, args...))
	}
	for event, price := range random.Perm(events) {
		recent := func(every int) int { return max(event/every-random.IntN(8), 0) }
		switch {
		case event%50 == 0:
			add("person", "%d,name%[1]d,mail%[1]d,card%[1]d,city%[1]d,%s,%s,p",
				event/50, []string{"OR", "ID", "WA"}[random.IntN(3)], at(event))
		case event%10 == 1:
			add("auction", "%d,item%[1]d,text%[1]d,1,2,%s,%s,%d,%d,a",
				event/10, at(event), at(event+random.IntN(100)), recent(50), 10+random.IntN(3))
			add("side_input", "%d,label%[1]d", event/5)
		default:
			add("bid", "%d,%d,%d,channel,shop/item/x,%s,b", recent(10), recent(50), price*500, at(event))
		}
	}
	const timed = ", extra STRING, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND"
	folder := t.TempDir()
	for name, columns := range map[string]string{
		"person": "id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, " +
			"ts TIMESTAMP(3)" + timed,
		"auction": "id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT, ts TIMESTAMP(3), " +
			"expires TIMESTAMP(3), seller BIGINT, category BIGINT" + timed,
		"bid": "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, " +
			"ts TIMESTAMP(3)" + timed,
		"side_input": "id BIGINT, label STRING",
	} {
		declarations += fmt.Sprintf("CREATE TABLE %s (%s) WITH ('path' = %s);\n",
			name, columns, types.QuoteText(write(t, folder, name+".csv", lines[name])))
	}
	return declarations
}
