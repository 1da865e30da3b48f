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

const (
	continuing = "SET 'pipeline.on-change' = 'continue';"
	joinWithin = "SELECT a.n, b.n AS m FROM a JOIN b WITHIN INTERVAL '%d' SECOND ON a.k = b.k"
	sumsByKey  = "SELECT k, SUM(n) FROM a GROUP BY k"
)

// newEditor returns a user who has the inputs of the edits, and the ID of a row of a that is two thirds in.
func newEditor(t *testing.T, rows int) (u *user, moment int) {
	u = newUser(t)
	ids := u.writeEditedInputs(rand.New(rand.NewPCG(1, 2)), rows)
	u.run(editedTables + continuing + "SET 'late-rows' = 'allow'")
	return u, ids[len(ids)*2/3]
}

func withTracer(insert string) string {
	return "EXECUTE STATEMENT SET BEGIN " + insert + "; INSERT INTO seen SELECT id FROM a; END"
}

// explainChange returns the part of EXPLAIN that follows the plans.
func (u *user) explainChange(query string) string {
	u.Helper()
	text := strings.Join(u.run("EXPLAIN "+withTracer("INSERT INTO o "+query)), "\n")
	_, change, _ := strings.Cut(text, "\nJob ")
	return change
}

func (u *user) expectMentions(text string, mentions ...string) {
	u.Helper()
	for _, mention := range mentions {
		unwanted, negated := strings.CutPrefix(mention, "not ")
		if strings.Contains(text, unwanted) == negated {
			u.Errorf("want %q in:\n%s", mention, text)
		}
	}
}

func TestExplainSaysWhatAChangeKeepsAndRebuilds(t *testing.T) {
	const windows = "FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '9' SECOND) GROUP BY k, window_start, window_end"
	join := fmt.Sprintf(joinWithin, 3)
	free := []string{"keeps the state of", "reads no stream again", "not rebuilds", "not drops", "not corrections"}
	u, moment := newEditor(t, 150)
	for i, c := range []struct {
		old, query string
		want       []string
	}{
		{join, strings.Replace(join, "b.n AS", "a.n * b.n AS", 1), free},
		{join, strings.Replace(join, "b.n AS", "b.k AS", 1), free},
		{join, "SELECT x.n, y.n FROM a x JOIN b y WITHIN INTERVAL '3' SECOND ON x.k = y.k", free},
		{"SELECT MAX(n), SUM(n) " + windows, "SELECT k, SUM(n) " + windows + " HAVING MAX(n) > 2", free},
		{join, strings.Replace(join, "b.n AS", "b.id AS", 1), []string{
			"rebuilds the state of SymmetricHashJoin", "reads a again from 2024", "reads b again from 2024",
		}},
		{join, join + " JOIN c WITHIN INTERVAL '2' SECOND ON a.k = c.k", []string{"reads c, which is new"}},
		{sumsByKey, "SELECT k, SUM(n) + 1 FROM a GROUP BY k", []string{
			"keeps the state of Aggregate", "reads a again under the old query from the start", "corrections",
		}},
	} {
		u.runUntil(fmt.Sprint("job", i), c.old, moment, 7)
		u.expectMentions(u.explainChange(c.query), c.want...)
		if unchanged := u.explainChange(c.old); unchanged != "" {
			t.Errorf("EXPLAIN of the job as it is has %q", unchanged)
		}
	}
	u.run("RESET 'pipeline.on-change'; SET 'pipeline.name' = 'job0'")
	u.expectMentions(u.explainChange(sumsByKey), "is refused", "'pipeline.on-change' = 'continue'")
	u.expectError(withTracer("INSERT INTO o "+sumsByKey), "'pipeline.on-change' = 'continue'")
}

var recordsRead = regexp.MustCompile(`reads \w+ again .*\(([\d,]+) records?\)`)

