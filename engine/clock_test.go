package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// Each of these has a column k. The tables a and b have rows whose times are whole seconds from the present.
var clockQueries = []string{
	"SELECT * FROM a WHERE ts > NOW() - INTERVAL '5' SECOND",
	"SELECT * FROM a WHERE CURRENT_TIMESTAMP BETWEEN ts AND ends AND k > 0",
	"SELECT k FROM a WHERE ends IS NULL OR NOT (ends <= LOCALTIMESTAMP)",
	"SELECT k FROM a WHERE NOW() NOT BETWEEN ts AND ends",
	"SELECT k FROM a WHERE k = 0 OR ts + (6 / k) * INTERVAL '1' SECOND > NOW()",
	"SELECT k, COUNT(*) n FROM a WHERE NOW() - ts < INTERVAL '7' SECOND GROUP BY k",
	"SELECT k FROM a WHERE TIMESTAMPDIFF(SECOND, ts, NOW()) <= k",
	"SELECT k FROM a WHERE EXTRACT(EPOCH FROM ts) = UNIX_TIMESTAMP() - 2",
	"SELECT k FROM a WHERE CAST(ts AS DATE) = CURRENT_DATE",
	"SELECT k FROM a WHERE ts >= DATE_TRUNC('minute', NOW()) AND ends > TIMESTAMPADD(MONTH, -1, NOW())",
	"SELECT k FROM a GROUP BY k HAVING MAX(ts) < NOW() - INTERVAL '1' SECOND",
	"SELECT a.k, b.ts FROM a JOIN b ON a.k = b.k WHERE a.ts > NOW() - INTERVAL '3' SECOND AND b.ts < NOW()",
	"SELECT a.k, b.ts FROM a LEFT JOIN b ON a.k = b.k WHERE a.ts < NOW() AND (b.ts IS NULL OR b.ts > NOW())",
	"SELECT a.k FROM a JOIN b WITHIN INTERVAL '3' SECOND ON a.k = b.k WHERE GREATEST(a.ts, b.ts) > NOW()",
	"SELECT k FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.ts > NOW() - INTERVAL '2' SECOND)",
	"SELECT k FROM b WHERE k IN (SELECT k FROM a WHERE ts > NOW()) AND ts < NOW()",
	"SELECT k FROM (VALUES (1, TIMESTAMP '2000-01-02 00:00:09')) v (k, ts) WHERE ts > NOW()",
	"SELECT k FROM ended WHERE ts > NOW()",
	`SELECT COUNT(*) k FROM TABLE(TUMBLE(TABLE ended, DESCRIPTOR(ts), INTERVAL '1' SECOND))
		GROUP BY window_start, window_end HAVING window_end < NOW()`,
}

// The clock is that of synctest, so it stands still while a query runs.
func TestViewsFollowTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(24*time.Hour - 10*time.Second + time.Second/2)
		u, random := newUser(t), rand.New(rand.NewPCG(1, 2))
		u.write("ended.csv", "1,2000-01-02 00:00:02\n2,2000-01-02 00:00:12\n")
		u.run(`CREATE TABLE a (k INT, ts TIMESTAMP(3), ends TIMESTAMP(3), WATERMARK FOR ts AS ts);
			CREATE STREAM b (k INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE);
			CREATE STREAM ended (k INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('path' = 'ended.csv');
			SET 'state.unbounded' = 'allow'`)
		for i, query := range clockQueries {
			u.run(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, query))
		}
		u.expectMessages()
		near := func() string {
			return time.Now().UTC().Add(time.Duration(random.IntN(12)-6) * time.Second).Format("'2006-01-02 15:04:05'")
		}
		for round := range 30 {
			if round < 20 && round%4 != 3 {
				u.run(fmt.Sprintf(`INSERT INTO a VALUES (%[1]d, %[2]s, %[3]s), (%[1]d, %[2]s, %[3]s);
					INSERT INTO a VALUES (%[4]d, %[3]s, NULL);
					INSERT INTO b VALUES (%[4]d, %[5]s);
					DELETE FROM a WHERE ts = %[6]s; UPDATE a SET ends = %[2]s WHERE ts = %[5]s`,
					random.IntN(4), near(), near(), random.IntN(4), near(), near()))
			}
			if round%7 == 6 {
				u.must(u.db.Close())
				u.db = nil
				time.Sleep(3 * time.Second)
				u.reopen()
			}
			time.Sleep(time.Second)
			u.run("SET 'execution.runtime-mode' = 'batch'")
			for i, query := range clockQueries {
				got, want := u.run(fmt.Sprint("SELECT * FROM v", i)), u.run(query)
				slices.Sort(got)
				slices.Sort(want)
				if !slices.Equal(got, want) {
					t.Fatalf("round %d: %s: got %q, want %q", round, query, got, want)
				}
			}
		}
	})
}

func TestACursorFollowsTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUser(t)
		u.run(`CREATE TABLE t (id INT, ts TIMESTAMP_LTZ(3));
			INSERT INTO t VALUES (1, NOW()), (2, NOW() + INTERVAL '1' MINUTE);
			DECLARE c CURSOR FOR SELECT id FROM t WHERE ts BETWEEN NOW() - INTERVAL '10' SECOND AND NOW()`)
		u.expect("FETCH ALL FROM c", "+I 1")
		time.Sleep(10 * time.Second)
		u.expect("FETCH ALL FROM c")
		time.Sleep(time.Millisecond)
		u.expect("FETCH ALL FROM c", "-D 1")
		time.Sleep(50 * time.Second)
		u.expect("FETCH ALL FROM c", "+I 2")
	})
}

func TestComparisonsThatCannotFollowTheClockWarn(t *testing.T) {
	u := newUser(t)
	u.run("CREATE STREAM s (ts TIMESTAMP(3), WATERMARK FOR ts AS ts)")
	for query, want := range map[string]string{
		"SELECT ts FROM s WHERE HOUR(ts) = HOUR(NOW())":                                 "only rises or falls",
		"SELECT COUNT(*) FROM s WHERE ts > NOW() GROUP BY TUMBLE(ts, INTERVAL '1' DAY)": "go into a window",
	} {
		u.messages = nil
		u.run("DECLARE c CURSOR FOR " + query + "; CLOSE c")
		if len(u.messages) != 1 || !strings.Contains(u.messages[0], want) {
			t.Errorf("%s: got messages %q, want one with %q", query, u.messages, want)
		}
	}
}
