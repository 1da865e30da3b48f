package format

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// MaxColumns is the most columns that a table, or fields that a ROW, may have.
const MaxColumns = 10_000

// exactDigits is how many digits of an integer a DOUBLE always keeps.
const exactDigits = 15

type classes uint16

const (
	isBoolean classes = 1 << iota
	isInteger
	isHugeInteger // beyond BIGINT
	isFraction
	isScientific // has an exponent, or is not finite
	isDate
	isTime
	isTimestamp
	isInstant // a timestamp with an offset
	isObject
	isArray
	isText

	isExact = isInteger | isHugeInteger | isFraction
)

// Shape sums up the values seen in one column, so that the narrowest type that holds them all can
// be chosen. The zero value has seen nothing.
type Shape struct {
	seen         classes
	whole, scale int // most digits before and after the point, of numbers and of seconds
	fault        error
	elements     *Shape // of an array
	rowShape
}

// IsText reports whether only STRING can hold what has been seen, whatever may follow.
func (s *Shape) IsText() bool { return s.seen&isText != 0 }

// IsEmpty reports whether nothing but NULL has been seen.
func (s *Shape) IsEmpty() bool { return s.seen == 0 }

// SeeText notes a value that can only be text.
func (s *Shape) SeeText() { s.seen |= isText }

// SeeBoolean notes a truth value.
func (s *Shape) SeeBoolean() { s.seen |= isBoolean }

// SeeFloat notes a number that is not exact.
func (s *Shape) SeeFloat() { s.seen |= isScientific }

// SeeObject notes a ROW, whose fields the caller notes through Member.
func (s *Shape) SeeObject() {
	s.seen |= isObject
	s.objects++
}

// SeeArray notes an ARRAY, and returns the shape in which the caller notes its elements.
func (s *Shape) SeeArray() *Shape {
	s.seen |= isArray
	if s.elements == nil {
		s.elements = &Shape{}
	}
	return s.elements
}

// SeeFault notes a record that cannot be read, which says nothing of the type.
func (s *Shape) SeeFault(err error) { s.fault = cmp.Or(s.fault, err) }

// Fault returns what was wrong with the first unreadable record, if there was one.
func (s *Shape) Fault() error { return s.fault }

// SeeCell notes a value that does not say what type it has.
func (s *Shape) SeeCell(value []byte, notation Notation) {
	switch {
	case s.seen&isText != 0 || len(value) == 0:
	case s.seeTime(value), !notation.changesPlain(value) && s.SeeNumber(value), isNullWord(value):
	case bytes.EqualFold(value, []byte("true")), bytes.EqualFold(value, []byte("false")):
		s.SeeBoolean()
	case !s.seeRespelt(value, notation):
		s.SeeText()
	}
}

// seeRespelt notes a value that the notation explains. One that it leaves in doubt, such as 1.234
// between semicolons, is noted as a number, so that reading it asks for the option.
func (s *Shape) seeRespelt(value []byte, notation Notation) bool {
	if plain, err := notation.plainTime(value); err == nil && s.seeTime(plain) {
		return true
	}
	hasPointOrMinus := bytes.IndexByte(value, '.') >= 0 || bytes.HasPrefix(value, []byte(minusSign))
	if notation.Decimal == DecimalUnstated && !hasPointOrMinus {
		return false // 1,200 and 555 123 456 may be anything
	}
	plain, err := notation.plainNumber(value, false)
	if err != nil {
		plain = value
	}
	return s.SeeNumber(plain)
}

// WhyText explains why cells, most of which look like numbers or times, do not make such a column.
// It gives nothing for ordinary text, and for codes such as 007.
func WhyText(cells []string, notation Notation) string {
	var cause string
	filled, plausible := 0, 0
	for _, cell := range cells {
		var shape Shape
		value := []byte(cell)
		shape.SeeCell(value, notation)
		if shape.IsEmpty() {
			continue
		}
		filled++
		if !shape.IsText() || countDigits(value) == len(value) {
			plausible++
			continue
		}
		_, asTime := notation.plainTime(value)
		_, asNumber := notation.plainNumber(value, false)
		if err := cmp.Or(unlessUnknown(asTime), unlessUnknown(asNumber)); err != nil {
			plausible, cause = plausible+1, cmp.Or(cause, err.Error())
		} else if cause == "" {
			cause = text.Excerpt(value) + " is not a number or a time, as most of its values are"
		}
	}
	if 2*plausible <= filled {
		return ""
	}
	return cause
}

