package state_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	. "github.com/streamsql/streamsql/state/internal/statetest"
)

var everyStorage = []types.Type{
	types.BigInt, types.Double, types.Decimal(38, 2), types.Bytes,
	{Kind: types.KindRow, Fields: []types.Field{{Name: "a", Type: types.Bytes}, {Name: "b", Type: types.BigInt}}},
}

// mixedBatch returns a slice of a larger batch, so that its offsets do not start at zero.
func mixedBatch(h *Harness, rows int) *vector.Batch {
	batch, nulls, changing := vector.NewBatch(everyStorage, rows), h.IntN(3), h.IntN(2)
	for range rows + 1 {
		text, number := types.Value{Bytes: string(h.Bytes(h.IntN(3) * 9))}, types.Value{Int: h.Int64()}
		row := []types.Value{
			number, {Float: h.Float64()}, {Decimal: decimal.Int128{Hi: h.Int64(), Lo: h.Uint64()}}, text,
			{Fields: []types.Value{text, number}},
		}
		for range nulls {
			row[h.IntN(len(row))] = types.Value{Null: true}
		}
		batch.AppendValues(vector.Kind(changing*h.IntN(4)), row)
		if changing == 1 {
			batch.Positions = append(batch.Positions, vector.Position(h.Int64()))
		}
	}
	return batch.Slice(1, rows+1)
}

func sameBatch(a, b *vector.Batch) bool {
	return slices.Equal(FormatRows(a), FormatRows(b)) && slices.Equal(a.Positions, b.Positions)
}

func TestSpoolAgreesWithModel(t *testing.T) {
	InEachSetting(t, func(h *Harness) {
		var model, committed []*vector.Batch
		var start, committedStart int
		spool := Must(h.Scope.Spool("s"))
		for range 40 {
			for range h.IntN(60) {
				model = append(model, mixedBatch(h, 1+h.IntN(80)))
				Check(h, spool.Append(model[len(model)-1]))
			}
			if h.IntN(3) == 0 {
				start = min(len(model), start+h.IntN(150))
				spool.DropBefore(start)
			}
			if choice := h.IntN(4); choice < 2 {
				h.Commit()
				committed, committedStart = slices.Clip(model), start
			} else if choice == 2 {
				h.Revert()
				spool, model, start = Must(h.Scope.Spool("s")), committed, committedStart
			}
			rows := int64(0)
			for i, want := range model[start:] {
				rows += int64(want.Len)
				if !sameBatch(Must(spool.Batch(start+i)), want) {
					h.Fatalf("batch %d differs", start+i)
				}
			}
			if spool.Start() != start || spool.End() != len(model) || spool.Rows() != rows {
				h.Fatalf("batches %d to %d, %d rows; want %d to %d, %d",
					spool.Start(), spool.End(), spool.Rows(), start, len(model), rows)
			}
		}
		spool.Close()
		h.Commit()
		if h.DB.StoredBytes("test") != 0 {
			h.Errorf("a closed spool left %d bytes", h.DB.StoredBytes("test"))
		}
	})
}

func TestSpoolsSpillFromSeveralGoroutines(t *testing.T) {
	h := New(t, "", AmpleMemory)
	scope := h.DB.NewScope()
	defer scope.Close()
	var group sync.WaitGroup
	for range 4 {
		batch := mixedBatch(h, 2000)
		group.Go(func() {
			spool := scope.NewSpool(state.SpoolOptions{OnDisk: true})
			defer spool.Close()
			for i := range 40 {
				if err := spool.Append(batch); err != nil || !sameBatch(Must(spool.Batch(i/2)), batch) {
					t.Errorf("batch %d differs, or: %v", i/2, err)
				}
			}
		})
	}
	group.Wait()
	if stats := scope.Stats(); stats.SpilledBytes < 4*40*2000*50 || stats.Bytes != 0 {
		t.Errorf("stats = %+v", stats)
	}
}
