package format

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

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

var (
	localDate = regexp.MustCompile(`^(\d{1,4})([-/.])(\d{1,2})[-/.](\d{1,4})(?:(?:,? +|T)(.+))?$`)
	namedDate = regexp.MustCompile(`^(?:(\d{1,2})[- ]([A-Za-z]+)[- ]|([A-Za-z]+) (\d{1,2}),? )(\d{4})`)
	basicTime = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)`)
	localTime = regexp.MustCompile(`^(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)(?:[ \x{202f}]?([AaPp])[Mm])?( ?(?:Z|UTC|[-+][\d:]+))?$`)
)

// plainTime respells a date, a time of day or both in the ISO way.
func (n Notation) plainTime(value []byte) ([]byte, error) {
	const longest = 64
	if len(value) > longest || !bytes.ContainsAny(value, "0123456789") {
		return nil, errNotRespelt
	}
	parts := localDate.FindStringSubmatch(withMonthNumber(basicTime.ReplaceAllString(string(value), "$1-$2-$3 $4:$5:$6")))
	if parts == nil {
		return plainClock(nil, string(value))
	}
	first, second, third := parts[1], parts[3], parts[4]
	var date string
	switch {
	case len(first) == 4:
		date = first + "-" + twoDigits(second) + "-" + twoDigits(third)
	case len(third) != 4:
		return nil, errNotRespelt
	case n.DateOrder == "mdy":
		date = third + "-" + twoDigits(first) + "-" + twoDigits(second)
	case n.DateOrder == "dmy" || parts[2] == ".":
		date = third + "-" + twoDigits(second) + "-" + twoDigits(first)
	case n.Prefix == "":
		return nil, errNotRespelt
	default:
		return nil, fmt.Errorf("dates such as %s are ambiguous: set '%sdate-order' = 'dmy' if the day comes first, or 'mdy' if the month does",
			text.Excerpt(value), n.Prefix)
	}
	if parts[5] == "" {
		return []byte(date), nil
	}
	return plainClock([]byte(date+" "), parts[5])
}

// withMonthNumber respells a leading 31 Jan 2024, 31-Jan-2024 or January 31, 2024 with the year first.
func withMonthNumber(value string) string {
	parts := namedDate.FindStringSubmatch(value)
	if parts == nil {
		return value
	}
	for _, layout := range []string{"Jan", "January"} {
		if month, err := time.Parse(layout, parts[2]+parts[3]); err == nil {
			return fmt.Sprintf("%s-%d-%s%s", parts[5], month.Month(), parts[1]+parts[4], value[len(parts[0]):])
		}
	}
	return value
}

func plainClock(dst []byte, clock string) ([]byte, error) {
	parts := localTime.FindStringSubmatch(clock)
	if parts == nil {
		return nil, errNotRespelt
	}
	hour, _ := strconv.Atoi(parts[1])
	if half := strings.ToLower(parts[3]); half != "" {
		if hour > 12 {
			return nil, errNotRespelt
		}
		if hour %= 12; half == "p" {
			hour += 12
		}
	}
	return fmt.Appendf(dst, "%02d%s%s", hour, strings.Replace(parts[2], ",", ".", 1), parts[4]), nil
}

func twoDigits(digits string) string {
	if len(digits) == 1 {
		return "0" + digits
	}
	return digits
}
