package aggregate

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// exactSum is SUM or AVG of integers or decimals.
type exactSum struct {
	cells[exactTotal]
	call       plan.AggregateCall
	averages   bool
	extraScale int // of the result, over the argument's
}

// exactTotal has 192 bits, so that only a result can overflow, whatever the order of the rows.
type exactTotal struct {
	low, middle uint64
	high, count int64
}

func newExactSum(c plan.AggregateCall) *exactSum {
	return &exactSum{call: c, averages: c.Func == plan.Avg, extraScale: c.Output.Of.Scale - c.Arg.Of.Scale}
}

func (t *exactTotal) add(other exactTotal) {
	var carry uint64
	t.low, carry = bits.Add64(t.low, other.low, 0)
	t.middle, carry = bits.Add64(t.middle, other.middle, carry)
	t.high += other.high + int64(carry)
	t.count += other.count
}

func (s *exactSum) add(group int32, values *vector.Vector, row int, weight int64) error {
	var value decimal.Int128
	if values.Storage == types.StoreInt {
		value = decimal.FromInt64(values.Ints[row])
	} else {
		value = values.Decimals[row]
	}
	if weight < 0 {
		value = value.Neg()
	}
	s.of[group].add(exactTotal{low: value.Lo, middle: uint64(value.Hi), high: value.Hi >> 63, count: weight})
	return nil
}

func (s *exactSum) appendResult(out *vector.Vector, group int32) error {
	total := &s.of[group]
	if total.count == 0 {
		out.AppendNull()
		return nil
	}
	result := decimal.Int128{Hi: int64(total.middle), Lo: total.low}
	ok := total.high == result.Hi>>63
	if out.Storage == types.StoreInt {
		// The average of integers is truncated, and always fits.
		value, fits := result.Int64()
		switch {
		case s.averages && fits:
			value /= total.count
		case s.averages:
			value = new(big.Int).Quo(result.Big(), big.NewInt(total.count)).Int64()
		case !fits:
			return s.overflow("; CAST the argument to DECIMAL(38, 0)")
		}
		out.AppendInt(value)
		return nil
	}
	switch {
	case s.averages && ok && result.Fits(decimal.MaxDigits):
		result, ok = decimal.Divide(result, 0, decimal.FromInt64(total.count), 0, s.extraScale)
	case s.averages:
		result, ok = decimal.DivideBig(total.big(), big.NewInt(total.count), s.extraScale)
	}
	if !ok || !result.Fits(s.call.Output.Of.Precision) {
		return s.overflow("")
	}
	out.AppendDecimal(result)
	return nil
}

func (t *exactTotal) big() *big.Int {
	n := decimal.Int128{Hi: t.high, Lo: t.middle}.Big()
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(t.low))
}

func (s *exactSum) overflow(advice string) error {
	return fmt.Errorf("overflow: %s(%s) is out of range for %s%s", s.call.Func, expr.String(s.call.Arg), s.call.Output.Of, advice)
}

func (s *exactSum) save(dst []byte, group int32) []byte {
	total := &s.of[group]
	return appendInts(dst, int64(total.low), int64(total.middle), total.high, total.count)
}

func (s *exactSum) merge(group int32, saved *decoder) {
	s.of[group].add(exactTotal{low: uint64(saved.int()), middle: uint64(saved.int()), high: saved.int(), count: saved.int()})
}

// floatSum is SUM or AVG of floats.
type floatSum struct {
	cells[floatTotal]
	call plan.AggregateCall
	// compensates adds back what rounding lost, so that a large value that is taken back does not
	// take the small ones with it.
	compensates bool
}

// floatTotal counts the values that are not finite apart, since they cannot be subtracted. A NaN
// counts as both infinities.
type floatTotal struct {
	sum, lost           float64
	count, above, below int64
}

