package serve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const accounts, branches = 40, 5

// bankViews are in the order in which they can be made.
var bankViews = []struct{ name, query string }{
	{"by_branch", `SELECT b.name, COUNT(*) AS held, SUM(a.balance) AS total
		FROM accounts a JOIN branches b ON a.branch = b.id GROUP BY b.name`},
	{"overall", "SELECT SUM(held) AS held, SUM(total) AS total FROM by_branch"},
	{"paid", `SELECT a.id, a.balance, COUNT(l.id) AS payments, MAX(l.amount) AS largest
		FROM accounts a LEFT JOIN ledger l ON l.payer = a.id GROUP BY a.id, a.balance`},
	{"richest", "SELECT id, balance FROM accounts ORDER BY balance DESC, id LIMIT 3"},
}

func bankSchema() string {
	script := fmt.Sprintf(`CREATE TABLE accounts (id INT PRIMARY KEY, branch INT, balance INT);
		CREATE TABLE branches (id INT PRIMARY KEY, name TEXT);
		CREATE TABLE ledger (id BIGINT PRIMARY KEY, payer INT, payee INT, amount INT);
		CREATE INDEX by_payee ON ledger (payee);
		INSERT INTO accounts SELECT n, MOD(n, %[2]d), 0 FROM GENERATE_SERIES(0, %[1]d - 1) AS s (n);
		INSERT INTO branches SELECT n, CHR(n + 65) FROM GENERATE_SERIES(0, %[2]d - 1) AS s (n);`, accounts, branches)
	for _, view := range bankViews {
		script += fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS %s;", view.name, view.query)
	}
	return script
}

// bank moves money between accounts, each time with a line in the ledger, and remembers what the server has
// answered. Its methods may be called by many goroutines.
type bank struct {
	mu     sync.Mutex
	lastID int64
	// committed has the transfers whose outcome is known. One that had no answer may have gone either way.
	committed map[int64]bool
}

type transfer struct {
	id                   int64
	payer, payee, amount int
}

const (
	credit  = "UPDATE accounts SET balance = balance + $1 WHERE id = $2"
	replace = "UPDATE accounts SET balance = $1 WHERE id = $2"
	enter   = "INSERT INTO ledger VALUES ($1, $2, $3, $4)"
)

var errCalledOff = errors.New("the transfer has been rolled back")

// waysToPay each make one transaction of a transfer.
var waysToPay = []func(context.Context, *pgx.Conn, transfer) error{
	func(ctx context.Context, conn *pgx.Conn, t transfer) error {
		return t.inSteps(ctx, conn, func() error {
			_, err := conn.Exec(ctx, enter, t.id, t.payer, t.payee, t.amount)
			return err
		})
	},
	func(ctx context.Context, conn *pgx.Conn, t transfer) error {
		return t.inSteps(ctx, conn, func() error {
			line := fmt.Sprintf("%d,%d,%d,%d", t.id, t.payer, t.payee, t.amount)
			_, err := conn.PgConn().CopyFrom(ctx, strings.NewReader(line), "COPY ledger FROM STDIN CSV")
			return err
		})
	},
	func(ctx context.Context, conn *pgx.Conn, t transfer) error {
		return t.inSteps(ctx, conn, func() error { return errCalledOff })
	},
	func(ctx context.Context, conn *pgx.Conn, t transfer) error {
		var batch pgx.Batch
		batch.Queue(credit, -t.amount, t.payer)
		batch.Queue(enter, t.id, t.payer, t.payee, t.amount)
		batch.Queue(credit, t.amount, t.payee)
		return conn.SendBatch(ctx, &batch).Close()
	},
}

// inSteps writes the payer's balance as it has read it, so that a conflict that went unnoticed would lose money.
func (t transfer) inSteps(ctx context.Context, conn *pgx.Conn, record func() error) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		var balance int
		if err := tx.QueryRow(ctx, "SELECT balance FROM paid WHERE id = $1", t.payer).Scan(&balance); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, replace, balance-t.amount, t.payer); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, credit, t.amount, t.payee); err != nil {
			return err
		}
		return record()
	})
}

