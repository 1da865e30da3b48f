package aggregate

import (
	"fmt"
	"math/big"
	"math/bits"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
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

// addColumn adds every value of a column that has no NULL to its row's group.
func (s *exactSum) addColumn(groups []int32, values *vector.Vector) {
	totals := s.of
	if len(totals) <= fewGroups && s.addSmall(groups, values.Decimals) {
		return
	}
	for row, value := range values.Ints {
		sign := value >> 63
		totals[groups[row]].add(exactTotal{low: uint64(value), middle: uint64(sign), high: sign, count: 1})
	}
	for row, value := range values.Decimals {
		totals[groups[row]].add(exactTotal{low: value.Lo, middle: uint64(value.Hi), high: value.Hi >> 63, count: 1})
	}
}

// fewGroups is the most for which addSmall is worth its final pass.
const fewGroups = 256

// addSmall is addColumn for decimals of at most 40 bits, which it sums in one word. It adds
// nothing and returns false if one is larger.
func (s *exactSum) addSmall(groups []int32, values []decimal.Int128) bool {
	const valueBits, mostRows = 40, 1 << 22
	if len(values) == 0 || len(values) > mostRows {
		return false
	}
	var partial [fewGroups]struct{ sum, count int64 }
	var excess int64
	groups = groups[:len(values)]
	for row, value := range values {
		excess |= (int64(value.Lo)>>valueBits ^ value.Hi) | (value.Hi ^ value.Hi>>63)
		p := &partial[uint8(groups[row])]
		p.sum += int64(value.Lo)
		p.count++
	}
	if excess != 0 {
		return false
	}
	for group := range s.of {
		p := partial[group]
		s.of[group].add(exactTotal{low: uint64(p.sum), middle: uint64(p.sum >> 63), high: p.sum >> 63, count: p.count})
	}
	return true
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
	return diag.OutOfRange.Wrap(fmt.Errorf("overflow: %s(%s) is out of range for %s%s",
		s.call.Func, expr.String(s.call.Arg), s.call.Output.Of, advice))
}

func (s *exactSum) save(dst []byte, group int32) []byte {
	total := &s.of[group]
	return appendInts(dst, int64(total.low), int64(total.middle), total.high, total.count)
}

func (s *exactSum) merge(group int32, saved *wire.Reader) {
	low, middle := uint64(saved.Signed()), uint64(saved.Signed())
	s.of[group].add(exactTotal{low: low, middle: middle, high: saved.Signed(), count: saved.Signed()})
}
