package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// edits are families of queries that give two integers. A query takes one choice from each {..|..}, and an
// edit takes others. The streams are a, b and c, the changing table is v, and d.csv is a bounded file.
var edits = []string{
	`SELECT a.n, {b.n|b.n + 1|a.k|b.k|b.id} FROM a {|LEFT|RIGHT|FULL} JOIN b
		WITHIN INTERVAL '{2|4|9}' SECOND ON a.k = b.k {|WHERE a.n > 2|AND b.n < 6}`,
	`SELECT a.n, b.n AS m FROM a {|LEFT|FULL} JOIN b ON a.k = b.k
		AND b.ts BETWEEN a.ts {- INTERVAL '6'|+ INTERVAL '1'} SECOND AND a.ts + INTERVAL '{2|7}' SECOND`,
	`SELECT a.n, b.n AS m FROM a {|LEFT} JOIN b WITHIN INTERVAL '{3|5}' SECOND ON a.k = b.k
		{|JOIN c WITHIN INTERVAL '4' SECOND ON a.k = c.k|LEFT JOIN c WITHIN INTERVAL '6' SECOND ON a.k = c.k|
		JOIN 'd.csv' d ON a.k = d.k|LEFT JOIN v FOR SYSTEM_TIME AS OF a.ts ON a.k = v.k}`,
	`SELECT a.n, {e.n|c.n} AS m FROM a JOIN b WITHIN INTERVAL '{2|4}' SECOND ON a.k = b.k
		JOIN c WITHIN INTERVAL '{2|4}' SECOND ON b.k = c.k
		{|LEFT} JOIN a e WITHIN INTERVAL '{2|5}' SECOND ON a.k = e.k`,
	`SELECT /*+ MULTI_JOIN(a, b, c) */ a.n, {c.n|c.n + 1|b.k} AS m FROM a {|LEFT} JOIN b
		WITHIN INTERVAL '{2|5}' SECOND ON a.k = b.k {|LEFT} JOIN c WITHIN INTERVAL '{3|6}' SECOND ON b.n = c.n`,
	`SELECT {|/*+ MULTI_JOIN(a, v) */} a.n, {v.n|v.n + 1} AS m FROM a {|LEFT} JOIN v ON a.k = v.k
		{|JOIN c ON a.n = c.n AND a.k = c.k|LEFT JOIN c ON v.n = c.n AND c.k = 1}`,
	`SELECT a.n, {b.n|b.id} AS m FROM a ASOF {|LEFT} JOIN b {|WITHIN INTERVAL '3' SECOND|WITHIN INTERVAL '8' SECOND}
		ON a.k = b.k AND a.ts {>=|>|<=|<} b.ts`,
	`SELECT a.n, {e.n|e.n + 1} AS m FROM a ASOF {|LEFT} JOIN {b|v} e ON a.k = e.k AND a.n {>=|<} e.n`,
	`SELECT {|/*+ EARLY_FIRE('delay' = '2 s') */|/*+ EARLY_FIRE('delay' = '4 s') */} a.n, b.n AS m
		FROM a {LEFT|FULL} JOIN b WITHIN INTERVAL '{5|9}' SECOND ON a.k = b.k`,
	`SELECT k, {n|id} FROM a WHERE n {>|<=} (SELECT {AVG|MAX}(n) FROM {b|v})`,
	`SELECT k, n FROM a WHERE {|NOT} EXISTS
		(SELECT 1 FROM {b|c} e WHERE e.k = a.k AND e.ts BETWEEN a.ts AND a.ts + INTERVAL '{3|8}' SECOND)`,
	`SELECT a.n, {e.n|e.k} AS m FROM a {|LEFT|FULL} JOIN {b|v} e ON a.k = e.k {|AND a.n < e.n}`,
	`SELECT a.n, {d.k|a.k} AS m FROM a {|LEFT|FULL} JOIN 'd.csv' d ON a.k = d.k {|WHERE a.n > 3}`,
	`SELECT a.n, {v.n|v.id} AS m FROM a {|LEFT} JOIN v FOR SYSTEM_TIME AS OF a.ts ON a.k = v.k {|WHERE a.n > 3}`,
	`SELECT {k|k + 1}, {SUM(n)|SUM(n) + COUNT(*)|MAX(n)|COUNT(DISTINCT n)} FROM {a|v} {|WHERE n > 2} GROUP BY k
		{|HAVING COUNT(*) > 2}`,
	`SELECT COUNT(*), {SUM(a.n)|MIN(b.n)} FROM a {|LEFT} JOIN b WITHIN INTERVAL '{2|6}' SECOND ON a.k = b.k`,
	`SELECT k, {SUM(n)|SUM(n) * 2|SUM(n) + COUNT(*)} FROM
		{TUMBLE(TABLE a, DESCRIPTOR(ts), |HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, |
		CUMULATE(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, |SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), }
		INTERVAL '{4|10}' SECOND) {|WHERE n > 1} GROUP BY k, window_start, window_end`,
	`WITH j AS (SELECT a.k, a.ts, b.n FROM a {|LEFT} JOIN b WITHIN INTERVAL '{2|5}' SECOND ON a.k = b.k)
		SELECT COUNT(*), {SUM(n)|MAX(k)} FROM TUMBLE(TABLE j, DESCRIPTOR(ts), INTERVAL '{5|12}' SECOND)
		GROUP BY window_start, window_end`,
	`SELECT l.n, {r.n|r.id} AS m FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '8' SECOND) l {|LEFT|FULL} JOIN
		TUMBLE(TABLE {b|c}, DESCRIPTOR(ts), INTERVAL '8' SECOND) r ON l.k = r.k AND l.window_end = r.window_end`,
	`SELECT k, n FROM (SELECT k, n, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY n {|DESC}) AS r
		FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '{5|9}' SECOND)) WHERE r <= {1|2}`,
	`SELECT k, {n|id} FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY {ts|ts DESC|n DESC}) AS r
		FROM a {|WHERE n > 2}) WHERE r <= {1|2}`,
	`SELECT k, {SUM(n)|MAX(n)|COUNT(DISTINCT n)} OVER (PARTITION BY k ORDER BY {ts|ts|ts|n} RANGE {CURRENT ROW|
		UNBOUNDED PRECEDING}) {|+ 1} FROM a {|WHERE n > 2}`,
	`SELECT k, total {|+ 1} FROM (SELECT * FROM a {|WHERE n > 2}) MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts, n
		MEASURES {SUM(n)|MAX(B.n)} AS total AFTER MATCH SKIP {TO NEXT ROW|TO NEXT ROW|PAST LAST ROW} PATTERN (A B*? C)
		WITHIN INTERVAL '{5|14}' SECOND DEFINE C AS n {>|=} A.n)`,
	`SELECT k, {SUM(n)|MIN(n)} OVER (PARTITION BY k ORDER BY ts RANGE BETWEEN INTERVAL '{3|9}' SECOND PRECEDING
		AND {CURRENT ROW|INTERVAL '4' SECOND FOLLOWING}) {|+ 1} FROM a {|WHERE n > 2}`,
	`SELECT k, {n|n * 2} FROM a {|WHERE n > 4} {|UNION ALL SELECT k, n FROM b|UNION SELECT k, n FROM c}`,
}

