package expr

import (
	"math"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// wordDigits is the most digits that always fit an int64.
const wordDigits = 18

// withWordDecimals returns a kernel for a sum, a difference or a product of decimals that works in 64 bits, as
// nearly all money can. A batch in which a value or a result does not fit goes to the general kernel.
func withWordDecimals(c *Call, general kernel) kernel {
	aShift, bShift := c.Of.Scale-c.Args[0].Type().Scale, c.Of.Scale-c.Args[1].Type().Scale
	greatest := int64(math.MaxInt64)
	if c.Of.Precision <= wordDigits {
		greatest = powerOfTen(c.Of.Precision) - 1
	}
	var compute func(out []decimal.Int128, a, b operand) bool
	switch {
	case c.Name == Multiply && aShift+bShift == c.Of.Scale:
		compute = func(out []decimal.Int128, a, b operand) bool { return multiplyWords(out, a, b, greatest) }
	case (c.Name == Add || c.Name == Subtract) && min(aShift, bShift) >= 0 && max(aShift, bShift) <= wordDigits:
		aFactor, bFactor := powerOfTen(aShift), powerOfTen(bShift)
		if c.Name == Subtract {
			bFactor = -bFactor
		}
		compute = func(out []decimal.Int128, a, b operand) bool {
			return addWords(out, a, aFactor, b, bFactor, greatest)
		}
	default:
		return general
	}
	return func(in *input) (*vector.Vector, error) {
		out := make([]decimal.Int128, in.n)
		if !compute(out, in.args[0], in.args[1]) {
			return general(in)
		}
		for i, isNull := range in.nulls {
			if isNull {
				out[i] = decimal.Int128{}
			}
		}
		return &vector.Vector{Storage: types.StoreDecimal, Decimals: out, Nulls: in.nulls}, nil
	}
}

func powerOfTen(digits int) int64 { return int64(math.Pow10(digits)) } // exact up to wordDigits

// magnitudes gathers the bits of some values, to bound them all afterwards without a branch for each.
type magnitudes struct{ wide, bits int64 }

func (m magnitudes) with(value decimal.Int128) magnitudes {
	return magnitudes{wide: m.wide | (value.Hi ^ int64(value.Lo)>>63), bits: m.bits | (int64(value.Lo) ^ value.Hi)}
}

// bound is no less than the magnitude of any of the values, but for rounding.
func (m magnitudes) bound() float64 {
	if m.wide != 0 {
		return math.Inf(1)
	}
	return float64(m.bits) + 1
}

// fits leaves a margin for the rounding of a bound.
func fits(bound float64, greatest int64) bool { return bound < 0.99*float64(greatest) }

func multiplyWords(out []decimal.Int128, a, b operand, greatest int64) bool {
	var aSeen, bSeen magnitudes
	as, aMask, bs, bMask := a.Decimals, a.mask, b.Decimals, b.mask
	for i := range out {
		x, y := as[i&aMask], bs[i&bMask]
		aSeen, bSeen = aSeen.with(x), bSeen.with(y)
		out[i] = decimal.FromInt64(int64(x.Lo * y.Lo))
	}
	return fits(aSeen.bound()*bSeen.bound(), greatest)
}

func addWords(out []decimal.Int128, a operand, aFactor int64, b operand, bFactor, greatest int64) bool {
	var aSeen, bSeen magnitudes
	as, aMask, bs, bMask := a.Decimals, a.mask, b.Decimals, b.mask
	for i := range out {
		x, y := as[i&aMask], bs[i&bMask]
		aSeen, bSeen = aSeen.with(x), bSeen.with(y)
		out[i] = decimal.FromInt64(int64(x.Lo)*aFactor + int64(y.Lo)*bFactor)
	}
	return fits(aSeen.bound()*float64(aFactor)+bSeen.bound()*math.Abs(float64(bFactor)), greatest)
}
