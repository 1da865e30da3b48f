package expr

import (
	"math"
	"testing"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestDecimalsInWordsAgreeWithWideOnes(t *testing.T) {
	values := []decimal.Int128{{Lo: 1 << 63}, {Hi: 1}, {Hi: -1, Lo: 1}}
	for _, n := range []int64{0, 1, 999, 3037000499, 3037000500, 1 << 32, 1e16, 1 << 62, math.MaxInt64} {
		values = append(values, decimal.FromInt64(n), decimal.FromInt64(-n-1))
	}
	layout := []*Column{{ID: 1, Of: types.Decimal(25, 2)}, {ID: 2, Of: types.Decimal(25, 5)}}
	for _, name := range []string{Add, Subtract, Multiply} {
		call, err := NewCall(name, layout[0], layout[1])
		if err != nil {
			t.Fatal(err)
		}
		for _, a := range values {
			for _, b := range values {
				row := vector.NewBatch([]types.Type{layout[0].Of, layout[1].Of}, 1)
				row.AppendValues(vector.Insert, []types.Value{{Decimal: a}, {Decimal: b}})
				got, err := eval(call, layout, row, Env{})
				want, fits := decimalOperations[name](a, 2, b, 5, call.Type().Scale)
				if fits != (err == nil) || fits && got.Decimals[0] != want {
					t.Errorf("%s %s %s: got %v, %v, want %s", a.Big(), name, b.Big(), got, err, want.Big())
				}
			}
		}
	}
}