// write makes a transfer, or moves an account to another branch. A conflict is no error.
func (b *bank) write(ctx context.Context, conn *pgx.Conn, random *rand.Rand) error {
	if random.IntN(5) == 0 {
		_, err := conn.Exec(ctx, "UPDATE accounts SET branch = $1 WHERE id = $2",
			random.IntN(branches), random.IntN(accounts))
		return err
	}
	b.mu.Lock()
	b.lastID++
	t := transfer{b.lastID, random.IntN(accounts), random.IntN(accounts), 1 + random.IntN(1000)}
	b.mu.Unlock()
	err := waysToPay[random.IntN(len(waysToPay))](ctx, conn, t)
	if err != nil && !errors.Is(err, errCalledOff) && stateOf(err) != "40001" {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.committed[t.id] = err == nil
	return nil
}

// stateOf returns the SQLSTATE of an error, or nothing if it is not the server's.
func stateOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// audit reads everything in one transaction, while others may write. The ledger must have each transfer that was
// known to be committed before, the balances must be what it adds up to, and each view must equal its query.
func (b *bank) audit(ctx context.Context, conn *pgx.Conn) error {
	b.mu.Lock()
	known := maps.Clone(b.committed)
	b.mu.Unlock()
	return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
		var t transfer
		entered, balances := map[int64]bool{}, make([]int, accounts)
		rows, _ := conn.Query(ctx, "SELECT * FROM ledger") // the rows have any error
		_, err := pgx.ForEachRow(rows, []any{&t.id, &t.payer, &t.payee, &t.amount}, func() error {
			entered[t.id] = true
			balances[t.payer] -= t.amount
			balances[t.payee] += t.amount
			return nil
		})
		if err != nil {
			return err
		}
		for id, committed := range known {
			if entered[id] != committed {
				return wrongf("transfer %d: committed is %t, and in the ledger is %t", id, committed, entered[id])
			}
		}
		b.mu.Lock()
		maps.Copy(b.committed, entered) // what has been seen must stay
		b.mu.Unlock()
		rows, _ = conn.Query(ctx, "SELECT balance FROM accounts ORDER BY id")
		stored, err := pgx.CollectRows(rows, pgx.RowTo[int])
		if err == nil && !slices.Equal(stored, balances) {
			return wrongf("the balances are %v, and the ledger adds up to %v", stored, balances)
		}
		return errors.Join(err, compareViews(ctx, conn))
	})
}

func compareViews(ctx context.Context, conn *pgx.Conn) error {
	for _, view := range bankViews {
		stored, err := sortedRows(ctx, conn, "SELECT * FROM "+view.name)
		if err != nil {
			return err
		}
		computed, err := sortedRows(ctx, conn, view.query)
		if err != nil {
			return err
		}
		if !slices.Equal(stored, computed) {
			return wrongf("%s has %v, and its query gives %v", view.name, stored, computed)
		}
	}
	return nil
}

func sortedRows(ctx context.Context, conn *pgx.Conn, query string) ([]string, error) {
	rows, _ := conn.Query(ctx, query) // the rows have any error
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		values, err := row.Values()
		return fmt.Sprint(values), err
	})
	slices.Sort(lines)
	return lines, err
}

// errWrong marks an answer that breaks a promise, as a lost connection does not.
var errWrong = errors.New("a wrong answer")

func wrongf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errWrong, fmt.Sprintf(format, args...))
}

// repeat does some work over a connection of its own, until that fails or ctx ends.
func repeat(ctx context.Context, url string, work func(context.Context, *pgx.Conn) error) error {
	lasting := context.WithoutCancel(ctx)
	conn, err := pgx.Connect(lasting, url)
	if err != nil {
		return err
	}
	defer conn.Close(lasting)
	for err == nil && ctx.Err() == nil {
		err = work(lasting, conn)
	}
	return err
}
