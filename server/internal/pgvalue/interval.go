package pgvalue

import (
	"encoding/binary"
	"fmt"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

// interval is one of PostgreSQL's, with its days counted among the microseconds. Ours have one part or the other.
type interval struct{ months, micros int64 }

const intervalBytes = 16

func (i interval) appendBinary(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(i.micros%types.Day))
	dst = binary.BigEndian.AppendUint32(dst, uint32(i.micros/types.Day))
	return binary.BigEndian.AppendUint32(dst, uint32(i.months))
}

func readInterval(data []byte) (i interval, ok bool) {
	if len(data) != intervalBytes {
		return i, false
	}
	order := binary.BigEndian
	i = interval{micros: int64(order.Uint64(data)), months: int64(int32(order.Uint32(data[12:])))}
	days := decimal.FromInt64(int64(int32(order.Uint32(data[8:]))))
	inDays, _ := decimal.Multiply(days, 0, decimal.FromInt64(types.Day), 0, 0) // it has room for that
	i.micros, ok = inDays.Plus(decimal.FromInt64(i.micros)).Int64()
	return i, ok
}

// appendInterval writes 1 day 02:03:04.5.
func appendInterval(dst []byte, micros int64) []byte {
	days, rest := micros/types.Day, micros%types.Day
	if days != 0 {
		dst = appendCount(dst, days, "day")
		if rest == 0 {
			return dst
		}
		dst = append(dst, ' ')
	}
	if rest < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	return trimFraction(fmt.Appendf(dst, "%02d:%02d:%02d.%06d",
		rest/types.Hour, rest/types.Minute%60, rest/types.Second%60, rest%types.Second))
}

// appendMonths writes 1 year 2 mons.
func appendMonths(dst []byte, months int64) []byte {
	switch years := months / 12; {
	case months == 0:
		return appendInterval(dst, 0)
	case years == 0:
		return appendCount(dst, months, "mon")
	case months%12 == 0:
		return appendCount(dst, years, "year")
	default:
		return appendCount(append(appendCount(dst, years, "year"), ' '), months%12, "mon")
	}
}

func appendCount(dst []byte, count int64, unit string) []byte {
	dst = fmt.Appendf(dst, "%d %s", count, unit)
	if count != 1 {
		dst = append(dst, 's')
	}
	return dst
}
