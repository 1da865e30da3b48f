package decimal

import (
	"bytes"
	"math"
	"strconv"
)

// Parse reads a number such as -12.5 or 1e3 at a scale, rounding half away from zero.
func Parse(text []byte, scale int) (Int128, bool) {
	negative, text := cutSign(text)
	whole, text := cutDigits(text)
	var fraction []byte
	if len(text) > 0 && text[0] == '.' {
		fraction, text = cutDigits(text[1:])
	}
	exponent, ok := parseExponent(text)
	if !ok || len(whole)+len(fraction) == 0 {
		return Int128{}, false
	}
	// wanted counts the digits that are still to be read before the place where rounding happens.
	wanted := len(whole) + exponent + scale
	var value Int128
	for _, digits := range [2][]byte{whole, fraction} {
		for _, digit := range digits {
			switch {
			case wanted > 0 && value.Hi == 0 && value.Lo < 1e18:
				value.Lo = value.Lo*10 + uint64(digit-'0')
			case wanted > 0:
				if !value.Fits(MaxDigits - 1) {
					return Int128{}, false
				}
				value, _ = value.timesWord(10)
				value = value.Plus(Int128{Lo: uint64(digit - '0')})
			case wanted == 0 && digit >= '5':
				value = value.Plus(Int128{Lo: 1})
			}
			wanted--
		}
	}
	return Shift(value.negatedIf(negative), max(wanted, 0), HalfAway)
}

// Places returns how many places after the point a number needs, if Parse can read it: 1 for 2.50, and 0 for 2.5e1.
func Places(text []byte) int {
	_, text = cutSign(text)
	whole, text := cutDigits(text)
	var fraction []byte
	if len(text) > 0 && text[0] == '.' {
		fraction, text = cutDigits(text[1:])
	}
	exponent, _ := parseExponent(text)
	if needed := len(bytes.TrimRight(fraction, "0")); needed > 0 {
		return max(needed-exponent, 0)
	}
	if needed := len(bytes.TrimRight(whole, "0")); needed > 0 {
		return max(needed-len(whole)-exponent, 0)
	}
	return 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// parseExponent reads all of text as an optional exponent.
func parseExponent(text []byte) (int, bool) {
	const largest = 1 << 27 // beyond the length of any text, and safe to multiply by ten
	if len(text) == 0 {
		return 0, true
	}
	negative, digits := cutSign(text[1:])
	digits, rest := cutDigits(digits)
	exponent := 0
	for _, digit := range digits {
		exponent = min(exponent*10+int(digit-'0'), largest)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, text[0]|0x20 == 'e' && len(digits) > 0 && len(rest) == 0
}

// Append spells a with exactly scale digits after the point.
func Append(dst []byte, a Int128, scale int) []byte {
	var buffer [MaxDigits + 2]byte
	at := len(buffer)
	for size := a.Abs(); size != (Int128{}); {
		at--
		if size.Hi == 0 {
			buffer[at], size.Lo = '0'+byte(size.Lo%10), size.Lo/10
			continue
		}
		var digit uint64
		size, digit = size.overWord(10)
		buffer[at] = '0' + byte(digit)
	}
	point := len(buffer) - scale
	for at >= point {
		at--
		buffer[at] = '0'
	}
	if a.Hi < 0 {
		dst = append(dst, '-')
	}
	dst = append(dst, buffer[at:point]...)
	if scale > 0 {
		dst = append(append(dst, '.'), buffer[point:]...)
	}
	return dst
}

// Float returns the double nearest to a at a scale.
func Float(a Int128, scale int) float64 {
	// Both operands are exact doubles, so the one division rounds correctly.
	if n, ok := a.Int64(); ok && n > -1<<53 && n < 1<<53 && scale <= 22 {
		return float64(n) / math.Pow10(scale)
	}
	var buffer [MaxDigits + 4]byte
	f, _ := strconv.ParseFloat(string(Append(buffer[:0], a, scale)), 64)
	return f
}

// FromFloat rounds the shortest spelling of f, a float of 32 or 64 bits, to a scale.
func FromFloat(f float64, bits, scale int) (Int128, bool) {
	var buffer [32]byte
	return Parse(strconv.AppendFloat(buffer[:0], f, 'e', -1, bits), scale)
}
