package avro

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/google/uuid"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/debezium"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const uuidBytes = 16

// storedType returns the type of the values that a scalar holds for a column.
func (n *node) storedType(t types.Type) types.Type {
	isBinary := n.kind == bytesKind || n.kind == fixedKind
	switch count := n.timeCountFor(t); {
	case count != debezium.TimeCount{}:
		return timeType(count, false)
	case isBinary && t.Kind == types.KindBytes:
		return t
	case isBinary && t.Kind == types.KindDecimal && n.LogicalType == "":
		return t
	default:
		return n.plainType()
	}
}

func (r resolver) scalar(written *node, t types.Type) (reader, error) {
	stored := written.storedType(t)
	to := format.NewScalar(stored, t, r.zone)
	if to == nil {
		return nil, mismatch(written, t)
	}
	switch count := written.timeCountFor(t); {
	case count != debezium.TimeCount{}:
		return readTime(count, to), nil
	case written.kind == intKind, written.kind == longKind:
		return func(c *cursor, v *vector.Vector) error { return to.AppendInt(v, c.long()) }, nil
	case written.kind == booleanKind:
		return func(c *cursor, v *vector.Vector) error {
			flag := c.take(1)
			if flag == nil || flag[0] > 1 {
				c.fail(fmt.Errorf("a boolean is %d", flag))
				return c.damage
			}
			return to.AppendInt(v, int64(flag[0]))
		}, nil
	case written.kind == floatKind, written.kind == doubleKind:
		return readFloat(written.kind, to), nil
	case written.kind == enumKind:
		return func(c *cursor, v *vector.Vector) error {
			if symbol := c.choice(len(written.Symbols)); symbol >= 0 {
				return to.AppendBytes(v, []byte(written.Symbols[symbol]))
			}
			return c.damage
		}, nil
	case written.kind == recordKind:
		return func(c *cursor, v *vector.Vector) error {
			scale := c.long()
			return appendLongDecimal(to, v, c.bytes(), scale)
		}, nil
	default:
		return readBytes(written, stored, to), nil
	}
}

func readTime(count debezium.TimeCount, to *format.Scalar) reader {
	least, greatest := count.Range()
	return func(c *cursor, v *vector.Vector) error {
		written := c.long()
		units := written
		if count.PerMicro > 1 {
			units = types.FloorTo(written, count.PerMicro) / count.PerMicro
		}
		if units < least || units > greatest {
			return fmt.Errorf("%d is out of range for %s; declare the column BIGINT to keep the count", written,
				timeType(count, false))
		}
		return to.AppendInt(v, units*count.Micros)
	}
}

func readFloat(k kind, to *format.Scalar) reader {
	if k == floatKind {
		return func(c *cursor, v *vector.Vector) error {
			if bits := c.take(4); bits != nil {
				return to.AppendFloat(v, float64(math.Float32frombits(binary.LittleEndian.Uint32(bits))))
			}
			return c.damage
		}
	}
	return func(c *cursor, v *vector.Vector) error {
		if bits := c.take(8); bits != nil {
			return to.AppendFloat(v, math.Float64frombits(binary.LittleEndian.Uint64(bits)))
		}
		return c.damage
	}
}

// readBytes reads a string, bytes or a fixed.
func readBytes(written *node, stored types.Type, to *format.Scalar) reader {
	add := to.AppendBytes
	switch {
	case stored.Kind == types.KindDecimal:
		add = func(v *vector.Vector, value []byte) error {
			unscaled, ok := decodeUnscaled(value)
			if !ok {
				return errLongDecimal
			}
			return to.AppendDecimal(v, unscaled)
		}
	case stored.Kind == types.KindString && written.isDecimal():
		add = func(v *vector.Vector, value []byte) error {
			return appendLongDecimal(to, v, value, int64(written.Scale))
		}
	case stored.Kind == types.KindString && written.kind == fixedKind:
		add = func(v *vector.Vector, value []byte) error {
			id, _ := uuid.FromBytes(value) // only a value that is cut short has another length
			return to.AppendBytes(v, []byte(id.String()))
		}
	}
	if written.kind == fixedKind {
		return func(c *cursor, v *vector.Vector) error { return add(v, c.take(int64(written.Size))) }
	}
	return func(c *cursor, v *vector.Vector) error { return add(v, c.bytes()) }
}

var errLongDecimal = fmt.Errorf("the decimal has more than %d digits", types.MaxDecimalPrecision)

// decodeUnscaled reads a big-endian integer in two's complement, if it has at most 38 digits.
func decodeUnscaled(value []byte) (n decimal.Int128, ok bool) {
	if len(value) > 0 && value[0] >= 0x80 {
		n = decimal.FromInt64(-1)
	}
	for _, b := range value {
		if top := n.Hi >> 55; top != 0 && top != -1 {
			return n, false
		}
		n = decimal.Int128{Hi: n.Hi<<8 | int64(n.Lo>>56), Lo: n.Lo<<8 | uint64(b)}
	}
	return n, n.Fits(types.MaxDecimalPrecision)
}

// appendLongDecimal appends, by way of its text, a decimal that may have any precision.
func appendLongDecimal(to *format.Scalar, v *vector.Vector, unscaled []byte, scale int64) error {
	const mostBytes, greatestScale = 1000, 1000
	if len(unscaled) > mostBytes || scale > greatestScale || scale < -greatestScale {
		return errLongDecimal
	}
	return to.AppendBytes(v, format.AppendBigDecimal(nil, unscaled, int(scale)))
}
