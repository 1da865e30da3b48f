package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/debezium"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// writer appends one value of a column, and rowWriter one of each of several.
type (
	writer    func(dst []byte, v *vector.Vector, row int) ([]byte, error)
	rowWriter func(dst []byte, columns []*vector.Vector, row int) ([]byte, error)
)

func appendLong(dst []byte, n int) []byte { return binary.AppendVarint(dst, int64(n)) }

func appendBytes(dst, value []byte) []byte { return append(appendLong(dst, len(value)), value...) }

// writeRows returns the writer of a table's rows as values of a schema.
func writeRows(root *node, fields []types.Field) (rowWriter, error) {
	record := root.bare()
	if record.kind != recordKind {
		if len(fields) != 1 {
			return nil, fmt.Errorf("the Avro schema is %s, and not a record, so it holds only one column", root)
		}
		write, err := writeValue(root, fields[0].Type)
		return func(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
			return write(dst, columns[0], row)
		}, err
	}
	write, err := writeFields(record, fields)
	if record == root {
		return write, err
	}
	branch := slices.Index(root.parts, record)
	return func(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
		return write(appendLong(dst, branch), columns, row)
	}, err
}

// writeFields gives a record's fields that have no column their defaults.
func writeFields(record *node, fields []types.Field) (rowWriter, error) {
	type step struct {
		write    writer
		column   int
		constant []byte
	}
	steps := make([]step, len(record.parts))
	for f, place := range placesIn(record, fields) {
		if place < 0 {
			return nil, format.InField(fields[f].Name, errors.New("the Avro schema has no such field"))
		}
		write, err := writeValue(record.parts[place], fields[f].Type)
		if err != nil {
			return nil, format.InField(fields[f].Name, err)
		}
		steps[place] = step{write: write, column: f}
	}
	for place, field := range record.Fields {
		if steps[place].write != nil {
			continue
		}
		var err error
		steps[place].constant, err = record.encodedDefault(place)
		if err != nil || !field.HasDefault && nullBranch(record.parts[place]) < 0 {
			return nil, fmt.Errorf("the field %s of the Avro schema has neither a column nor a default", field.Name)
		}
	}
	return func(dst []byte, columns []*vector.Vector, row int) (_ []byte, err error) {
		for i := range steps {
			s := &steps[i]
			if s.write == nil {
				dst = append(dst, s.constant...)
				continue
			}
			dst, err = s.write(dst, columns[s.column], row)
			if err != nil {
				return nil, format.InField(fields[s.column].Name, err)
			}
		}
		return dst, nil
	}, nil
}

// nullBranch returns -1 unless a type is a union with null.
func nullBranch(n *node) int {
	if n.kind != unionKind {
		return -1
	}
	return slices.IndexFunc(n.parts, func(branch *node) bool { return branch.kind == nullKind })
}

var errNull = errors.New("the value is NULL, which the Avro schema does not allow")

func writeValue(n *node, t types.Type) (writer, error) {
	branch, write, err := chooseBranch(n, t)
	null := nullBranch(n)
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		switch isNull := v.IsNull(row); {
		case isNull && null < 0:
			return nil, errNull
		case isNull:
			return appendLong(dst, null), nil
		case branch >= 0:
			dst = appendLong(dst, branch)
		}
		return write(dst, v, row)
	}, err
}

// chooseBranch picks the branch of a union that is of a column's own kind, or else the first that can hold it. For
// what is not a union it gives -1.
func chooseBranch(n *node, t types.Type) (branch int, write writer, err error) {
	if n.kind != unionKind {
		write, err = writePresent(n, t)
		return -1, write, err
	}
	err = cannotHold(n, t)
	for i, part := range n.parts {
		candidate, fault := writePresent(part, t)
		switch {
		case fault == nil && part.storedType(t).Kind == t.Kind:
			return i, candidate, nil
		case fault == nil && write == nil:
			branch, write, err = i, candidate, nil
		case part == n.bare():
			err = fault
		}
	}
	return branch, write, err
}

func cannotHold(n *node, t types.Type) error {
	return fmt.Errorf("it is %s in the Avro schema, which cannot hold %s", n, t)
}

// writePresent returns the writer of values that are not NULL.
func writePresent(n *node, t types.Type) (writer, error) {
	switch {
	case n.kind == recordKind && t.Kind == types.KindRow:
		write, err := writeFields(n, t.Fields)
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) { return write(dst, v.Fields, row) }, err
	case n.kind == arrayKind && t.Kind == types.KindArray,
		n.kind == mapKind && t.IsKeyed() && t.Element().Kind == types.KindString:
		write, err := writeValue(n.parts[0], t.Fields[len(t.Fields)-1].Type)
		return writeEntries(write), err
	case n.kind != nullKind && n.kind < arrayKind:
		if write := writeScalar(n, t); write != nil {
			return write, nil
		}
	}
	return nil, cannotHold(n, t)
}

