// Package decimal is exact arithmetic on DECIMAL values of up to 38 digits.
// A value is its unscaled integer; the scale belongs to its SQL type.
package decimal

import "cmp"

// Int128 is a two's complement 128-bit integer.
type Int128 struct {
	Hi int64
	Lo uint64
}

// FromInt64 widens n.
func FromInt64(n int64) Int128 { return Int128{Hi: n >> 63, Lo: uint64(n)} }

// Compare returns -1, 0 or 1 as a is below, equal to or above b.
func (a Int128) Compare(b Int128) int {
	if a.Hi != b.Hi {
		return cmp.Compare(a.Hi, b.Hi)
	}
	return cmp.Compare(a.Lo, b.Lo)
}
