package engine

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

const outputTable = "CREATE TABLE o (n INT) WITH ('path' = 'o.csv');"

func (u *user) expectOutput(want string) {
	u.Helper()
	if got, _ := os.ReadFile("o.csv"); string(got) != want {
		u.Errorf("the output is %q, want %q", got, want)
	}
}

// interrupt runs a job until it has written so many rows.
func (u *user) interrupt(script string, rows int64, meanwhile func()) {
	u.Helper()
	ctx, cancel := context.WithCancel(u.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- u.try(ctx, script, &transcript{}) }()
	for len(ended) == 0 && !slices.ContainsFunc(u.db.Activities(), func(a Activity) bool { return a.RowsOut >= rows }) {
		time.Sleep(time.Millisecond)
	}
	meanwhile()
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		u.Fatalf("the job ended with %v", err)
	}
}

func TestEachJobOfAScriptRunsOnce(t *testing.T) {
	u := newUser(t)
	const script = outputTable + `INSERT INTO o VALUES (1); INSERT INTO o VALUES (1);
		SET 'pipeline.name' = 'load'; INSERT INTO o VALUES (2); INSERT INTO o VALUES (3); RESET;
		CREATE TABLE copy WITH ('path' = 'copy.csv') AS SELECT n FROM o`
	u.run(script)
	u.expectMessages()
	u.reopen()
	u.run("DROP JOB load_2")
	u.run(script)
	u.expectMessages("notice: job o_1 has already finished", "notice: job o_2 has", "notice: job load has",
		"notice: job copy_1 has")
	u.expectOutput("1\n1\n2\n3\n3\n")
	u.expect("SELECT COUNT(*) FROM copy", "4")
	u.reopen()
	u.expectError("INSERT INTO o VALUES (4)", "now: statement 1")
}

func TestAStoppedJobResumes(t *testing.T) {
	u := newUser(t)
	const script = outputTable + `CREATE STREAM i (n INT, ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts)
		WITH ('path' = 'i.csv', 'follow' = 'true'); INSERT INTO o SELECT n FROM i`
	u.write("i.csv", "1\n2\n")
	u.interrupt(script, 2, func() {
		u.expectError("DROP JOB o_1", "is running")
		u.expectError(script, "already running")
	})
	u.expectMessages("notice: job o_1 stopped with a checkpoint")
	u.expectOutput("1\n2\n")

	u.appendTo("i.csv", "3\n")
	u.interrupt(script, 1, func() {})
	u.expectMessages("notice: job o_1 resumes", "notice: job o_1 stopped")
	u.reopen()
	u.appendTo("i.csv", "4\n")
	u.interrupt(script, 1, func() {})
	u.expectOutput("1\n2\n3\n4\n")
	if got := u.run("SHOW JOBS"); len(got) != 1 || !strings.HasPrefix(got[0], "o_1 stopped 4 ") ||
		!strings.Contains(got[0], "00:00:00.004") {
		t.Errorf("SHOW JOBS gives %q", got)
	}
}

func TestAJobThatFailsAtOnceCanBeCorrected(t *testing.T) {
	u := newUser(t)
	u.write("i.csv", "0\n")
	const tables = outputTable + "CREATE STREAM i (n INT) WITH ('path' = 'i.csv');"
	u.expectError(tables+"INSERT INTO o SELECT 1 / n FROM i", "division by zero")
	u.reopen()
	u.run(tables + "INSERT INTO o SELECT 1 + n FROM i")
	u.expectOutput("1\n")
}

func TestAPipeCannotBeReplayed(t *testing.T) {
	u := newUser(t)
	u.run(outputTable + "CREATE STREAM i (n INT) WITH ('connector' = 'stdin', 'format' = 'csv'); INSERT INTO o " +
		"SELECT n FROM i; SELECT 1")
	u.expectMessages("warning: i cannot be replayed")
}

func TestStatementsOfASetMayOrderTheirStreamsDifferently(t *testing.T) {
	u := newUser(t)
	u.write("in.csv", "1,2024-01-01 00:00:00\n2,2024-01-01 00:00:01\n")
	u.run(outputTable + `CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
		CREATE STREAM a (n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('path' = 'in.csv');
		CREATE STREAM b (n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('path' = 'in.csv');
		EXECUTE STATEMENT SET BEGIN
			INSERT INTO o SELECT a.n FROM a JOIN b ON a.n = b.n;
			INSERT INTO nowhere SELECT a.n FROM b JOIN a ON a.n = b.n;
		END`)
	u.expectOutput("1\n2\n")
}
