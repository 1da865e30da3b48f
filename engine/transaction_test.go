package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// another returns a second user of the same database, with a session of its own.
func (u *user) another() *user {
	other := &user{T: u.T, db: u.db}
	other.Session = u.db.NewSessionWith(SessionOptions{Notify: other.note})
	return other
}

func (u *user) expectState(script string, want diag.State) {
	u.Helper()
	if err := u.try(u.Context(), script, &transcript{}); err == nil || diag.StateOf(err) != want {
		u.Errorf("%s: got error %v, want one of state %s", script, err, want)
	}
}

const bank = `CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT);
	INSERT INTO accounts VALUES (1, 0), (2, 0), (3, 0), (4, 0);
	CREATE MATERIALIZED VIEW total AS SELECT SUM(balance) AS total FROM accounts;`

func TestATransactionReadsOneSnapshotAndItsOwnWrites(t *testing.T) {
	u := newUser(t)
	other := u.another()
	u.run(bank + "BEGIN; UPDATE accounts SET balance = 5 WHERE id = 1; INSERT INTO accounts VALUES (5, 1)")
	other.expect("INSERT INTO accounts VALUES (6, 100); SELECT * FROM total", "100")
	u.run("UPDATE accounts SET balance = 2 WHERE id = 5")
	u.expect("SELECT * FROM total; SELECT COUNT(*) FROM accounts", "7", "5")
	u.run("COMMIT")
	const others = "SELECT * FROM total; SELECT * FROM accounts WHERE id > 4 ORDER BY id"
	other.expect(others, "107", "5 2", "6 100")
	u.reopen()
	u.expect(others, "107", "5 2", "6 100")
}

func TestTransactionsThatConflict(t *testing.T) {
	for _, c := range []struct{ ours, theirs string }{
		{"UPDATE accounts SET balance = 1 WHERE id = 1", "UPDATE accounts SET balance = 2 WHERE id = 1"},
		{"UPDATE accounts SET balance = 1 WHERE id = 1", "DELETE FROM accounts WHERE id = 1"},
		{"INSERT INTO accounts VALUES (9, 1)", "INSERT INTO accounts VALUES (9, 2)"},
		{"INSERT INTO accounts VALUES (9, 1)", "DROP TABLE accounts CASCADE"},
		{"CREATE TABLE t (a INT)", "CREATE TABLE T (b INT)"},
		{"DROP TABLE accounts CASCADE", "CREATE MATERIALIZED VIEW ids AS SELECT id FROM accounts"},
		{"CREATE MATERIALIZED VIEW ids AS SELECT id FROM accounts", "DROP TABLE accounts CASCADE"},
	} {
		t.Run(c.ours+"/"+c.theirs, func(t *testing.T) {
			u := newUser(t)
			u.run(bank + "CREATE TABLE witness (n INT); BEGIN; INSERT INTO witness VALUES (1);" + c.ours)
			u.another().run(c.theirs)
			u.expectState("COMMIT", diag.SerializationFailure)
			u.expect("SELECT COUNT(*) FROM witness", "0")
		})
	}
}

func TestErrorsHaveTheirStates(t *testing.T) {
	u := newUser(t)
	u.run(bank + "DECLARE c CURSOR FOR SELECT * FROM total")
	for script, want := range map[string]diag.State{
		"INSERT INTO accounts VALUES (1, 0)":    diag.UniqueViolation,
		"INSERT INTO accounts VALUES (NULL, 0)": diag.NotNullViolation,
		"CREATE TABLE accounts (n INT)":         diag.DuplicateTable,
		"DROP TABLE nothing":                    diag.UndefinedTable,
		"DROP TABLE accounts":                   diag.DependentObjects,
		"DROP VIEW total":                       diag.ObjectInUse,
		"DROP TABLE total":                      diag.WrongObjectType,
		"FETCH ALL FROM d":                      diag.InvalidCursorName,
		"DECLARE c CURSOR FOR SELECT 1":         diag.DuplicateCursor,
	} {
		u.expectState(script, want)
	}
	u.expectState("BEGIN READ ONLY; DELETE FROM accounts", diag.ReadOnlyTransaction)
	u.expectState("SELECT 1", diag.InFailedTransaction)
	u.expectState("COMMIT", diag.InFailedTransaction)
	u.expectState("BEGIN; DROP JOB j", diag.ActiveTransaction)
}

