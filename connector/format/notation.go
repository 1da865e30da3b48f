package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/text"
)

// DecimalMark says what separates a number's fraction.
type DecimalMark uint8

const (
	// DecimalUnstated is a point, with commas between thousands where they cannot be a decimal mark.
	DecimalUnstated DecimalMark = iota
	// DecimalEither is for a file with semicolons that has shown neither: a value must tell by itself.
	DecimalEither
	DecimalPoint
	DecimalComma
)

// Notation holds the local conventions by which a file spells numbers and dates.
type Notation struct {
	Decimal DecimalMark
	// DateOrder is "dmy", "mdy" or empty.
	DateOrder string
	// Prefix starts the options that set a notation, such as "csv.". Without it none is suggested.
	Prefix string
}

var errNotRespelt = errors.New("no other spelling")

// isNullWord reports whether a value that is not text stands for NULL, as R, spreadsheets and
// database dumps write it.
func isNullWord(value []byte) bool {
	switch string(value) {
	case "", "NA", "N/A", "n/a", "#N/A", "NULL", "null", `\N`:
		return true
	default:
		return false
	}
}

// changesPlain reports whether a value that is a number in SQL's spelling may mean another here.
func (n Notation) changesPlain(value []byte) bool {
	return (n.Decimal == DecimalComma || n.Decimal == DecimalEither) && bytes.IndexByte(value, '.') >= 0
}

// MarkOf returns the decimal mark that a value shows beyond doubt, or DecimalEither.
func MarkOf(value []byte) DecimalMark {
	if !bytes.ContainsAny(value, ".,") {
		return DecimalEither
	}
	_, byPoint := ungroup(value, '.', ',')
	_, byComma := ungroup(value, ',', '.')
	switch {
	case byPoint == byComma:
		return DecimalEither
	case byPoint:
		return DecimalPoint
	default:
		return DecimalComma
	}
}

// plainNumber respells a number with a decimal point and no grouping.
func (n Notation) plainNumber(value []byte, integer bool) ([]byte, error) {
	point, byPoint := ungroup(value, '.', ',')
	comma, byComma := ungroup(value, ',', '.')
	switch {
	case !byPoint && !byComma:
		return nil, errNotRespelt
	case byPoint && byComma && bytes.Equal(point, comma), byPoint && n.Decimal == DecimalPoint:
		return point, nil
	case byComma && n.Decimal == DecimalComma:
		return comma, nil
	case n.Decimal == DecimalEither && byComma && (!byPoint || bytes.IndexByte(value, ',') >= 0):
		return comma, nil
	case n.Decimal == DecimalEither && !byComma:
		return point, nil
	case n.Decimal == DecimalUnstated && byPoint && (!byComma || integer):
		return point, nil
	case n.Prefix == "":
		return nil, errNotRespelt
	}
	option := "'" + n.Prefix + "decimal-separator'"
	if byPoint && byComma {
		return nil, fmt.Errorf("%s is ambiguous: it is %s with %s = '.' and %s with %s = ','",
			text.Excerpt(value), point, option, comma, option)
	}
	name, mark := "comma", ','
	if byPoint {
		name, mark = "point", '.'
	}
	return nil, fmt.Errorf("%s has a decimal %s, which is not the one in use; if all numbers do, set %s = '%c'",
		text.Excerpt(value), name, option, mark)
}

const minusSign = "\u2212"

// groupMarks may stand between thousands whatever the decimal mark is.
var groupMarks = []string{" ", "'", "\u00a0", "\u202f", "\u2019"}

// ungroup reads a number with the given decimal and thousands marks. Groups must be of three digits.
func ungroup(value []byte, mark, thousands byte) ([]byte, bool) {
	plain := make([]byte, 0, len(value))
	for _, minus := range []string{"-", minusSign} {
		if rest, ok := bytes.CutPrefix(value, []byte(minus)); ok {
			plain, value = append(plain, '-'), rest
			break
		}
	}
	n := countDigits(value)
	groupable := n >= 1 && n <= 3 && value[0] != '0'
	plain, value = append(plain, value[:n]...), value[n:]
	for groupable && len(value) > 0 && value[0] != mark && value[0]|0x20 != 'e' {
		rest := cutGroupMark(value, thousands)
		if len(rest) == len(value) || countDigits(rest) != 3 {
			return nil, false
		}
		plain, value = append(plain, rest[:3]...), rest[3:]
	}
	if len(value) > 0 && value[0] == mark {
		plain, value = append(plain, '.'), value[1:]
	} else if len(value) > 0 && value[0]|0x20 != 'e' {
		return nil, false
	}
	plain = append(plain, value...)
	_, ok := text.ParseFloat(plain, 64)
	return plain, ok
}

func cutGroupMark(value []byte, thousands byte) []byte {
	if value[0] == thousands {
		return value[1:]
	}
	for _, mark := range groupMarks {
		if rest, ok := bytes.CutPrefix(value, []byte(mark)); ok {
			return rest
		}
	}
	return value
}

// plainInteger respells a plain number, such as 1.0 or 1.33e+12, as digits if it is whole. Any other is
// returned as it is.
func (n Notation) plainInteger(number []byte) []byte {
	const mostDigits = 38
	mantissa, exponent := number, 0
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		var err error
		mantissa = number[:at]
		exponent, err = strconv.Atoi(string(number[at+1:]))
		// 1.23457E+12 in a CSV file is what a spreadsheet has left of a long number.
		rounded := n.Prefix != "" && bytes.HasPrefix(number[at:], []byte("E+"))
		if err != nil || rounded || exponent > mostDigits || exponent < -mostDigits {
			return number
		}
	}
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	digits := slices.Concat(whole, fraction, bytes.Repeat([]byte("0"), max(exponent, 0)))
	point := len(whole) + exponent
	if point <= 0 || len(bytes.Trim(digits[point:], "0")) > 0 {
		return number
	}
	return digits[:point]
}
