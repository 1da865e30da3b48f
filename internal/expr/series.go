package expr

import (
	"errors"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

var errZeroStep = diag.InvalidParameter.Wrap(errors.New("the step of GENERATE_SERIES is 0"))

// resolveSeries takes integers and perhaps a step, or two times and an interval. Dates give timestamps.
func resolveSeries(c *Call) (err error) {
	var t types.Type
	switch {
	case len(c.Args) == 3 && isInterval(c.Args[2].Type()):
		t, err = resolveTimeSeries(c)
	case match(c, "integer, integer, integer?") == nil:
		c.Args = append(c.Args, Int(1))[:3]
		t, err = unify(c, c.Args)
	default:
		err = cannotApply(c).
			WithHint("write GENERATE_SERIES(first, last [, step]) with integers, or with two times and an interval")
	}
	c.Of = types.Row(types.Field{Name: "generate_series", Type: t})
	return err
}

func resolveTimeSeries(c *Call) (types.Type, error) {
	t, err := commonTypeOf(c, append(slices.Clone(c.Args[:2]), Null(types.Timestamp(0))))
	if c.Args[2].Type().Kind == types.KindInterval {
		t = fineEnoughFor(t, granularity(c.Args[2]))
	}
	for k := 0; k < 2 && err == nil; k++ {
		c.Args[k], err = NewCast(c.Args[k], t, false)
	}
	return t, err
}

func estimateSeries(c *Call) float64 {
	var values [3]float64
	for k, arg := range c.Args {
		value, ok := known(arg)
		if !ok {
			return usualRows
		}
		values[k] = float64(value.Int)
	}
	if c.Args[2].Type().Kind == types.KindMonthInterval {
		values[2] *= float64(30 * types.Day)
	}
	if values[2] == 0 {
		return 0
	}
	return max((values[1]-values[0])/values[2]+1, 0)
}

// generateSeries includes both ends, and gives nothing if an argument is NULL.
func generateSeries(c *Call, env Env, args []*vector.Vector, n int, emit EmitRows) error {
	next := addStep
	if c.Args[2].Type().Kind == types.KindMonthInterval {
		var zone *time.Location
		if c.Of.Fields[0].Type.Kind == types.KindTimestampLTZ {
			zone = env.TimeZone
		}
		next = func(value, months int64) (int64, bool) {
			const mostMonths = 12 * 10000
			months = min(max(months, -mostMonths), mostMonths)
			return types.Instant(addMonths(types.WallClock(value, zone), months), zone), true
		}
	}
	var sources []int32
	var values []int64
	for row := range n {
		if args[0].IsNull(row) || args[1].IsNull(row) || args[2].IsNull(row) {
			continue
		}
		value, last, step := args[0].Ints[row], args[1].Ints[row], args[2].Ints[row]
		if step == 0 {
			return errZeroStep
		}
		for ok := true; ok && (step > 0 && value <= last || step < 0 && value >= last); value, ok = next(value, step) {
			sources, values = append(sources, int32(row)), append(values, value)
			if len(values) < vector.BatchRows {
				continue
			}
			if err := emit(sources, []*vector.Vector{vector.FromInts(values)}); err != nil {
				return err
			}
			sources, values = make([]int32, 0, vector.BatchRows), make([]int64, 0, vector.BatchRows)
		}
	}
	return emit(sources, []*vector.Vector{vector.FromInts(values)})
}

// addStep reports false if the sum overflows.
func addStep(value, step int64) (int64, bool) { return value + step, value+step > value == (step > 0) }
