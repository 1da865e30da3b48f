package format

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Column reads the values of one column that is not nested. It remembers the last time that it
// read, so each goroutine works on a copy of its own.
type Column struct {
	Type types.Type

	parse    text.Parser
	notation Notation
	greatest int64
	route    route
	// minuteText is how the last timestamp began, as in "2024-01-31 23:59", and minute is that time.
	minuteText [2]uint64
	minute     int64
}

// route is the quickest way to read a column's usual spelling.
type route uint8

const (
	byParser route = iota
	byDigits
	byMinute
	byNotation
	byBase64
)

// NewColumn returns the reader of a type. A TIMESTAMP_LTZ without an offset is read in zone.
func NewColumn(t types.Type, zone *time.Location, notation Notation) Column {
	c := Column{Type: t, parse: text.NewParser(t, zone), notation: notation}
	_, c.greatest = t.Range()
	c.rememberMinute([]byte("1970-01-01 00:00"))
	switch {
	case t.IsInteger():
		c.route = byDigits
	case t.IsNumeric() && (notation.Decimal == DecimalComma || notation.Decimal == DecimalEither):
		c.route = byNotation
	case t.Kind == types.KindBytes:
		c.route = byBase64
	case t.Kind == types.KindTimestamp, t.Kind == types.KindTimestampLTZ && (zone == nil || zone == time.UTC):
		c.route = byMinute
	}
	return c
}

// AppendPlain appends data[start:end] to v if it is spelt the usual way. It reads several bytes at
// a time, which is why it takes the bytes before the value too.
func (c *Column) AppendPlain(v *vector.Vector, data []byte, start, end int) bool {
	switch c.route {
	case byDigits:
		if value, ok := parseDigits(data, start, end); ok && value <= c.greatest {
			v.AppendInt(value)
			return true
		}
	case byMinute:
		if value, ok := c.parseTimestamp(data[start:end]); ok {
			v.AppendInt(value)
			return true
		}
	case byNotation:
		if c.notation.changesPlain(data[start:end]) {
			return false
		}
	case byBase64:
		return false
	}
	return c.parse(v, data[start:end])
}

// Append appends a value in any spelling that the column's notation allows, or says what is wrong.
func (c *Column) Append(v *vector.Vector, value []byte) error {
	if c.route == byBase64 {
		decoded, err := base64.StdEncoding.AppendDecode(v.Data, value)
		if err != nil {
			return fmt.Errorf("%s is not base64, which is how BYTES are written", text.Excerpt(value))
		}
		v.Data = decoded
		v.EndBytes()
		return nil
	}
	if c.AppendPlain(v, value, 0, len(value)) {
		return nil
	}
	value = bytes.TrimSpace(value)
	if isNullWord(value) {
		v.AppendNull()
		return nil
	}
	if c.AppendPlain(v, value, 0, len(value)) {
		return nil
	}
	plain, err := c.respell(value)
	switch {
	case err == nil && c.parse(v, plain):
		return nil
	case err != nil && !errors.Is(err, errNotRespelt):
		return err
	case c.Type.IsTimestamp() && countDigits(value) == len(value):
		return fmt.Errorf("%w; for a count since 1970, "+
			"declare it BIGINT and add a column such as ts AS TO_TIMESTAMP_LTZ(millis, 3)", text.Invalid(c.Type, value))
	default:
		return text.Invalid(c.Type, value)
	}
}

func (c *Column) respell(value []byte) ([]byte, error) {
	switch kind := c.Type.Kind; {
	case c.Type.IsInteger():
		plain, err := c.notation.plainNumber(value, true)
		return c.notation.plainInteger(plain), err
	case c.Type.IsNumeric():
		return c.notation.plainNumber(value, false)
	case kind == types.KindDate:
		plain, err := c.notation.plainTime(value)
		if date, clock, ok := bytes.Cut(plain, []byte(" ")); ok && len(bytes.Trim(clock, "0:.Z")) == 0 {
			plain = date
		}
		return plain, err
	case kind == types.KindTime || c.Type.IsTimestamp():
		if plain, err := plainLoggedTime(value); !errors.Is(err, errNotRespelt) {
			return plain, err
		}
		return c.notation.plainTime(value)
	default:
		return nil, errNotRespelt
	}
}

const (
	eachByte = 0x0101010101010101
	zeros    = '0' * eachByte
)

