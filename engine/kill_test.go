package engine

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
)

// victimVariable makes the test binary the process that is killed. It holds the first number of its transfers.
const victimVariable = "STREAMSQL_TEST_VICTIM"

// paidQueries take turns as the definition of one view. They give the same rows.
var paidQueries = []string{
	"SELECT id, SUM(amount) AS sent FROM accounts JOIN moves ON id = payer GROUP BY id",
	"SELECT payer AS id, SUM(amount) AS sent FROM moves GROUP BY payer",
}

// Each kill falls among concurrent transactions, checkpoints, and replacements of a view that has one on top.
// STREAMSQL_KILLS sets how many there are.
func TestKillsLoseNoAcknowledgedCommit(t *testing.T) {
	if first, isVictim := os.LookupEnv(victimVariable); isVictim {
		writeUntilKilled(t, first)
	}
	self, err := os.Executable()
	u, random := newUser(t), rand.New(rand.NewPCG(3, 4))
	u.must(err)
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("STREAMSQL_KILLS"), "4"))
	u.must(err)
	u.run(bank + `CREATE TABLE moves (serial BIGINT PRIMARY KEY, payer INT, amount BIGINT);
		CREATE MATERIALIZED VIEW paid AS ` + paidQueries[0] + `;
		CREATE MATERIALIZED VIEW turnover AS SELECT SUM(sent) AS sent FROM paid`)
	for kill := range kills {
		u.must(u.db.Close())
		victim := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
		victim.Env, victim.Stderr = append(os.Environ(), fmt.Sprint(victimVariable, "=", kill*1_000_000)), os.Stderr
		stdout, err := victim.StdoutPipe()
		u.must(errors.Join(err, victim.Start()))
		var acknowledged []string
		for lines, last := bufio.NewScanner(stdout), 1+random.IntN(60); lines.Scan(); {
			acknowledged = append(acknowledged, lines.Text())
			if len(acknowledged) == last {
				time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
				u.must(victim.Process.Kill())
			}
		}
		_ = victim.Wait() // its state says how it ended
		if victim.ProcessState.Exited() {
			t.Fatalf("the writers ended by themselves: %q", acknowledged)
		}
		u.reopen()
		u.expect("SELECT COUNT(*) FROM moves WHERE serial IN ("+strings.Join(acknowledged, ", ")+")",
			strconv.Itoa(len(acknowledged)))
		u.expect("SELECT * FROM total; SELECT SUM(balance) FROM accounts", "0", "0")
		u.expect("SELECT * FROM paid ORDER BY id", u.run(paidQueries[1]+" ORDER BY id")...)
		u.expect("SELECT * FROM turnover", u.run("SELECT SUM(balance) FROM accounts WHERE id > 2")...)
	}
}

// writeUntilKilled prints the number of each transfer whose commit has returned.
func writeUntilKilled(t *testing.T, first string) {
	initial := settings.Default()
	initial.CheckpointInterval = 30 * time.Millisecond
	db, err := Open(Options{Dir: "db", Settings: initial})
	if err != nil {
		t.Fatal(err)
	}
	var serial atomic.Int64
	start, _ := strconv.ParseInt(first, 10, 64)
	serial.Store(start)
	failures := make(chan error)
	repeat := func(next func() (script, receipt string)) {
		for session := db.NewSession(); ; {
			script, receipt := next()
			_, err := session.Exec(t.Context(), Script{Text: script})
			if err == nil {
				fmt.Print(receipt)
			} else if diag.StateOf(err) != diag.SerializationFailure {
				failures <- err
			}
		}
	}
	for writer := range 4 {
		go repeat(func() (string, string) {
			n := serial.Add(1)
			return fmt.Sprintf(`BEGIN; UPDATE accounts SET balance = balance - %[1]d WHERE id = %[2]d;
				INSERT INTO moves VALUES (%[1]d, %[2]d, %[1]d);
				UPDATE accounts SET balance = balance + %[1]d WHERE id = %[2]d + 2; COMMIT`,
				n, 1+writer%2), fmt.Sprintln(n)
		})
	}
	go repeat(func() (string, string) {
		time.Sleep(20 * time.Millisecond)
		return "CREATE OR REPLACE MATERIALIZED VIEW paid AS " + paidQueries[serial.Load()%2], ""
	})
	t.Fatal(<-failures)
}