var choices = regexp.MustCompile(`\{[^}]*}`)

// drawEdits returns some queries of one family, each of which differs from the last in one choice or two.
func drawEdits(random *rand.Rand, family string, count int) (queries []string) {
	sets := choices.FindAllString(family, -1)
	picks := make([]int, len(sets))
	for i := range picks {
		picks[i] = random.IntN(60)
	}
	for len(queries) < count {
		next := 0
		query := choices.ReplaceAllStringFunc(family, func(set string) string {
			options := strings.Split(strings.Trim(set, "{}"), "|")
			next++
			return options[picks[next-1]%len(options)]
		})
		if len(queries) == 0 || query != queries[len(queries)-1] {
			queries = append(queries, query)
		}
		for range 1 + random.IntN(2) {
			picks[random.IntN(len(picks))] = random.IntN(60)
		}
	}
	return queries
}

const (
	editedColumns = "id INT, k INT, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND"
	editedTables  = "CREATE STREAM a (" + editedColumns + ") WITH ('path' = 'a', 'format' = 'csv');" +
		"CREATE STREAM b (" + editedColumns + ") WITH ('path' = 'b.csv');" +
		"CREATE STREAM c (" + editedColumns + ") WITH ('path' = 'c.csv');" +
		"CREATE TABLE v (" + editedColumns + ", PRIMARY KEY (k) NOT ENFORCED) " +
		"WITH ('path' = 'v.json', 'format' = 'debezium-json');" +
		"CREATE TABLE o (x BIGINT, y BIGINT) WITH ('connector' = 'print');" +
		"CREATE TABLE seen (id INT) WITH ('connector' = 'print', 'print-identifier' = 'seen');"
)

// writeEditedInputs writes rows of which a few are late, and returns the IDs of those of a, which is two files.
func (u *user) writeEditedInputs(random *rand.Rand, rows int) (ids []int) {
	files := map[string]string{"d.csv": dimensionFile}
	for id := range rows {
		name := []string{"a/1.csv", "a/2.csv", "b.csv", "b.csv", "c.csv", "v.json"}[random.IntN(6)]
		if name == "c.csv" && id > rows*3/4 {
			name = "a/1.csv" // so that one stream ends early
		}
		second := 60 + id/2 - random.IntN(3)
		if random.IntN(15) == 0 {
			second -= 8
		}
		k, n := random.IntN(4), random.IntN(9)
		at := time.Date(2024, 1, 1, 0, 0, second, 0, time.UTC).Format(time.DateTime)
		line := fmt.Sprintf("%d,%d,%d,%s\n", id, k, n, at)
		if name == "v.json" {
			line = fmt.Sprintf(`{"op":"c","after":{"id":%d,"k":%d,"n":%d,"ts":"%s"}}`+"\n", id, k, n, at)
		}
		files[name] += line
		if strings.HasPrefix(name, "a/") {
			ids = append(ids, id)
		}
	}
	u.must(os.MkdirAll("a", 0o700))
	for name, content := range files {
		u.write(name, content)
	}
	return ids
}