// parseDigits reads 1 to 16 digits as two words that end where the number does.
func parseDigits(data []byte, start, end int) (int64, bool) {
	n := end - start
	if uint(n-1) > 15 || end < 16 {
		return 0, false
	}
	words := data[end-16 : end]
	low := binary.LittleEndian.Uint64(words[8:]) ^ zeros
	if n <= 8 {
		low &= ^uint64(0) << (uint(64-8*n) & 63)
		return int64(joinDigits(low)), allDigits(low)
	}
	high := (binary.LittleEndian.Uint64(words) ^ zeros) & (^uint64(0) << (uint(128-8*n) & 63))
	return int64(joinDigits(high)*1e8 + joinDigits(low)), allDigits(low) && allDigits(high)
}

// allDigits reports whether every byte is below 10.
func allDigits(word uint64) bool { return (word|(word+0x76*eachByte))&(0x80*eachByte) == 0 }

// joinDigits gives the number whose eight digits are a word's bytes, lowest byte first.
func joinDigits(word uint64) uint64 {
	word = (word * (10<<8 + 1)) >> 8 & 0x00FF00FF00FF00FF
	word = (word * (100<<16 + 1)) >> 16 & 0x0000FFFF0000FFFF
	return (word * (10000<<32 + 1)) >> 32
}

const minuteLength = len("2024-01-31 23:59")

// parseTimestamp reads a time with seconds, or milliseconds, and no offset but Z. A stream's
// times come close together, so the calendar is consulted only when the minute changes.
func (c *Column) parseTimestamp(value []byte) (int64, bool) {
	if len(value) < minuteLength+len(":00") {
		return 0, false
	}
	sameMinute := binary.LittleEndian.Uint64(value) == c.minuteText[0] &&
		binary.LittleEndian.Uint64(value[8:]) == c.minuteText[1]
	if !sameMinute && !c.rememberMinute(value) {
		return 0, false
	}
	rest := value[minuteLength:]
	if rest[len(rest)-1] == 'Z' {
		rest = rest[:len(rest)-1]
	}
	if len(rest) < len(":00") || rest[0] != ':' || rest[1]-'0' > 5 || rest[2]-'0' > 9 {
		return 0, false
	}
	micros := c.minute + int64((rest[1]-'0')*10+rest[2]-'0')*types.Second
	if len(rest) != len(":00.000") {
		return micros, len(rest) == len(":00")
	}
	a, b, d := int64(rest[4]-'0'), int64(rest[5]-'0'), int64(rest[6]-'0')
	return micros + (a*100+b*10+d)*types.Millisecond, rest[3] == '.' && max(a, b, d) <= 9 && c.Type.Precision >= 3
}

func (c *Column) rememberMinute(value []byte) bool {
	if value[13] != ':' || value[10] != ' ' && value[10] != 'T' {
		return false
	}
	minute, ok := text.ParseTimestamp(value[:minuteLength], 0, nil)
	if ok {
		c.minute = minute
		c.minuteText = [2]uint64{binary.LittleEndian.Uint64(value), binary.LittleEndian.Uint64(value[8:])}
	}
	return ok
}

// InColumn says which column a fault is in. Inference may have seen only part of a large input.
func InColumn(name string, inferred bool, err error) string {
	reason := fmt.Sprintf("column %s: %v", name, err)
	if inferred {
		reason += " (the type was inferred; to choose another, declare the table's columns)"
	}
	return reason
}

// ErrBadCount is the fault of a MULTISET, which formats hold as a map of counts.
var ErrBadCount = errors.New("a MULTISET needs a count of at least 1 for each element")

// NotUTF8 is the reason given for a record with bytes that are not text.
const NotUTF8 = "the text is not UTF-8; name the file's encoding, as in 'encoding' = 'windows-1252'"

// Validated returns the fields to decode: the wanted ones, and then, where unreadable records are
// skipped, all the others, so that which rows exist does not depend on the columns that a query uses.
func (r Request) Validated(skipsUnreadable bool) []int {
	if !skipsUnreadable {
		return r.Wanted
	}
	fields, wanted := append([]int(nil), r.Wanted...), make([]bool, len(r.Fields))
	for _, f := range r.Wanted {
		wanted[f] = true
	}
	for f := range r.Fields {
		if !wanted[f] {
			fields = append(fields, f)
		}
	}
	return fields
}
