package aggregate

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// restored returns an accumulator of floats that can be retracted, with one group in a saved state.
func restored(function plan.AggregateFunc, saved []byte) accumulator {
	a := newAccumulator(plan.AggregateCall{Func: function, Arg: float, Output: float}, true)
	a.resize(1)
	if saved != nil {
		a.merge(0, wire.NewReader(saved))
	}
	return a
}

// change adds or retracts x, unless weight is 0, and returns the result.
func change(t *testing.T, a accumulator, x float64, weight int64) float64 {
	out := vector.New(types.Double, 1)
	if weight != 0 {
		if err := a.add(0, vector.Constant(types.Double, types.Value{Float: x}, 1), 0, weight); err != nil {
			t.Fatal(err)
		}
	}
	if err := a.appendResult(out, 0); err != nil {
		t.Fatal(err)
	}
	return out.Floats[0]
}

// exactly returns the sum and the population variance of values, from rational numbers.
func exactly(values []float64) (sum, variance float64) {
	total, spread := new(big.Rat), new(big.Rat)
	for _, x := range values {
		total.Add(total, new(big.Rat).SetFloat64(x))
	}
	mean := new(big.Rat).Quo(total, big.NewRat(int64(len(values)), 1))
	for _, x := range values {
		distance := new(big.Rat).Sub(new(big.Rat).SetFloat64(x), mean)
		spread.Add(spread, distance.Mul(distance, distance))
	}
	sum, _ = total.Float64()
	variance, _ = spread.Float64()
	return sum, variance / float64(len(values))
}

func TestRetractedFloatsLeaveNoTrace(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	sum, variance := restored(plan.Sum, nil), restored(plan.VarPop, nil)
	var live []float64
	for range 3000 {
		x, weight := (r.Float64()-0.3)*[]float64{1, 1, 1, 0, 1e9, 1e-40, 1e60, math.MaxFloat64}[r.IntN(8)], int64(1)
		if at := r.IntN(8); at < len(live) && len(live) > 1 {
			x, weight = live[at], -1
			live = slices.Delete(live, at, at+1)
		} else {
			live = append(live, x)
		}
		if r.IntN(4) == 0 {
			sum, variance = restored(plan.Sum, sum.save(nil, 0)), restored(plan.VarPop, variance.save(nil, 0))
		}
		gotSum, gotVariance := change(t, sum, x, weight), change(t, variance, x, weight)
		if wantSum, wantVariance := exactly(live); gotSum != wantSum || gotVariance != wantVariance {
			t.Fatalf("%v: got %v and %v, want %v and %v", live, gotSum, gotVariance, wantSum, wantVariance)
		}
	}
	for _, a := range []accumulator{sum, variance} {
		a.resize(0)
		if a.size() != 0 {
			t.Errorf("%T counts %d bytes for no group", a, a.size())
		}
	}
}

func TestFloatStatesOfFormat1KeepTheirResults(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		count, mean, squares := 2+r.Int64N(1000), r.NormFloat64()*1e9, r.Float64()
		a := restored(plan.VarPop, appendInts(nil, count, 0, floatBits(mean), floatBits(squares)))
		if got, want := change(t, a, 0, 0), squares/float64(count); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	// These are the states of 1, 2 and 6, and of two values that overflow.
	infinity, nan := floatBits(math.Inf(1)), floatBits(math.NaN())
	for _, c := range []struct {
		function plan.AggregateFunc
		saved    []int64
		want     float64 // after a 6 has been retracted
	}{
		{plan.VarPop, []int64{3, 0, floatBits(3), floatBits(14)}, 0.25},
		{plan.Sum, []int64{floatBits(9), 0, 3, 0, 0}, 3},
		{plan.VarPop, []int64{3, 0, floatBits(1e200), infinity}, math.Inf(1)},
		{plan.Sum, []int64{infinity, nan, 3, 0, 0}, math.Inf(1)},
	} {
		a := restored(c.function, restored(c.function, appendInts(nil, c.saved...)).save(nil, 0))
		if got := change(t, a, 6, -1); got != c.want {
			t.Errorf("%s of %v: got %v, want %v", c.function, c.saved, got, c.want)
		}
	}
}
