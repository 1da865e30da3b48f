package text

import (
	"bytes"
	"math"
	"slices"
	"strconv"
)

// AppendFloatAsFlink always shows a point, and an exponent outside 0.001 to 10^7: 1.0, 1.5E10.
func AppendFloatAsFlink(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return AppendFloat(dst, f, bits)
	}
	format := byte('f')
	if size := math.Abs(f); size >= 1e7 || size < 1e-3 && size != 0 {
		format = 'E'
	}
	var buffer [32]byte
	digits, exponent, hasExponent := bytes.Cut(strconv.AppendFloat(buffer[:0], f, format, -1, bits), []byte("E"))
	dst = append(dst, digits...)
	if !slices.Contains(digits, '.') {
		dst = append(dst, ".0"...)
	}
	if hasExponent {
		power, _ := ParseInt(exponent)
		dst = strconv.AppendInt(append(dst, 'E'), power, 10)
	}
	return dst
}
