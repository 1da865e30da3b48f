package record

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

var (
	null        = types.Value{Null: true}
	pair        = types.Row(types.Field{Name: "a", Type: types.String}, types.Field{Name: "b", Type: types.Int})
	columnTypes = []types.Type{types.Double, types.String, pair, types.Decimal(38, 0), types.BigInt, types.Bytes,
		types.Boolean}
	sample = []types.Value{
		{Float: 1.5}, {Bytes: "one"}, {Fields: []types.Value{{Bytes: "inner"}, null}},
		{Decimal: decimal.Int128{Hi: -2, Lo: 7}}, {Int: math.MinInt64}, {Bytes: "\x00"}, {Int: 1},
	}
)

// pack packs rows from the middle of a batch, after other data.
func pack(columns []types.Type, rows ...[]types.Value) (*Layout, [][]byte) {
	batch := vector.NewBatch(columns, 0)
	for _, row := range append(rows[:1:1], rows...) {
		batch.AppendValues(vector.Insert, row)
	}
	layout, bounds := NewLayout(columns), make([]uint32, len(rows)+1)
	data := layout.Pack(bytes.Repeat([]byte{0xff}, 1000)[:3], bounds, batch.Slice(1, batch.Len).Columns)
	records := make([][]byte, len(rows))
	for i := range records {
		records[i] = data[bounds[i]:bounds[i+1]]
	}
	return layout, records
}

func TestRoundTrip(t *testing.T) {
	rows := [][]types.Value{sample, {null, null, null, null, null, null, null},
		{{}, {}, {Fields: []types.Value{{}, {}}}, {}, {}, {}, {}}, sample}
	layout, records := pack(columnTypes, rows...)
	for c := range columnTypes {
		column := layout.Column(c, records)
		for i, row := range rows {
			if got := column.Value(i); !reflect.DeepEqual(got, row[c]) {
				t.Errorf("row %d, column %d is %v, want %v", i, c, got, row[c])
			}
		}
	}
	if !bytes.Equal(records[0], records[3]) || !bytes.Equal(records[1], layout.Null()) {
		t.Errorf("equal rows have different records: %x", records)
	}
}

func TestAgreeComparesOnlyTheFirstColumns(t *testing.T) {
	short, ours := pack(columnTypes[:5], sample[:5])
	for changed := range columnTypes {
		row := append([]types.Value(nil), sample...)
		row[changed] = null
		long, theirs := pack(columnTypes, row)
		if got, want := short.Agree(ours[0], long, theirs[0], 5), changed >= 5; got != want {
			t.Errorf("with column %d NULL: %v, want %v", changed, got, want)
		}
	}
}

func TestAgreeOnFloats(t *testing.T) {
	layout, r := pack(columnTypes[:1], []types.Value{{}}, []types.Value{{Float: math.Copysign(0, -1)}},
		[]types.Value{{Float: math.NaN()}}, []types.Value{{Float: -math.NaN()}}, []types.Value{null})
	for i, class := range []int{0, 0, 1, 1, 2} {
		for k, other := range []int{0, 0, 1, 1, 2} {
			if got := layout.Agree(r[i], layout, r[k], 1); got != (class == other) {
				t.Errorf("rows %d and %d agree: %v", i, k, got)
			}
		}
	}
}

func TestCollections(t *testing.T) {
	of := []types.Type{types.Array(types.Double), types.Row(types.Field{Name: "m", Type: types.Map(types.Int, pair)})}
	nest := func(parts ...types.Value) types.Value { return types.Value{Fields: parts} }
	entries := nest(nest(types.Value{Int: 4}, sample[2], types.Value{Int: 5}, null))
	rows := [][]types.Value{
		{nest(types.Value{}, null), entries}, {nest(types.Value{Float: math.Copysign(0, -1)}, null), entries},
		{nest(), nest(nest())}, {null, null},
	}
	layout, records := pack(of, rows...)
	for i, row := range rows {
		for c := range of {
			if got := layout.Column(c, records).Value(i); !reflect.DeepEqual(got, row[c]) {
				t.Errorf("row %d, column %d is %v, want %v", i, c, got, row[c])
			}
		}
		for k := range rows {
			if got := layout.Agree(records[i], layout, records[k], 2); got != (i == k || i+k == 1) {
				t.Errorf("rows %d and %d agree: %v", i, k, got)
			}
		}
	}
	if !bytes.Equal(records[3], layout.Null()) {
		t.Errorf("NULLs are %x, want %x", records[3], layout.Null())
	}
}