func unlessUnknown(err error) error {
	if errors.Is(err, errNotRespelt) {
		return nil
	}
	return err
}

// SeeString notes a value that is text unless it spells a date or a time.
func (s *Shape) SeeString(value []byte) {
	if s.seen&isText == 0 && !s.seeTime(value) {
		s.SeeText()
	}
}

// SeeNumber notes value if it is a number. A code such as 007 or +4930123 is not one.
func (s *Shape) SeeNumber(value []byte) bool {
	digits := bytes.TrimPrefix(value, []byte("-"))
	whole := countDigits(digits)
	rest := digits[whole:]
	switch {
	case whole > 1 && digits[0] == '0':
		return false
	case whole > 0 && len(rest) == 0:
		s.seen |= isInteger
		if whole > exactDigits {
			if _, fits := text.ParseInt(value); !fits {
				s.seen |= isHugeInteger
			}
		}
	case len(rest) > 1 && rest[0] == '.' && countDigits(rest[1:]) == len(rest)-1:
		s.seen |= isFraction
		s.scale = max(s.scale, len(rest)-1)
	case isScientificNumber(digits, whole):
		s.seen |= isScientific
		return true
	default:
		return false
	}
	s.whole = max(s.whole, whole)
	return true
}

// isScientificNumber takes 1.5e10 and 1e-7, but not 12E3, which is likelier a code.
func isScientificNumber(digits []byte, whole int) bool {
	if whole == 0 {
		return string(digits) == "NaN" || string(digits) == "Infinity" || bytes.EqualFold(digits, []byte("inf"))
	}
	if digits[whole] != '.' && digits[whole]|0x20 != 'e' || !bytes.ContainsAny(digits, ".+-") && whole > 1 {
		return false
	}
	_, ok := text.ParseFloat(digits, 64)
	return ok
}

func countDigits(value []byte) int {
	for i, c := range value {
		if c-'0' > 9 {
			return i
		}
	}
	return len(value)
}

func (s *Shape) seeTime(value []byte) bool {
	if len(value) < len("00:00:00") || value[4] != '-' && value[2] != ':' {
		return false
	}
	if len(value) == len("2024-01-01") && value[4] == '-' {
		_, ok := text.ParseDate(value)
		if ok {
			s.seen |= isDate
		}
		return ok
	}
	if _, ok := text.ParseTimestamp(value, 0, nil); ok {
		s.seen |= timestampClass(value)
	} else if _, ok := text.ParseTime(value, 0); ok && value[5] == ':' {
		s.seen |= isTime
	} else {
		return false
	}
	if point := bytes.LastIndexByte(value, '.'); point >= 0 {
		s.scale = max(s.scale, countDigits(value[point+1:]))
	}
	return true
}

// timestampClass tells whether a valid timestamp ends with Z, UTC or an offset.
func timestampClass(value []byte) classes {
	for _, c := range value[min(len(value), len(time.DateOnly)+1):] {
		if c > ':' || c == '+' || c == '-' {
			return isInstant
		}
	}
	return isTimestamp
}

// Type returns the type that holds every value seen: STRING if no other does, or none was seen.
func (s *Shape) Type() types.Type {
	only := func(allowed classes) bool { return s.seen != 0 && s.seen&^allowed == 0 }
	precision := 3
	if s.scale > precision {
		precision = types.MaxTimePrecision
	}
	switch {
	case only(isBoolean):
		return types.Boolean
	case only(isInteger):
		return types.BigInt
	case only(isExact|isScientific) && s.whole <= exactDigits:
		return types.Double
	case only(isExact) && s.whole+s.scale <= types.MaxDecimalPrecision:
		return types.Decimal(types.MaxDecimalPrecision, s.scale)
	case only(isFraction | isScientific):
		return types.Double
	case only(isDate):
		return types.Date
	case only(isDate | isTimestamp):
		return types.Timestamp(precision)
	case only(isDate | isTimestamp | isInstant):
		return types.TimestampLTZ(precision)
	case only(isTime) && s.scale == 0:
		return types.Time(0)
	case only(isTime):
		return types.Time(precision)
	case only(isObject) && len(s.names) > 0 && len(s.names) <= MaxColumns:
		return types.Row(s.Fields()...)
	case only(isObject) && len(s.names) > MaxColumns:
		return types.Map(types.String, types.String)
	case only(isArray):
		return types.Array(s.elements.Type())
	default:
		return types.String
	}
}