// stopper collects what a job prints, and stops it once that holds some text.
type stopper struct {
	strings.Builder
	at     string
	cancel func()
}

func (s *stopper) Write(printed []byte) (int, error) {
	if strings.Contains(string(printed), s.at) {
		s.cancel()
	}
	return s.Builder.Write(printed)
}

const toTheEnd = -1

// runUntil runs a query as a job until it has read the row of a with some ID, and returns its changes.
func (u *user) runUntil(job, query string, id, stepRows int) (changes []string) {
	u.Helper()
	ctx, cancel := context.WithCancel(u.Context())
	defer cancel()
	out := &stopper{at: fmt.Sprintf("seen> +I[%d]", id), cancel: cancel}
	u.db.host.Stdout = out
	u.run(fmt.Sprintf("SET 'pipeline.name' = '%s'; SET 'debug.step-rows' = '%d'", job, stepRows))
	err := u.try(ctx, withTracer("INSERT INTO o "+query), &transcript{})
	if stopped := errors.Is(err, context.Canceled); stopped != (id != toTheEnd) || err != nil && !stopped {
		u.Fatalf("%s\nended with %v", query, err)
	}
	for line := range strings.Lines(out.String()) {
		if !strings.HasPrefix(line, "seen") {
			changes = append(changes, strings.TrimSpace(line))
		}
	}
	return changes
}

// tableOf applies printed changes.
func (u *user) tableOf(changes []string) map[string]int {
	u.Helper()
	rows := map[string]int{}
	for _, change := range changes {
		row := change[len("+I"):]
		if change[0] == '+' {
			rows[row]++
			continue
		}
		if rows[row] == 0 {
			u.Fatalf("%s retracts a row that is not there, in %q", change, changes)
		}
		rows[row]--
	}
	maps.DeleteFunc(rows, func(_ string, count int) bool { return count == 0 })
	return rows
}

func (u *user) updates(query string) bool {
	return strings.Contains(u.run("EXPLAIN " + query)[0], "[updating")
}

// TestAChangedJobGoesOnAsIfItsQueryHadAlwaysRun draws a query, edits and moments. From the last moment on, the
// job must write just what the last query does when it runs from the start, after any corrections.
// STREAMSQL_SEEDS sets the number of draws for each family.
func TestAChangedJobGoesOnAsIfItsQueryHadAlwaysRun(t *testing.T) {
	seeds, err := strconv.Atoi(os.Getenv("STREAMSQL_SEEDS"))
	if err != nil {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, u := rand.New(rand.NewPCG(uint64(seed), 13)), newUser(t)
			ids := u.writeEditedInputs(random, 150)
			u.run(editedTables + "SET 'pipeline.on-change' = 'continue'; SET 'late-rows' = 'allow'")
			for i, family := range edits {
				queries := drawEdits(random, family, 2+random.IntN(3)/2)
				if random.IntN(10) == 0 {
					queries[0] = drawEdits(random, edits[random.IntN(len(edits))], 1)[0]
				}
				// Rows that are this far apart are read in the order of their IDs.
				first := random.IntN(len(ids) - 20)
				moments := []int{ids[first], ids[first+15+random.IntN(5)]}[:len(queries)-1]
				u.checkEdits(fmt.Sprint("family ", i), queries, moments, 1+random.IntN(40))
			}
		})
	}
}

func (u *user) checkEdits(job string, queries []string, moments []int, stepRows int) {
	last := queries[len(queries)-1]
	var before []string
	for i, moment := range moments {
		before = append(before, u.runUntil(job, queries[i], moment, 1)...)
	}
	after := u.runUntil(job, last, toTheEnd, stepRows)
	wantBefore := u.runUntil(job+" anew", last, moments[len(moments)-1], 1)
	wantAfter := u.runUntil(job+" anew", last, toTheEnd, stepRows)

	corrections := 0
	if u.updates(last) || u.updates(queries[len(queries)-2]) {
		corrections = max(len(after)-len(wantAfter), 0)
	}
	describe := fmt.Sprintf("%s, changed at %v:\n%s", job, moments, strings.Join(queries, "\n"))
	if !slices.Equal(after[corrections:], wantAfter) {
		u.Errorf("%s\nwrote %q\nwant  %q", describe, after, wantAfter)
	}
	// Where two append-only results follow each other, the rows of the first stay as they are.
	for i := range moments {
		if !u.updates(queries[i]) && !u.updates(queries[i+1]) {
			return
		}
	}
	got, want := u.tableOf(append(before, after[:corrections]...)), u.tableOf(wantBefore)
	if !maps.Equal(got, want) {
		u.Errorf("%s\nwas corrected to %v\nwant %v", describe, got, want)
	}
}