func writeEntries(writeValue writer) writer {
	return func(dst []byte, v *vector.Vector, row int) (_ []byte, err error) {
		from, to := v.Entries(row)
		if from < to {
			dst = appendLong(dst, to-from)
		}
		keys, values := v.Fields[0], v.Fields[len(v.Fields)-1]
		for entry := from; entry < to && err == nil; entry++ {
			if len(v.Fields) > 1 && keys.IsNull(entry) {
				return nil, errors.New("a map in Avro cannot have a NULL key")
			}
			if len(v.Fields) > 1 {
				dst = appendBytes(dst, keys.Bytes(entry))
			}
			dst, err = writeValue(dst, values, entry)
		}
		return append(dst, 0), err
	}
}

// writeScalar returns nil if a type cannot hold a column's values.
func writeScalar(n *node, t types.Type) writer {
	count, stored := n.timeCountFor(t), n.storedType(t)
	isTime := count != debezium.TimeCount{}
	switch {
	case isTime && (stored.Kind == t.Kind || stored.IsTimestamp() && t.IsTimestamp()):
		return writeCount(n, count)
	case isTime:
		return nil
	case t.IsInteger() && stored.IsInteger():
		return writeCount(n, micros)
	case t.Kind == types.KindBoolean && n.kind == booleanKind:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return append(dst, byte(v.Ints[row])), nil
		}
	case t.Kind == types.KindFloat && n.kind == floatKind:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Floats[row]))), nil
		}
	case t.Storage() == types.StoreFloat && n.kind == doubleKind:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Floats[row])), nil
		}
	case t.Kind == types.KindDecimal && stored.Kind == types.KindDecimal:
		return writeDecimal(n, t, stored)
	case t.Kind == types.KindString && n.kind == enumKind:
		return writeSymbol(n.Symbols)
	case t.Storage() == types.StoreBytes && stored.Kind == t.Kind && (!n.isDecimal() || t.Kind == types.KindBytes):
		return writeBytes(n, t)
	case t.Kind == types.KindTimestampLTZ && n.kind == stringKind:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			spelt := text.AppendTimestamp(nil, v.Ints[row], t.Precision)
			spelt[slices.Index(spelt, ' ')] = 'T'
			return appendBytes(dst, append(spelt, 'Z')), nil
		}
	default:
		return nil
	}
}

// writeCount writes times in some unit, or whole numbers as if they were microseconds.
func writeCount(n *node, count debezium.TimeCount) writer {
	least, greatest := n.plainType().Range()
	least, greatest = least/count.PerMicro, greatest/count.PerMicro
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		units := v.Ints[row]
		if count.Micros > 1 {
			units = types.FloorTo(units, count.Micros) / count.Micros
		}
		if units < least || units > greatest {
			return nil, fmt.Errorf("%d is out of range for Avro's %s", units, n)
		}
		return binary.AppendVarint(dst, units*count.PerMicro), nil
	}
}

func writeDecimal(n *node, t, stored types.Type) writer {
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		unscaled, ok := decimal.Shift(v.Decimals[row], stored.Scale-t.Scale, decimal.HalfAway)
		var buffer [16]byte
		binary.BigEndian.PutUint64(buffer[:], uint64(unscaled.Hi))
		binary.BigEndian.PutUint64(buffer[8:], unscaled.Lo)
		sign, shortest := byte(unscaled.Hi>>63), buffer[:]
		for len(shortest) > 1 && shortest[0] == sign && (shortest[1]^sign) < 0x80 {
			shortest = shortest[1:]
		}
		switch {
		case !ok, !unscaled.Fits(stored.Precision), n.kind == fixedKind && len(shortest) > n.Size:
			return nil, text.Invalid(stored, decimal.Append(nil, v.Decimals[row], t.Scale))
		case n.kind == bytesKind:
			return appendBytes(dst, shortest), nil
		}
		for range n.Size - len(shortest) {
			dst = append(dst, sign)
		}
		return append(dst, shortest...), nil
	}
}

func writeSymbol(symbols []string) writer {
	indexes := make(map[string]int, len(symbols))
	for i, symbol := range symbols {
		indexes[symbol] = i
	}
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		index, ok := indexes[string(v.Bytes(row))]
		if !ok {
			return nil, fmt.Errorf("%s is not a symbol of the enum", text.Excerpt(v.Bytes(row)))
		}
		return appendLong(dst, index), nil
	}
}

func writeBytes(n *node, t types.Type) writer {
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		switch value := v.Bytes(row); {
		case n.kind != fixedKind:
			return appendBytes(dst, value), nil
		case t.Kind == types.KindString:
			id, err := uuid.ParseBytes(value)
			return append(dst, id[:]...), err
		case len(value) != n.Size:
			return nil, fmt.Errorf("the value has %d bytes, and the Avro schema fixes %d", len(value), n.Size)
		default:
			return append(dst, value...), nil
		}
	}
}
