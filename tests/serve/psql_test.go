package serve

import (
	"os"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

// The same script runs on PostgreSQL, whose answers are the ones that are wanted.
func TestPsqlShowsWhatItShowsForPostgreSQL(t *testing.T) {
	needClients(t)
	script, err := os.ReadFile("testdata/use_psql.sql")
	harness.Must(t, err)
	postgres := harness.StartPostgres(t, "timezone=UTC")
	defer postgres.Stop(os.Interrupt)
	s := startServer(t)
	want := s.output(s.psql(string(script), "--echo-queries", postgres.NewDatabase(t, "").URL()))
	expectText(t, s.output(s.psql(string(script), "--echo-queries")), want)
}

func TestPsqlWatchesAViewAndFollowsASubscription(t *testing.T) {
	needClients(t)
	s := startServer(t, "-c", `CREATE TABLE t (a INT); INSERT INTO t VALUES (1);
		CREATE MATERIALIZED VIEW total AS SELECT 'sum ' || CAST(SUM(a) AS TEXT) AS a FROM t`)
	awaitWatcher := s.background(s.psql(`TABLE total \watch 0.05`))
	awaitWatcher("sum 1")
	s.connect().run("INSERT INTO t VALUES (2)")
	awaitWatcher("sum 3")

	// Unless it writes to a terminal, psql holds back the rows of a COPY until it has a block of them.
	subscriber := s.psql("", "-c", "COPY (SUBSCRIBE TO (SELECT a, REPEAT('.', 10000) FROM total)) TO STDOUT")
	awaitSubscriber := s.background(subscriber)
	awaitSubscriber("+I\tsum 3")
	s.connect().run("INSERT INTO t VALUES (4)")
	awaitSubscriber("\tsum 7")
	harness.Must(t, subscriber.Process.Signal(os.Interrupt))
	awaitSubscriber("canceling statement due to user request")
}

func TestPgbench(t *testing.T) {
	needClients(t)
	s := startServer(t, "-c", bankSchema())
	s.write("transfer.sql", `\set payer random(0, 39)
		\set payee random(0, 39)
		BEGIN;
		SELECT balance FROM paid WHERE id = :payer \gset
		UPDATE accounts SET balance = :balance - 5 WHERE id = :payer;
		UPDATE accounts SET balance = balance + 5 WHERE id = :payee;
		\set id random(1, 9000000000000000000)
		INSERT INTO ledger VALUES (:id, :payer, :payee, 5);
		END;`)
	for _, mode := range []string{"simple", "extended", "prepared"} {
		report := s.output(s.command("pgbench", "--no-vacuum", "--protocol", mode, "--file", "transfer.sql",
			"--client=4", "--transactions=50", "--max-tries=1000"))
		if !strings.Contains(report, "actually processed: 200/200") {
			t.Errorf("pgbench says:\n%s", report)
		}
	}
	c := s.connect()
	c.expect("SELECT COUNT(*) FROM ledger", "600")
	harness.Must(t, (&bank{committed: map[int64]bool{}}).audit(c.ctx, c.Conn))
}
