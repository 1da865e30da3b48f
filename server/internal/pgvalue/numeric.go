package pgvalue

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

// A binary numeric has four 16-bit fields: how many groups of four digits follow, the power of 10,000 that the
// first stands for, the sign, and the places to show.
const (
	groupDigits  = 4
	negativeSign = 0x4000
)

func appendNumeric(dst []byte, value decimal.Int128, scale int) []byte {
	var spelled [decimal.MaxDigits + 4]byte
	whole, fraction, _ := bytes.Cut(decimal.Append(spelled[:0], value.Abs(), scale), []byte("."))
	var padded [decimal.MaxDigits + 2*groupDigits]byte
	digits := append(padded[:0], "000"[:-len(whole)&(groupDigits-1)]...)
	digits = append(digits, whole...)
	weight := len(digits)/groupDigits - 1
	digits = append(append(digits, fraction...), "000"[:-len(fraction)&(groupDigits-1)]...)

	for zeros := []byte("0000"); bytes.HasPrefix(digits, zeros); weight-- {
		digits = digits[groupDigits:]
	}
	for zeros := []byte("0000"); bytes.HasSuffix(digits, zeros); {
		digits = digits[:len(digits)-groupDigits]
	}
	sign := 0
	switch value.Sign() {
	case -1:
		sign = negativeSign
	case 0:
		weight = 0
	}
	for _, field := range [...]int{len(digits) / groupDigits, weight, sign, scale} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
	for group := range slices.Chunk(digits, groupDigits) {
		n := uint16(0)
		for _, digit := range group {
			n = 10*n + uint16(digit-'0')
		}
		dst = binary.BigEndian.AppendUint16(dst, n)
	}
	return dst
}

// appendNumericText spells a binary numeric. It refuses NaN, infinity and numbers far beyond any DECIMAL, and
// drops the places that cannot matter to one.
func appendNumericText(dst, data []byte) (spelled []byte, ok bool) {
	const headerBytes, mostGroups = 8, 25
	if len(data) < headerBytes {
		return nil, false
	}
	field := func(i int) int { return int(binary.BigEndian.Uint16(data[2*i:])) }
	count, weight, sign, scale := field(0), int(int16(field(1))), field(2), min(field(3), mostGroups*groupDigits)
	if len(data) != headerBytes+2*count || weight > mostGroups || sign != 0 && sign != negativeSign {
		return nil, false
	}
	if sign == negativeSign {
		dst = append(dst, '-')
	}
	places := 0
	for power := max(weight, 0); power >= 0 || places < scale; power-- {
		group := 0
		if i := weight - power; i >= 0 && i < count {
			group = field(headerBytes/2 + i)
		}
		if group > 9999 {
			return nil, false
		}
		if power == -1 {
			dst = append(dst, '.')
		}
		if power < 0 {
			places += groupDigits
		}
		dst = append(dst, byte('0'+group/1000), byte('0'+group/100%10), byte('0'+group/10%10), byte('0'+group%10))
	}
	return dst[:len(dst)-(places-scale)], true
}

// decimalHolding returns a DECIMAL with all the places that some numbers are written with, or with as many as
// fit. Its precision is the same for most numbers, so that a plan made for one serves the next.
func decimalHolding(numbers [][]byte) types.Type {
	const usualDigits = 18
	scale, wholeDigits := 0, 0
	for _, number := range numbers {
		whole, ok := decimal.Parse(number, 0)
		if !ok {
			continue // it is refused when it is read
		}
		for !whole.Fits(wholeDigits) {
			wholeDigits++
		}
		_, fraction, _ := bytes.Cut(number, []byte("."))
		if bytes.ContainsAny(fraction, "eE") {
			fraction = nil
		}
		scale = max(scale, len(fraction), decimal.Places(number))
	}
	scale = min(scale, decimal.MaxDigits-wholeDigits)
	return types.Decimal(max(usualDigits, wholeDigits+scale), scale)
}
