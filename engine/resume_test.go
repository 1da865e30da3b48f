package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// statefulQueries have every operator that remembers something, over streams a and b, the keyed
// changing table v and the file d.csv. Each gives two integers.
var statefulQueries = map[string]string{
	"interval join": "SELECT a.n, b.n AS m FROM a FULL JOIN b WITHIN INTERVAL '4' SECOND ON a.k = b.k",
	"timed anti join": "SELECT k, n FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.ts BETWEEN a.ts " +
		"AND a.ts + INTERVAL '3' SECOND)",
	"unbounded join": "SELECT a.n, v.n AS m FROM a FULL JOIN v ON a.k = v.k AND a.n < v.n",
	"not in":         "SELECT k, n FROM a WHERE n NOT IN (SELECT n FROM v)",
	"broadcast join": "SELECT a.n, d.k FROM a FULL JOIN 'd.csv' d ON a.k = d.k",
	"temporal join":  "SELECT a.n, v.n AS m FROM a LEFT JOIN v FOR SYSTEM_TIME AS OF a.ts ON a.k = v.k",
	"lookup join":    "SELECT a.n, v.n AS m FROM a LEFT JOIN v FOR SYSTEM_TIME AS OF a.pt ON a.k = v.k",
	"aggregate":      "SELECT MIN(n), COUNT(DISTINCT n) FROM v GROUP BY MOD(k, 2)",
	"global count":   "SELECT COUNT(*), SUM(n) FROM (SELECT n FROM v UNION ALL VALUES (7))",
	"top n":          "SELECT n, r FROM (SELECT n, ROW_NUMBER() OVER (ORDER BY n, k) AS r FROM v) WHERE r <= 2",
	"first by time": "SELECT k, n FROM (SELECT k, n, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) AS r FROM a) " +
		"WHERE r = 1",
	"last by time": "SELECT k, n FROM (SELECT k, n, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS r " +
		"FROM a) WHERE r = 1",
	"hop": "SELECT k, SUM(n) FROM HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '6' " +
		"SECOND) GROUP BY k, window_start, window_end",
	"session": "SELECT k, SUM(n) FROM SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '4' SECOND) " +
		"GROUP BY k, window_start, window_end",
	"window top n": `SELECT k, n FROM (SELECT k, n,
		ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY n) AS r
		FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '5' SECOND)) WHERE r = 1`,
	"limit": "SELECT k, n FROM a LIMIT 5 OFFSET 2",
}

const (
	timedColumns = "k INT, n INT, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND"
	storedInputs = "CREATE STREAM a (" + timedColumns + "); CREATE STREAM b (" + timedColumns + ");" +
		"CREATE TABLE v (" + timedColumns + ", PRIMARY KEY (k) NOT ENFORCED);"
	dimensionFile = "k\n1\n2\n9\n"
)

type event struct {
	table string
	k, n  int
	ts    string
}

func randomEvents(count int) []event {
	random, events := rand.New(rand.NewPCG(3, 4)), make([]event, count)
	for i := range events {
		at := time.Date(2024, 1, 1, 0, 0, i+random.IntN(2), 0, time.UTC)
		events[i] = event{[]string{"a", "a", "b", "v"}[random.IntN(4)], random.IntN(4), random.IntN(9),
			at.Format(time.DateTime)}
	}
	return events
}

func TestViewsAreTheSameWithAndWithoutRestarts(t *testing.T) {
	contents := func(restart bool) map[string][]string {
		u, seen := newUser(t), map[string][]string{}
		u.write("d.csv", dimensionFile)
		u.run(storedInputs)
		for name, query := range statefulQueries {
			u.run(fmt.Sprintf("CREATE MATERIALIZED VIEW `%s` (x, y) AS %s", name, query))
		}
		for i, e := range randomEvents(40) {
			if restart && i%3 == 0 {
				u.reopen()
			}
			u.run(fmt.Sprintf("INSERT INTO %s VALUES (%d, %d, TIMESTAMP '%s'); DELETE FROM v WHERE n = %d", e.table,
				e.k, e.n, e.ts, i%9))
			for name := range statefulQueries {
				seen[name] = append(seen[name], strings.Join(u.run("SELECT * FROM `"+name+"` ORDER BY x, y"), ","))
			}
		}
		return seen
	}
	want, got := contents(false), contents(true)
	for name := range statefulQueries {
		if !slices.Equal(got[name], want[name]) || strings.Join(want[name], "") == "" {
			t.Errorf("%s: with restarts\n%q\nwithout\n%q", name, got[name], want[name])
		}
	}
}

// interrupter stops a job as soon as it has printed something.
type interrupter struct {
	strings.Builder
	cancel func()
}

func (i *interrupter) Write(printed []byte) (int, error) {
	i.cancel()
	return i.Builder.Write(printed)
}

func TestJobsAreTheSameWithAndWithoutStops(t *testing.T) {
	files := map[string]string{"d.csv": dimensionFile}
	for _, e := range randomEvents(40) {
		if e.table == "v" {
			files["v.json"] += fmt.Sprintf(`{"op":"c","after":{"k":%d,"n":%d,"ts":"%s"}}`+"\n", e.k, e.n, e.ts)
		} else {
			files[e.table+".csv"] += fmt.Sprintf("%d,%d,%s\n", e.k, e.n, e.ts)
		}
	}
	u := newUser(t)
	for name, content := range files {
		u.write(name, content)
	}
	u.run("CREATE STREAM a (" + timedColumns + ") WITH ('path' = 'a.csv'); CREATE STREAM b (" + timedColumns +
		") WITH ('path' = 'b.csv');" +
		"CREATE TABLE v (" + timedColumns +
		", PRIMARY KEY (k) NOT ENFORCED) WITH ('path' = 'v.json', 'format' = 'debezium-json');" +
		"CREATE TABLE o (x BIGINT, y BIGINT) WITH ('connector' = 'print'); SET 'debug.step-rows' = '3'")
	printed := func(job, query string, stop bool) string {
		out := &interrupter{cancel: func() {}}
		u.db.host.Stdout = out
		u.must(u.Set("pipeline.name", job))
		for {
			ctx, cancel := context.WithCancel(t.Context())
			if stop {
				out.cancel = cancel
			}
			err := u.try(ctx, "INSERT INTO o "+query, &transcript{})
			if cancel(); !errors.Is(err, context.Canceled) {
				u.must(err)
				return out.String()
			}
		}
	}
	for _, miniBatch := range []string{"false", "true"} {
		u.run("SET 'table.exec.mini-batch.size' = '7'; SET 'table.exec.mini-batch.enabled' = '" + miniBatch + "'")
		for name, query := range statefulQueries {
			name += ", mini-batch " + miniBatch
			if want, got := printed(name, query, false), printed(name+", stopped", query, true); got != want ||
				want == "" {
				t.Errorf("%s: with stops\n%q\nwithout\n%q", name, got, want)
			}
		}
	}
}
