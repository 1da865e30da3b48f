package decimal

import "math/big"

// Rounding says where a value goes when it loses digits.
type Rounding uint8

// The ways to round.
const (
	HalfAway Rounding = iota // to the nearest, and halves away from zero
	TowardZero
	Floor
	Ceiling
)

// movesAway reports whether a quotient that left a remainder grows by one in magnitude.
func (r Rounding) movesAway(negative, halfOrMore bool) bool {
	return r == HalfAway && halfOrMore || r == Floor && negative || r == Ceiling && !negative
}

// Shift returns a * 10^digits, rounded if digits is negative.
func Shift(a Int128, digits int, rounding Rounding) (Int128, bool) {
	switch {
	case digits == 0:
		return a, a.Fits(MaxDigits)
	case digits > MaxDigits:
		return Int128{}, a == Int128{}
	case digits > 0:
		product, ok := a.times(powersOfTen[digits])
		return product, ok && product.Fits(MaxDigits)
	case digits >= -wordDigits:
		return quotientByWord(a, powersOfTen[-digits].Lo, rounding)
	default:
		// Past 39 digits every shift gives the same result.
		return bigQuotient(a.Big(), big.NewInt(1), max(digits, -MaxDigits-2), rounding)
	}
}

// Clamp returns a * 10^digits, where digits is not negative. If that has too many digits, it returns 10^38 with a's
// sign, which is above or below every value and equal to none.
func Clamp(a Int128, digits int) Int128 {
	if shifted, ok := Shift(a, digits, HalfAway); ok {
		return shifted
	}
	return powersOfTen[MaxDigits].negatedIf(a.Hi < 0)
}

// HasFraction reports whether a, at a scale, is not a whole number.
func HasFraction(a Int128, scale int) bool {
	below, _ := Shift(a, -scale, Floor)
	above, _ := Shift(a, -scale, Ceiling)
	return below != above
}

// Add returns the sum of two values with the given scales, rounded to scale.
func Add(a Int128, aScale int, b Int128, bScale, scale int) (Int128, bool) {
	common := max(aScale, bScale)
	x, xFits := Shift(a, common-aScale, HalfAway)
	y, yFits := Shift(b, common-bScale, HalfAway)
	// A sum of 38-digit values that wraps around still has more than 38 digits.
	if sum := x.Plus(y); xFits && yFits && sum.Fits(MaxDigits) {
		if scale == common {
			return sum, true
		}
		return Shift(sum, scale-common, HalfAway)
	}
	sum := bigShifted(a.Big(), common-aScale)
	return bigQuotient(sum.Add(sum, bigShifted(b.Big(), common-bScale)), big.NewInt(1), scale-common, HalfAway)
}

// Multiply returns the product of two values with the given scales, rounded to scale.
func Multiply(a Int128, aScale int, b Int128, bScale, scale int) (Int128, bool) {
	digits := scale - aScale - bScale
	if product, ok := a.times(b); ok {
		return Shift(product, digits, HalfAway)
	}
	product := a.Big()
	return bigQuotient(product.Mul(product, b.Big()), big.NewInt(1), digits, HalfAway)
}

// Divide returns the quotient of two values with the given scales, rounded to scale. b is not zero.
func Divide(a Int128, aScale int, b Int128, bScale, scale int) (Int128, bool) {
	digits := scale - aScale + bScale
	if divisor := b.Abs(); divisor.Hi == 0 && digits >= 0 {
		if dividend, ok := Shift(a, digits, HalfAway); ok {
			return quotientByWord(dividend.negatedIf(b.Hi < 0), divisor.Lo, HalfAway)
		}
	}
	return bigQuotient(a.Big(), b.Big(), digits, HalfAway)
}

// Remainder returns what is left of a, with a's sign, after dividing by b, which is not zero.
func Remainder(a Int128, aScale int, b Int128, bScale, scale int) (Int128, bool) {
	common := max(aScale, bScale)
	x, xFits := Shift(a.Abs(), common-aScale, HalfAway)
	y, yFits := Shift(b.Abs(), common-bScale, HalfAway)
	if xFits && yFits && y.Hi == 0 {
		_, rest := x.overWord(y.Lo)
		return Shift(Int128{Lo: rest}.negatedIf(a.Hi < 0), scale-common, HalfAway)
	}
	rest := bigShifted(a.Big(), common-aScale)
	return bigQuotient(rest.Rem(rest, bigShifted(b.Big(), common-bScale)), big.NewInt(1), scale-common, HalfAway)
}

// DivideBig returns a * 10^digits / b, rounded half away from zero. It overwrites a and b.
func DivideBig(a, b *big.Int, digits int) (Int128, bool) { return bigQuotient(a, b, digits, HalfAway) }

func quotientByWord(a Int128, word uint64, rounding Rounding) (Int128, bool) {
	quotient, rest := a.Abs().overWord(word)
	if rest != 0 && rounding.movesAway(a.Hi < 0, rest >= word-rest) {
		quotient = quotient.Plus(Int128{Lo: 1})
	}
	return quotient.negatedIf(a.Hi < 0), quotient.Fits(MaxDigits)
}

// bigQuotient returns a * 10^digits / b. It overwrites a and b.
func bigQuotient(a, b *big.Int, digits int, rounding Rounding) (Int128, bool) {
	bigShifted(a, max(digits, 0))
	bigShifted(b, max(-digits, 0))
	sign := a.Sign() * b.Sign()
	quotient, rest := a.QuoRem(a, b, new(big.Int))
	if rest.Sign() != 0 && rounding.movesAway(sign < 0, rest.Lsh(rest, 1).CmpAbs(b) >= 0) {
		quotient.Add(quotient, big.NewInt(int64(sign)))
	}
	return FromBig(quotient)
}

// bigShifted multiplies n by 10^digits in place.
func bigShifted(n *big.Int, digits int) *big.Int {
	for ; digits > 0; digits -= MaxDigits {
		n.Mul(n, powersOfTen[min(digits, MaxDigits)].Big())
	}
	return n
}
