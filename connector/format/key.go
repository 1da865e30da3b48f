package format

import (
	"bytes"
	"strconv"

	"github.com/streamsql/streamsql/internal/types"
)

// Keyed is a Format that spells the key of a message in other ways than its value. A key's bytes choose
// its partition, and compaction compares them, so they must be the very bytes that Flink would write.
type Keyed interface {
	KeyEncoder(fields []types.Field) Encoder
}

// trimFraction drops the zeros that end the fraction of the number or time in dst[start:], and the
// point if nothing follows it.
func trimFraction(dst []byte, start int) []byte {
	if bytes.IndexByte(dst[start:], '.') < 0 {
		return dst
	}
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}

// shortenDecimal respells the plain decimal in dst[start:] as Java's BigDecimal does once its trailing
// zeros are stripped: 19.90 is 19.9, 100 is 1E+2, and 0.00000041 is 4.1E-7.
func shortenDecimal(dst []byte, start int) []byte {
	const leastPlainExponent = -6
	dst = trimFraction(dst, start)
	if dst[start] == '-' {
		start++
	}
	whole, fraction, _ := bytes.Cut(dst[start:], []byte("."))
	digits, exponent := bytes.TrimRight(whole, "0"), len(whole)-1
	if len(digits) == 0 {
		digits = bytes.TrimLeft(fraction, "0")
		exponent = len(digits) - len(fraction) - 1
	}
	endsInZero := exponent > 0 && dst[len(dst)-1] == '0'
	if !endsInZero && exponent >= leastPlainExponent {
		return dst
	}
	var held [types.MaxDecimalPrecision]byte // the digits are about to be overwritten
	digits = append(held[:0], digits...)
	dst = append(dst[:start], digits[0])
	if len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	dst = append(dst, 'E')
	if exponent > 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(exponent), 10)
}
