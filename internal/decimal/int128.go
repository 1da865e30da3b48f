// Package decimal is exact arithmetic on DECIMAL values of up to 38 digits.
// A value is its unscaled integer; the scale belongs to its SQL type.
//
// Operations work in 64 or 128 bits where the operands allow, and otherwise through math/big.
// Those that return a bool report whether the result has at most 38 digits.
package decimal

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
)

// MaxDigits is the most digits that a value may have.
const MaxDigits = 38

// wordDigits is the greatest power of ten that fits a uint64.
const wordDigits = 19

// Int128 is a two's complement 128-bit integer.
type Int128 struct {
	Hi int64
	Lo uint64
}

var powersOfTen = func() (powers [MaxDigits + 1]Int128) {
	powers[0] = FromInt64(1)
	for i := 1; i < len(powers); i++ {
		powers[i], _ = powers[i-1].timesWord(10)
	}
	return powers
}()

// FromInt64 widens n.
func FromInt64(n int64) Int128 { return Int128{Hi: n >> 63, Lo: uint64(n)} }

// Int64 narrows a, if it fits.
func (a Int128) Int64() (int64, bool) { return int64(a.Lo), a.Hi == int64(a.Lo)>>63 }

// Compare returns -1, 0 or 1 as a is below, equal to or above b.
func (a Int128) Compare(b Int128) int {
	if a.Hi != b.Hi {
		return cmp.Compare(a.Hi, b.Hi)
	}
	return cmp.Compare(a.Lo, b.Lo)
}

// Sign returns -1, 0 or 1.
func (a Int128) Sign() int { return a.Compare(Int128{}) }

// Plus returns a + b, wrapping around at 128 bits.
func (a Int128) Plus(b Int128) Int128 {
	lo, carry := bits.Add64(a.Lo, b.Lo, 0)
	return Int128{Hi: a.Hi + b.Hi + int64(carry), Lo: lo}
}

// Neg returns -a.
func (a Int128) Neg() Int128 {
	lo, borrow := bits.Sub64(0, a.Lo, 0)
	return Int128{Hi: -a.Hi - int64(borrow), Lo: lo}
}

// Abs returns a without its sign.
func (a Int128) Abs() Int128 { return a.negatedIf(a.Hi < 0) }

func (a Int128) negatedIf(negate bool) Int128 {
	if negate {
		return a.Neg()
	}
	return a
}

// Fits reports whether a has at most the given number of digits, which is at most MaxDigits.
func (a Int128) Fits(digits int) bool {
	size, limit := a.Abs(), powersOfTen[digits]
	return uint64(size.Hi) < uint64(limit.Hi) || size.Hi == limit.Hi && size.Lo < limit.Lo
}

// timesWord multiplies a value that is not negative, and reports whether 127 bits hold the product.
func (a Int128) timesWord(word uint64) (Int128, bool) {
	carry, lo := bits.Mul64(a.Lo, word)
	over, hi := bits.Mul64(uint64(a.Hi), word)
	hi, carry = bits.Add64(hi, carry, 0)
	return Int128{Hi: int64(hi), Lo: lo}, over|carry|hi>>63 == 0
}

// times returns a * b, and whether 128 bits hold it.
func (a Int128) times(b Int128) (Int128, bool) {
	x, y := a.Abs(), b.Abs()
	if y.Hi != 0 {
		x, y = y, x
	}
	product, ok := x.timesWord(y.Lo)
	return product.negatedIf(a.Hi^b.Hi < 0), ok && y.Hi == 0
}

// overWord divides a value that is not negative.
func (a Int128) overWord(word uint64) (quotient Int128, remainder uint64) {
	if a.Hi == 0 {
		return Int128{Lo: a.Lo / word}, a.Lo % word
	}
	lo, remainder := bits.Div64(uint64(a.Hi)%word, a.Lo, word)
	return Int128{Hi: int64(uint64(a.Hi) / word), Lo: lo}, remainder
}

// Big returns a as a new big integer.
func (a Int128) Big() *big.Int {
	n := big.NewInt(a.Hi)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(a.Lo))
}

// FromBig narrows n.
func FromBig(n *big.Int) (Int128, bool) {
	if n.BitLen() > 127 {
		return Int128{}, false
	}
	var raw [16]byte
	n.FillBytes(raw[:])
	a := Int128{Hi: int64(binary.BigEndian.Uint64(raw[:])), Lo: binary.BigEndian.Uint64(raw[8:])}
	return a.negatedIf(n.Sign() < 0), a.Fits(MaxDigits)
}
