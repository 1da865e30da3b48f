package serve

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/settings"
	wire "github.com/streamsql/streamsql/server"
	"github.com/streamsql/streamsql/tests/internal/harness"
)

// serveHere runs a server in this process, where the race detector sees it, and returns its URL.
func serveHere(t *testing.T, script string) string {
	initial := settings.Default()
	harness.Must(t, initial.Set("execution.checkpointing.interval", "50 ms"))
	db, err := engine.Open(engine.Options{Dir: t.TempDir(), Settings: initial})
	harness.Must(t, err)
	_, err = db.NewSession().Exec(t.Context(), engine.Script{Text: script})
	harness.Must(t, err)
	s, err := wire.New(db, wire.Config{
		Password: password, MemoryLimit: initial.MemoryLimit, LoginTimeout: harness.Patience,
	})
	harness.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	s.Start(listener)
	t.Cleanup(func() { harness.Must(t, errors.Join(s.Close(), db.Close())) })
	return "postgres://streamsql:" + password + "@" + listener.Addr().String()
}

func TestManyReadersSeeOnlyWholeTransactionsOfManyWriters(t *testing.T) {
	const writers, writes = 8, 800
	url, b := serveHere(t, bankSchema()), &bank{committed: map[int64]bool{}}
	ctx, stop := context.WithTimeout(t.Context(), harness.Patience)
	defer stop()
	clients, ctx := errgroup.WithContext(ctx)
	var written atomic.Int64
	for writer := range uint64(writers) {
		random := rand.New(rand.NewPCG(writer, 0))
		clients.Go(func() error {
			return repeat(ctx, url, func(ctx context.Context, conn *pgx.Conn) error {
				if written.Add(1) == writes {
					stop()
				}
				return b.write(ctx, conn, random)
			})
		})
	}
	for range 2 {
		for _, read := range []func(context.Context, *pgx.Conn) error{b.audit, readAtOneMoment, followBranches} {
			clients.Go(func() error { return repeat(ctx, url, read) })
		}
	}
	harness.Must(t, clients.Wait())
	if written.Load() < writes {
		t.Errorf("the writers got only to %d of %d", written.Load(), writes)
	}
}

// readAtOneMoment reads tables, views and an index in one statement, outside any transaction.
func readAtOneMoment(ctx context.Context, conn *pgx.Conn) error {
	var total, held, fromLedger, fromTable, fromView int
	err := conn.QueryRow(ctx, `SELECT total, held,
		COALESCE((SELECT SUM(amount) FROM ledger WHERE payee = $1), 0) -
			COALESCE((SELECT SUM(amount) FROM ledger WHERE payer = $1), 0),
		(SELECT balance FROM accounts WHERE id = $1), (SELECT balance FROM paid WHERE id = $1)
		FROM overall`, rand.IntN(accounts)).Scan(&total, &held, &fromLedger, &fromTable, &fromView)
	if err == nil && (total != 0 || held != accounts || fromTable != fromLedger || fromView != fromLedger) {
		return wrongf("%d accounts hold %d, and one has %d by the ledger, %d in the table and %d in the view",
			held, total, fromLedger, fromTable, fromView)
	}
	return err
}

// followBranches subscribes for a while. After each epoch all accounts are there, and their balances cancel out.
func followBranches(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, "CLOSE ALL; DECLARE c CURSOR FOR SUBSCRIBE TO by_branch"); err != nil {
		return err
	}
	var epoch, last, held, total, allHeld, allTotal int64
	var op string
	checkEpoch := func() error {
		if allHeld != accounts || allTotal != 0 {
			return wrongf("after epoch %d, %d accounts hold %d", last, allHeld, allTotal)
		}
		return nil
	}
	for range 20 {
		rows, _ := conn.Query(ctx, "FETCH ALL c WITH (timeout = '20 ms')") // the rows have any error
		_, err := pgx.ForEachRow(rows, []any{&epoch, &op, nil, &held, &total}, func() (err error) {
			switch {
			case epoch < last:
				err = wrongf("epoch %d has followed %d", epoch, last)
			case epoch > last && last > 0:
				err = checkEpoch()
			}
			if strings.HasPrefix(op, "-") {
				held, total = -held, -total
			}
			last, allHeld, allTotal = epoch, allHeld+held, allTotal+total
			return err
		})
		if err != nil {
			return err
		}
	}
	return checkEpoch()
}