// Some writers use single statements and others transactions, which they retry after a conflict.
func TestManyWritersAndReadersSeeOneMoment(t *testing.T) {
	const writers, readers, transfers = 6, 3, 25
	u := newUser(t)
	u.run(bank + `CREATE TABLE moves (payer INT, payee INT, amount BIGINT);
		CREATE MATERIALIZED VIEW paid AS
		SELECT id, SUM(amount) AS sent FROM accounts JOIN moves ON id = payer GROUP BY id;
		CREATE MATERIALIZED VIEW turnover AS SELECT COALESCE(SUM(sent), 0) AS sent FROM paid;
		DECLARE totals CURSOR FOR SELECT * FROM total`)
	var writing, reading sync.WaitGroup
	for w := range writers {
		writer, random := u.another(), rand.New(rand.NewPCG(1, uint64(w)))
		writing.Go(func() {
			for range transfers {
				writer.transfer(1+random.IntN(2), 3+random.IntN(2), 1+random.IntN(9), w%2 == 0)
			}
		})
	}
	var done atomic.Bool
	for range readers {
		reader := u.another()
		reading.Go(func() {
			for !done.Load() && !t.Failed() {
				reader.expect(`SELECT * FROM total; BEGIN; SELECT SUM(balance) FROM accounts;
					SELECT sent - (SELECT COALESCE(SUM(amount), 0) FROM moves) FROM turnover; COMMIT`, "0", "0", "0")
			}
		})
	}
	writing.Wait()
	done.Store(true)
	reading.Wait()
	u.expect("FETCH ALL FROM totals", "+I 0")
	u.expect("SELECT COUNT(*) FROM moves", strconv.Itoa(writers*transfers))
	u.expect("SELECT SUM(balance) FROM accounts WHERE id > 2", u.run("SELECT * FROM turnover")...)
}

func (u *user) transfer(payer, payee, amount int, explicit bool) {
	script := fmt.Sprintf(`UPDATE accounts SET balance = balance + IF(id = %d, -%[3]d, %[3]d)
		WHERE id IN (%[1]d, %[2]d);
		INSERT INTO moves VALUES (%[1]d, %[2]d, %[3]d)`, payer, payee, amount)
	if explicit {
		script = fmt.Sprintf(`BEGIN; UPDATE accounts SET balance = balance - %[3]d WHERE id = %[1]d;
			INSERT INTO moves VALUES (%[1]d, %[2]d, %[3]d);
			UPDATE accounts SET balance = balance + %[3]d WHERE id = %[2]d; COMMIT`, payer, payee, amount)
	}
	for {
		err := u.try(u.Context(), script, &transcript{})
		if err == nil {
			return
		}
		if !explicit || diag.StateOf(err) != diag.SerializationFailure {
			u.Error(err)
			return
		}
	}
}

func TestAReaderDoesNotWaitForAWriter(t *testing.T) {
	u := newUser(t)
	u.run("CREATE TABLE t (n BIGINT)")
	u.must(u.Append(t.Context(), "t", func(_ []types.Field, emit vector.Emit) error {
		err := emit(&vector.Batch{Len: 1, Columns: []*vector.Vector{vector.FromInts([]int64{10})}})
		u.another().expect("INSERT INTO t VALUES (1); SELECT SUM(n) FROM t", "1")
		return err
	}))
	u.expect("SELECT SUM(n) FROM t", "11")
}

func TestATransactionThatIsLeftOpenIsRolledBackWithAWarning(t *testing.T) {
	u := newUser(t)
	other := u.another()
	other.run(bank + "BEGIN; DELETE FROM accounts")
	u.must(other.Close())
	other.expectMessages("warning: a transaction had no COMMIT")
	u.expect("SELECT COUNT(*) FROM accounts", "4")
}

// The view would take hours over the write, so the store has to go back to its checkpoint and its log.
func TestAWriteIsUndoneWhenItIsCancelledAmongItsViews(t *testing.T) {
	u := newUser(t)
	u.run(`SET 'debug.step-rows' = '10'; CREATE TABLE t (n INT); CREATE MATERIALIZED VIEW v AS
		SELECT COUNT(*) AS n FROM t a JOIN t b ON a.n + b.n > 0 JOIN t c ON a.n + b.n + c.n = 3;
		INSERT INTO t VALUES (1)`)
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		defer cancel()
		hasBegun := func(a Activity) bool { return a.Name == "v" && a.Sources[0].Rows > 1 }
		for !slices.ContainsFunc(u.db.Activities(), hasBegun) {
			time.Sleep(time.Millisecond)
		}
	})
	err := u.try(ctx, "INSERT INTO t SELECT * FROM GENERATE_SERIES(2, 20000)", &transcript{})
	watching.Wait()
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	u.expect("INSERT INTO t VALUES (1); SELECT * FROM v; SELECT COUNT(*) FROM t", "8", "2")
}