func (t *floatTotal) addFinite(x float64) {
	sum := t.sum + x
	taken := sum - t.sum
	t.sum, t.lost = sum, t.lost+((t.sum-(sum-taken))+(x-taken))
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func (s *floatSum) add(group int32, values *vector.Vector, row int, weight int64) error {
	total, x := &s.of[group], values.Floats[row]
	switch total.count += weight; {
	case total.count == 0:
		*total = floatTotal{}
	case isFinite(x):
		total.addFinite(x * float64(weight))
	case x > 0:
		total.above += weight
	case x < 0:
		total.below += weight
	default:
		total.above, total.below = total.above+weight, total.below+weight
	}
	return nil
}

func (s *floatSum) appendResult(out *vector.Vector, group int32) error {
	total := &s.of[group]
	if total.count == 0 {
		out.AppendNull()
		return nil
	}
	result := total.sum
	if s.compensates && isFinite(total.lost) {
		result += total.lost
	}
	if total.above > 0 {
		result += math.Inf(1)
	}
	if total.below > 0 {
		result += math.Inf(-1)
	}
	if s.call.Func == plan.Avg {
		result /= float64(total.count)
	}
	if s.call.Output.Of.Kind == types.KindFloat {
		result = float64(float32(result))
	}
	out.AppendFloat(result)
	return nil
}

func floatBits(x float64) int64   { return int64(math.Float64bits(x)) }
func (d *decoder) float() float64 { return math.Float64frombits(uint64(d.int())) }

func (s *floatSum) save(dst []byte, group int32) []byte {
	total := &s.of[group]
	return appendInts(dst, floatBits(total.sum), floatBits(total.lost), total.count, total.above, total.below)
}

func (s *floatSum) merge(group int32, saved *decoder) {
	total := &s.of[group]
	total.addFinite(saved.float())
	total.lost += saved.float()
	total.count += saved.int()
	total.above += saved.int()
	total.below += saved.int()
}

// variance is a variance or a standard deviation, by Welford's method.
type variance struct {
	cells[moments]
	function plan.AggregateFunc
}

// moments describes the finite values, and counts the others.
type moments struct {
	count, notFinite int64
	mean, squares    float64 // squares sums the squared distances from the mean
}

// add also takes values back, when other.count is negative.
func (m *moments) add(other moments) {
	m.notFinite += other.notFinite
	switch count := m.count + other.count; {
	case count == 0:
		*m = moments{notFinite: m.notFinite}
	case m.count == 0:
		m.count, m.mean, m.squares = count, other.mean, other.squares
	default:
		distance, share := other.mean-m.mean, float64(other.count)/float64(count)
		m.squares = max(m.squares+other.squares+distance*distance*float64(m.count)*share, 0)
		m.count, m.mean = count, m.mean+distance*share
		if count == 1 {
			m.squares = 0
		}
	}
}

func (v *variance) add(group int32, values *vector.Vector, row int, weight int64) error {
	if x := values.Floats[row]; isFinite(x) {
		v.of[group].add(moments{count: weight, mean: x})
	} else {
		v.of[group].notFinite += weight
	}
	return nil
}

func (v *variance) appendResult(out *vector.Vector, group int32) error {
	m := &v.of[group]
	divisor := m.count + m.notFinite
	if v.function == plan.VarSamp || v.function == plan.StddevSamp {
		divisor--
	}
	switch {
	case divisor <= 0:
		out.AppendNull()
	case m.notFinite > 0:
		out.AppendFloat(math.NaN())
	case v.function == plan.VarPop, v.function == plan.VarSamp:
		out.AppendFloat(m.squares / float64(divisor))
	default:
		out.AppendFloat(math.Sqrt(m.squares / float64(divisor)))
	}
	return nil
}

func (v *variance) save(dst []byte, group int32) []byte {
	m := &v.of[group]
	return appendInts(dst, m.count, m.notFinite, floatBits(m.mean), floatBits(m.squares))
}

func (v *variance) merge(group int32, saved *decoder) {
	v.of[group].add(moments{count: saved.int(), notFinite: saved.int(), mean: saved.float(), squares: saved.float()})
}
