package format

import "math/big"

// AppendBigDecimal spells a decimal of any length as Parquet and Kafka Connect store it: a big-endian
// integer in two's complement, to be divided by ten to the power of scale.
func AppendBigDecimal(dst, unscaled []byte, scale int) []byte {
	number := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(scale, -scale))), nil)
	if scale <= 0 {
		return number.Mul(number, power).Append(dst, 10)
	}
	return append(dst, new(big.Rat).SetFrac(number, power).FloatString(scale)...)
}
