package engine

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
)

const shop = `CREATE TABLE items (id BIGINT PRIMARY KEY, kind BIGINT);
	INSERT INTO items SELECT n, MOD(n, 10) FROM GENERATE_SERIES(0, 199999) AS s (n);
	CREATE TABLE sales (id BIGINT PRIMARY KEY, item BIGINT);
	CREATE MATERIALIZED VIEW v AS SELECT kind, COUNT(*) AS n FROM sales JOIN items ON item = items.id GROUP BY kind`

// benchmarkPrepared runs a statement of one parameter, with a new number each time, in 16 sessions.
func benchmarkPrepared(b *testing.B, text string) {
	db, err := Open(Options{Dir: b.TempDir(), Settings: settings.Default()})
	if err == nil {
		_, err = db.NewSession().Exec(b.Context(), Script{Text: shop})
	}
	if err != nil {
		b.Fatal(err)
	}
	var serial atomic.Int64
	b.SetParallelism(max(16/runtime.GOMAXPROCS(0), 1))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		session := db.NewSession()
		args := []expr.Argument{func(types.Type) (*expr.Literal, error) {
			return &expr.Literal{Value: types.Value{Int: serial.Add(1)}, Of: types.BigInt}, nil
		}}
		p, err := session.Prepare(b.Context(), text, []types.Type{types.BigInt})
		for err == nil && pb.Next() {
			err = session.Execute(b.Context(), p, args, nil).Err
		}
		if err != nil {
			b.Error(err)
		}
	})
	b.StopTimer()
	if err := db.Close(); err != nil {
		b.Error(err)
	}
}

func BenchmarkLookup(b *testing.B) {
	benchmarkPrepared(b, "SELECT kind FROM items WHERE id = MOD($1 * 7919, 200000)")
}

func BenchmarkInsertUnderAView(b *testing.B) {
	benchmarkPrepared(b, "INSERT INTO sales VALUES ($1, MOD($1 * 7919, 200000))")
}

func BenchmarkUpdateUnderAView(b *testing.B) {
	benchmarkPrepared(b, "UPDATE items SET kind = kind + 1 WHERE id = MOD($1 * 7919, 200000)")
}
