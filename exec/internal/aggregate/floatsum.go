package aggregate

import (
	"math"
	"math/big"
	"unsafe"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// floatSum is SUM or AVG of floats.
type floatSum struct {
	cells[floatTotal]
	call plan.AggregateCall
	// exact is set if values can be retracted. The sum is then kept without rounding, so that a retracted value
	// leaves no trace however large it was.
	exact bool

	wideTotals int64 // how many totals are wide
	term, rest dyadic
	scratch    big.Int
}

// floatTotal counts infinities separately, because they cannot be subtracted. A NaN counts as both infinities.
type floatTotal struct {
	// sum is the rounded sum of the finite values, and lost is what the rounding left out.
	sum, lost           float64
	count, above, below int64
	// wide is the exact sum while that is not the sum of two floats, which is rare. Then sum is the nearest
	// float, and lost is 0.
	wide *dyadic
}

// wideTotalBytes bounds the memory of one wide total.
const wideTotalBytes = 320 + int64(unsafe.Sizeof(dyadic{}))

// exactTag starts a saved state that holds a dyadic. No other state of a sum or variance starts with it: it is not
// a count, and as a float it is -0, which a sum that began at 0 never is.
const exactTag = math.MinInt64

// twoSum returns a + b and its rounding error. The error is NaN if the sum overflows.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	taken := sum - a
	return sum, (a - (sum - taken)) + (b - taken)
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func (s *floatSum) add(group int32, values *vector.Vector, row int, weight int64) error {
	total, x := &s.of[group], values.Floats[row]
	total.count += weight
	switch {
	case total.count == 0:
		s.setWide(total, nil)
		*total = floatTotal{}
	case isFinite(x):
		s.addFinite(total, x*float64(weight))
	case x > 0:
		total.above += weight
	case x < 0:
		total.below += weight
	default:
		total.above, total.below = total.above+weight, total.below+weight
	}
	return nil
}

func (s *floatSum) addFinite(total *floatTotal, x float64) {
	sum, lost := twoSum(total.sum, x)
	if !s.exact {
		total.sum = sum
		return
	}
	lost, lostAgain := twoSum(total.lost, lost)
	switch {
	case total.wide != nil:
		s.addWide(total, x)
	case lostAgain == 0, !isFinite(total.lost): // storage format 1 has no record of a sum that has overflowed
		total.sum, total.lost = sum, lost
	default:
		s.setWide(total, new(dyadic).setFloat(total.sum))
		total.wide.add(s.term.setFloat(total.lost), 1)
		s.addWide(total, x)
	}
}

// addWide adds to a wide total, and goes back to two floats if they can hold the result.
func (s *floatSum) addWide(total *floatTotal, x float64) {
	total.wide.add(s.term.setFloat(x), 1)
	total.sum, total.lost = total.wide.float(&s.scratch), 0
	if !isFinite(total.sum) {
		return
	}
	s.rest.set(total.wide).add(s.term.setFloat(total.sum), -1)
	lost := s.rest.float(&s.scratch)
	s.rest.add(s.term.setFloat(lost), -1)
	if s.rest.n.Sign() == 0 {
		total.lost = lost
		s.setWide(total, nil)
	}
}

func (s *floatSum) setWide(total *floatTotal, wide *dyadic) {
	if total.wide != nil {
		s.wideTotals--
	}
	if wide != nil {
		s.wideTotals++
	}
	total.wide = wide
}

func (s *floatSum) resize(n int) {
	for group := n; group < len(s.of) && s.wideTotals > 0; group++ {
		s.setWide(&s.of[group], nil)
	}
	s.cells.resize(n)
}

func (s *floatSum) size() int64 { return s.cells.size() + s.wideTotals*wideTotalBytes }

func (s *floatSum) appendResult(out *vector.Vector, group int32) error {
	total := &s.of[group]
	if total.count == 0 {
		out.AppendNull()
		return nil
	}
	result := total.sum
	if s.exact && isFinite(total.lost) {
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
func floatOfBits(n int64) float64 { return math.Float64frombits(uint64(n)) }

func (s *floatSum) save(dst []byte, group int32) []byte {
	total := &s.of[group]
	if total.wide != nil {
		dst = total.wide.append(appendInts(dst, exactTag))
	} else {
		dst = appendInts(dst, floatBits(total.sum), floatBits(total.lost))
	}
	return appendInts(dst, total.count, total.above, total.below)
}

// merge relies on exact totals being merged only into empty groups.
func (s *floatSum) merge(group int32, saved *wire.Reader) {
	total := &s.of[group]
	if first := saved.Signed(); first == exactTag {
		s.setWide(total, new(dyadic).read(saved))
		total.sum = total.wide.float(&s.scratch)
	} else {
		total.sum += floatOfBits(first)
		total.lost += floatOfBits(saved.Signed())
	}
	total.count += saved.Signed()
	total.above += saved.Signed()
	total.below += saved.Signed()
}