func TestAWiderBoundReadsAtMostThreeTimesItselfAgain(t *testing.T) {
	const rowsPerSecond = 2 * 4.0 / 6 // of a and b
	u, moment := newEditor(t, 6000)
	for _, bound := range []int{30, 200} {
		u.runUntil(fmt.Sprint("job", bound), fmt.Sprintf(joinWithin, 5), moment, 500)
		read := 0
		for _, match := range recordsRead.FindAllStringSubmatch(u.explainChange(fmt.Sprintf(joinWithin, bound)), -1) {
			records, err := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
			u.must(err)
			read += records
		}
		if seconds := float64(read) / rowsPerSecond; seconds < float64(bound)*0.8 || seconds > float64(3*bound) {
			t.Errorf("a bound of %d seconds reads %d records again, which is %.0f seconds", bound, read, seconds)
		}
	}
}

func TestAChangeThatCannotRepeatThePastIsRefused(t *testing.T) {
	const table = "CREATE TABLE t (k INT); INSERT INTO t VALUES (1), (2);"
	const overTable = "SELECT t.k, %s FROM a JOIN t ON a.k = t.k GROUP BY t.k"
	for _, c := range []struct {
		name, setup, old, query string
		disturb                 func(*user)
		want                    string
	}{
		{
			"time to live", "SET 'table.exec.state.ttl' = '1 h'", sumsByKey, "SELECT k, MAX(n) FROM a GROUP BY k", nil,
			"time to live",
		},
		{
			"clock", "", sumsByKey, "SELECT k, SUM(n) FROM a WHERE ts < NOW() GROUP BY k", nil,
			"has another value each time",
		},
		{
			"deleted file", "", sumsByKey, "SELECT k, MAX(n) FROM a GROUP BY k",
			func(u *user) { u.must(os.Remove("a/1.csv")) }, "needs a from the start, but a/1.csv is gone",
		},
		{
			"edited file", "", fmt.Sprintf(joinWithin, 2), fmt.Sprintf(joinWithin, 4),
			func(u *user) { u.write("b.csv", "0,0,0,2024-01-01 00:00:00\n"+u.read("b.csv")) }, "b.csv has changed",
		},
		{
			"changed table", table, fmt.Sprintf(overTable, "SUM(n)"), fmt.Sprintf(overTable, "MAX(n)"),
			func(u *user) { u.run("INSERT INTO t VALUES (3)") }, "t has changed since the job read it",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			u, moment := newEditor(t, 150)
			u.run(c.setup)
			before := u.runUntil("job", c.old, moment, 7)
			files := map[string]string{"a/1.csv": u.read("a/1.csv"), "b.csv": u.read("b.csv")}
			if c.disturb != nil {
				c.disturb(u)
			}
			u.expectError(withTracer("INSERT INTO o "+c.query), c.want)

			// The old checkpoint is still good.
			for name, content := range files {
				u.write(name, content)
			}
			got := append(before, u.runUntil("job", c.old, toTheEnd, 7)...)
			u.run("DROP TABLE IF EXISTS t;" + c.setup)
			if want := u.runUntil("anew", c.old, toTheEnd, 7); !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}

func (u *user) read(name string) string {
	content, err := os.ReadFile(name)
	u.must(err)
	return string(content)
}

func TestCorrectionsAllowForWhatAMiniBatchHeldBack(t *testing.T) {
	const edited = "SELECT k, MAX(n) FROM a WHERE k > 0 GROUP BY k"
	u, moment := newEditor(t, 150)
	want := u.tableOf(u.runUntil("anew", edited, toTheEnd, 7))
	u.run("SET 'table.exec.mini-batch.enabled' = 'true'; SET 'table.exec.mini-batch.size' = '13'")
	changes := append(u.runUntil("job", sumsByKey, moment, 1), u.runUntil("job", edited, toTheEnd, 7)...)
	if got := u.tableOf(changes); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// stopAt runs a script whose job has a tracer, and stops it at a row of a.
func (u *user) stopAt(id int, script string) {
	u.Helper()
	ctx, cancel := context.WithCancel(u.Context())
	defer cancel()
	u.db.host.Stdout = &stopper{at: fmt.Sprintf("seen> +I[%d]", id), cancel: cancel}
	err := u.try(ctx, "SET 'debug.step-rows' = '1';"+script, &transcript{})
	if !errors.Is(err, context.Canceled) {
		u.Fatalf("%s\nended with %v", script, err)
	}
}

func TestAnEditedScriptMayAddAColumnToItsSink(t *testing.T) {
	script := func(columns, query string) string {
		return editedTables + continuing + "CREATE TABLE sums (" + columns + ") " +
			"WITH ('path' = 'sums.json', 'format' = 'debezium-json');" + withTracer("INSERT INTO sums "+query)
	}
	const edited = "SELECT k, COUNT(*), SUM(n) FROM a GROUP BY k"
	u, moment := newEditor(t, 150)
	u.stopAt(moment, script("k INT, total BIGINT", sumsByKey))
	u.reopen()
	u.db.host.Stdout = &strings.Builder{}
	u.run(script("k INT, n BIGINT, total BIGINT", edited))
	u.run("SET 'execution.runtime-mode' = 'batch'")
	u.expect("SELECT * FROM sums ORDER BY k", u.run(edited+" ORDER BY k")...)
}

func TestANewSinkGetsTheWholeOfAnUpdatingResult(t *testing.T) {
	script := func(path string) string {
		return "SET 'pipeline.name' = 'job'; CREATE TABLE sums (k INT, total BIGINT) " +
			"WITH ('path' = '" + path + "', 'format' = 'debezium-json');" + withTracer("INSERT INTO sums "+sumsByKey)
	}
	u, moment := newEditor(t, 150)
	u.stopAt(moment, script("first.json"))
	first := u.read("first.json")
	u.run(script("second.json") + "; SET 'execution.runtime-mode' = 'batch'")
	u.expect("SELECT * FROM sums ORDER BY k", u.run(sumsByKey+" ORDER BY k")...)
	if u.read("first.json") != first {
		t.Error("the old sink has changed")
	}
}

func TestAChangedJobMayReadOtherColumnsOfAStoredStream(t *testing.T) {
	u := newUser(t)
	u.run(continuing + "CREATE STREAM a (id INT, k INT, n INT); CREATE TABLE o (x BIGINT, y BIGINT) " +
		"WITH ('connector' = 'print'); CREATE TABLE seen (id INT) WITH ('connector' = 'print', " +
		"'print-identifier' = 'seen'); INSERT INTO a VALUES (1, 10, 100), (2, 20, 200), (3, 30, 300)")
	got := u.runUntil("job", "SELECT id, k FROM a", 2, 1)
	got = append(got, u.runUntil("job", "SELECT id, n FROM a", toTheEnd, 1)...)
	if want := []string{"+I[1, 10]", "+I[2, 20]", "+I[3, 300]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAChangeCountsUnreadableRecordsInFindingItsCheckpoint(t *testing.T) {
	u, moment := newEditor(t, 150)
	u.write("b.csv", strings.ReplaceAll(u.read("b.csv"), "0\n", "0\nunreadable\n"))
	u.run("CREATE STREAM b (" + editedColumns + ") WITH ('path' = 'b.csv', 'csv.ignore-parse-errors' = 'true')")
	u.checkEdits("job", []string{fmt.Sprintf(joinWithin, 2), fmt.Sprintf(joinWithin, 9)}, []int{moment}, 7)
}

func TestAChangeFreesTheStateThatItDrops(t *testing.T) {
	u, _ := newEditor(t, 150)
	ids := u.writeEditedInputs(rand.New(rand.NewPCG(1, 2)), 12000)
	for job, query := range map[string]string{
		"join":      "SELECT a.n, b.n FROM a JOIN b ON a.id = b.id",
		"aggregate": "SELECT id, COUNT(DISTINCT n) FROM a GROUP BY id",
	} {
		u.run("SET 'parallelism.default' = '3'")
		u.runUntil(job, query, ids[len(ids)-900], 200)
		before := u.db.host.Store.StoredBytes("job/" + job)
		u.runUntil(job, "SELECT k, n FROM a", ids[len(ids)-500], 200)
		u.reopen()
		u.run(continuing)
		if after := u.db.host.Store.StoredBytes("job/" + job); after > before/4 {
			t.Errorf("the %s has %d bytes of state, and had %d", job, after, before)
		}
	}
}

func TestARotatedLogThatIsGoneIsRefused(t *testing.T) {
	line := func(id int) string {
		return fmt.Sprintf("%d,1,1,%s\n", id, time.Unix(int64(id), 0).UTC().Format(time.DateTime))
	}
	u, _ := newEditor(t, 150)
	u.write("log.csv", line(1)+line(2))
	u.run("CREATE STREAM a (" + editedColumns + ") WITH ('path' = 'log.csv', 'follow' = 'true')")
	u.runUntil("job", sumsByKey, 2, 1)
	u.appendTo("log.csv", line(3))
	got := u.runUntil("job", "SELECT k, SUM(id) FROM a GROUP BY k", 3, 1)
	if want := []string{"-U[1, 2]", "+U[1, 3]", "-U[1, 3]", "+U[1, 6]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	u.must(os.Remove("log.csv"))
	u.write("log.csv", line(4)+line(5)+line(6)+line(7))
	u.expectError(withTracer("INSERT INTO o "+sumsByKey), "needs a from the start, but")
}

func TestAChangedJobLooksUpTheTableThatItNowNames(t *testing.T) {
	u, _ := newEditor(t, 150)
	u.write("log.csv", "")
	u.write("first.csv", "1,10\n")
	u.write("second.csv", "1,10\n2,40\n")
	u.run("CREATE STREAM a (id INT, k INT, pt AS PROCTIME()) WITH ('path' = 'log.csv', 'follow' = 'true')")
	const lookup = "SELECT a.id, %s FROM a JOIN r FOR SYSTEM_TIME AS OF a.pt ON a.k = r.k"
	for id, c := range []struct{ path, value, want string }{
		{"first.csv", "r.n", "+I[0, 10]"}, {"first.csv", "r.n + 1", "+I[1, 11]"}, {"second.csv", "r.n", "+I[2, 10]"},
	} {
		u.run("CREATE TABLE r (k INT, n INT, PRIMARY KEY (k) NOT ENFORCED) WITH ('reload' = 'true', 'path' = '" +
			c.path + "')")
		u.appendTo("log.csv", fmt.Sprintf("%d,1\n", id))
		if got := u.runUntil("job", fmt.Sprintf(lookup, c.value), id, 1); !slices.Equal(got, []string{c.want}) {
			t.Errorf("got %q, want %s", got, c.want)
		}
	}
}

func TestAChangedJobMayHaveAnotherWatermarkDelay(t *testing.T) {
	const query = "SELECT a.n, b.n AS m FROM a LEFT JOIN b WITHIN INTERVAL '3' SECOND ON a.k = b.k"
	u, moment := newEditor(t, 150)
	u.runUntil("job", query, moment, 1)
	u.run(strings.ReplaceAll(editedTables, "'2' SECOND", "'12' SECOND"))
	got := u.runUntil("job", query, toTheEnd, 7)
	u.runUntil("anew", query, moment, 1)
	if want := u.runUntil("anew", query, toTheEnd, 7); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAChangeRejectsTheJumpsThatTheJobDid(t *testing.T) {
	u, moment := newEditor(t, 150)
	u.write("b.csv", strings.ReplaceAll(u.read("b.csv"), "0\n", "0\n0,1,1,2030-01-01 00:00:00\n"))
	u.run("CREATE STREAM b (" + editedColumns + ") WITH ('path' = 'b.csv', 'scan.watermark.max-jump' = '1 h')")
	u.checkEdits("job", []string{fmt.Sprintf(joinWithin, 2), fmt.Sprintf(joinWithin, 9)}, []int{moment}, 7)
}

func TestAChangedJobReadsParquetAgain(t *testing.T) {
	u, moment := newEditor(t, 150)
	u.run("CREATE TABLE copy (id INT, k INT, n INT, ts TIMESTAMP(3)) WITH ('path' = 'b.parquet');" +
		"INSERT INTO copy SELECT * FROM b; CREATE STREAM b (" + editedColumns + ") WITH ('path' = 'b.parquet')")
	u.checkEdits("job", []string{fmt.Sprintf(joinWithin, 2), fmt.Sprintf(joinWithin, 9)}, []int{moment}, 7)
}
