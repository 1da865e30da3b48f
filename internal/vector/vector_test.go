package vector

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

var sampleTypes = []types.Type{
	types.BigInt, types.Double, types.Decimal(38, 2), types.String,
	types.Row(types.Field{Name: "n", Type: types.BigInt}, types.Field{Name: "s", Type: types.String}),
	types.Array(types.Double), types.Map(types.String, types.Array(types.Row(types.Field{Name: "n", Type: types.Int}))),
	types.Row(types.Field{Name: "m", Type: types.Multiset(types.String)}),
}

// sampleValue draws from few values, all of them edge cases, so that ties are common.
func sampleValue(random *rand.Rand, of types.Type) (v types.Value) {
	pick := random.IntN(6)
	switch v.Null = pick == 5; {
	case v.Null:
	case of.Storage() == types.StoreInt:
		v.Int = []int64{math.MinInt64, -1, 0, 1, math.MaxInt64}[pick]
	case of.Storage() == types.StoreFloat:
		v.Float = []float64{math.Inf(-1), math.Copysign(0, -1), 0, 1.5, math.NaN()}[pick]
	case of.Storage() == types.StoreDecimal:
		v.Decimal = []decimal.Int128{{Hi: -1}, {Hi: -1, Lo: 5}, {}, {Lo: math.MaxUint64}, {Hi: 1}}[pick]
	case of.Storage() == types.StoreBytes:
		v.Bytes = []string{"", "\x00", "\x00\xff", "a", "a\x00\x01"}[pick]
	}
	entries := 1
	if of.IsCollection() {
		entries = pick % 3
	}
	for i := 0; i < entries*len(of.Fields) && !v.Null; i++ {
		v.Fields = append(v.Fields, sampleValue(random, of.Fields[i%len(of.Fields)].Type))
	}
	return v
}

func sample(n int) (*Batch, [][]types.Value) {
	random, batch := rand.New(rand.NewPCG(1, 2)), NewBatch(sampleTypes, 0)
	rows := make([][]types.Value, n)
	for i := range rows {
		for _, of := range sampleTypes {
			rows[i] = append(rows[i], sampleValue(random, of))
		}
		batch.AppendValues(Insert, rows[i])
	}
	return batch, rows
}

func expectRows(t *testing.T, want [][]types.Value, batch *Batch) {
	t.Helper()
	got := make([][]types.Value, batch.Len)
	for i := range got {
		got[i] = batch.Row(i)
	}
	if difference := cmp.Diff(want, got, cmpopts.EquateNaNs()); difference != "" {
		t.Error(difference)
	}
}

func TestCopyingKeepsValues(t *testing.T) {
	batch, rows := sample(40)
	expectRows(t, rows[7:20], batch.Slice(5, 30).Slice(2, 15))
	expectRows(t, [][]types.Value{rows[9], rows[6], rows[9]}, batch.Slice(5, 30).Take([]int32{4, 1, 4}))
	expectRows(t, slices.Concat(rows[30:], rows[3:8]),
		Concat(sampleTypes, []*Batch{batch.Slice(30, 40), batch.Slice(3, 8)}))
	padding := slices.Repeat([]types.Value{{Null: true}}, len(sampleTypes))
	expectRows(t, [][]types.Value{padding, rows[2]}, batch.Take([]int32{NullRow, 2}))
}

func TestEncodingsReadBack(t *testing.T) {
	batch, rows := sample(200)
	fromRows, fromKeys := batch.Empty(0), batch.Empty(0)
	for i := range rows {
		rest := slices.Concat(DecodeRow(fromRows.Columns, AppendRow(nil, batch.Columns, i)),
			DecodeKey(fromKeys.Columns, AppendKey(nil, batch.Columns, i)))
		fromRows.Len, fromKeys.Len = i+1, i+1
		if len(rest) > 0 {
			t.Fatalf("row %d leaves %x", i, rest)
		}
	}
	expectRows(t, rows, fromRows)
	expectRows(t, rows, fromKeys)
}

func TestKeysAndHashesAgreeWithCompare(t *testing.T) {
	batch, rows := sample(60)
	for c, of := range sampleTypes {
		column := batch.Columns[c : c+1]
		hashes := Hash(nil, column, batch.Len)
		for i := range rows {
			for j := range rows {
				order, descending := CompareRows(column, i, column, j), []Order{{Descending: true}}
				if bytes.Compare(AppendKey(nil, column, i), AppendKey(nil, column, j)) != order ||
					bytes.Compare(AppendOrderedKey(nil, column, descending, i),
						AppendOrderedKey(nil, column, descending, j)) != -order ||
					order == 0 && hashes[i] != hashes[j] {
					t.Fatalf("%s: %v and %v compare as %d, but their keys or hashes disagree", of, rows[i][c],
						rows[j][c], order)
				}
			}
		}
	}
}

func TestTruncateUndoesAppends(t *testing.T) {
	batch, rows := sample(40)
	for _, column := range batch.Columns {
		column.Truncate(9)
	}
	batch.Len = 9
	batch.AppendValues(Insert, rows[30])
	expectRows(t, append(rows[:9:9], rows[30]), batch)
}

func TestSortMapsKeepsEachKeyOnce(t *testing.T) {
	list := func(numbers ...int64) (v types.Value) {
		for _, n := range numbers {
			v.Fields = append(v.Fields, types.Value{Int: n})
		}
		return v
	}
	of := []types.Type{types.Array(types.Map(types.Int, types.Int)), types.Multiset(types.Int)}
	entries, null := list(3, 1, 2, 5, 3, 2), types.Value{Null: true}
	batch := NewBatch(of, 0)
	batch.AppendValues(Insert, []types.Value{{Fields: []types.Value{null, entries, list()}}, entries})
	sorted := batch.WithColumns([]*Vector{SortMaps(of[0], batch.Columns[0]), SortMaps(of[1], batch.Columns[1])})
	expectRows(t, [][]types.Value{{{Fields: []types.Value{null, list(2, 5, 3, 2), list()}}, list(2, 5, 3, 3)}}, sorted)
}
