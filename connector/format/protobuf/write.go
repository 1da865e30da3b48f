package protobuf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// writer appends something of one value of a column, and rowWriter a message of one value of each of several.
type (
	writer    func(dst []byte, v *vector.Vector, row int) ([]byte, error)
	rowWriter func(dst []byte, columns []*vector.Vector, row int) ([]byte, error)
)

// writers makes writers whose bytes are those of Java's classes: fields are in the order of their numbers, and one
// that cannot tell its default from no value is left out when it has that.
type writers struct {
	// nullText is written for a NULL string within a collection.
	nullText string
}

type fieldWriter struct {
	field  protoreflect.FieldDescriptor
	column int
	write  writer
	// rivals are the later columns in its oneof, any of which takes its place.
	rivals []int
}

func (w writers) message(message protoreflect.MessageDescriptor, fields []types.Field) (rowWriter, error) {
	steps := make([]fieldWriter, len(fields))
	places := format.Match(fields, fieldNames(message))
	for f, place := range places {
		if place < 0 {
			return nil, format.InField(fields[f].Name, noSuchField(message))
		}
		field := message.Fields().Get(place)
		write, err := w.field(field, fields[f].Type)
		if err != nil {
			return nil, format.InField(fields[f].Name, err)
		}
		steps[f] = fieldWriter{field: field, column: f, write: write}
		for earlier := range f {
			if oneof := field.ContainingOneof(); oneof != nil && oneof == steps[earlier].field.ContainingOneof() {
				steps[earlier].rivals = append(steps[earlier].rivals, f)
			}
		}
	}
	for place := range message.Fields().Len() {
		field := message.Fields().Get(place)
		if field.Cardinality() == protoreflect.Required && !slices.Contains(places, place) {
			return nil, fmt.Errorf("%s is required, and has no column", field.FullName())
		}
	}
	slices.SortFunc(steps, func(a, b fieldWriter) int { return cmp.Compare(a.field.Number(), b.field.Number()) })
	return func(dst []byte, columns []*vector.Vector, row int) (_ []byte, err error) {
		for i := range steps {
			dst, err = steps[i].append(dst, columns, row)
			if err != nil {
				return nil, format.InField(fields[steps[i].column].Name, err)
			}
		}
		return dst, nil
	}, nil
}

func (f *fieldWriter) append(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
	isNull := columns[f.column].IsNull(row)
	switch {
	case isNull && f.field.Cardinality() == protoreflect.Required:
		return nil, errors.New("the value is NULL, and the field is required")
	case isNull, slices.ContainsFunc(f.rivals, func(rival int) bool { return !columns[rival].IsNull(row) }):
		return dst, nil
	default:
		return f.write(dst, columns[f.column], row)
	}
}

// field returns the writer of a field with its tags, from a value that is not NULL.
func (w writers) field(field protoreflect.FieldDescriptor, t types.Type) (writer, error) {
	switch {
	case field.IsMap() && t.Kind == types.KindMap:
		key, keyErr := w.entry(field.MapKey(), t.Element())
		mapped, err := w.entry(field.MapValue(), t.Mapped())
		key, mapped = tagged(field.MapKey(), key), tagged(field.MapValue(), mapped)
		return eachEntry(tagged(field, sized(func(dst []byte, v *vector.Vector, entry int) ([]byte, error) {
			dst, err := key(dst, v.Fields[0], entry)
			if err != nil {
				return nil, err
			}
			return mapped(dst, v.Fields[1], entry)
		}))), cmp.Or(keyErr, err)
	case field.IsList() && t.Kind == types.KindArray:
		return w.list(field, t.Element())
	case field.Cardinality() == protoreflect.Repeated:
		return nil, mismatch(field, t)
	}
	bare, err := w.single(field, t)
	write, tagBytes := tagged(field, bare), protowire.SizeTag(field.Number())
	if field.HasPresence() {
		return write, err
	}
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		longer, err := write(dst, v, row)
		if err == nil && slices.Max(longer[len(dst)+tagBytes:]) == 0 { // as zero, false and empty bytes are
			return longer[:len(dst)], nil
		}
		return longer, err
	}, err
}

func (w writers) list(field protoreflect.FieldDescriptor, t types.Type) (writer, error) {
	element, err := w.entry(field, t)
	ofList := func(dst []byte, v *vector.Vector, entry int) ([]byte, error) { return element(dst, v.Fields[0], entry) }
	if !field.IsPacked() {
		return eachEntry(tagged(field, ofList)), err
	}
	packed := sized(eachEntry(ofList))
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		if from, to := v.Entries(row); from == to {
			return dst, nil
		}
		return packed(protowire.AppendTag(dst, field.Number(), protowire.BytesType), v, row)
	}, err
}

// eachEntry calls a writer with a collection and the index of each of its entries.
func eachEntry(write writer) writer {
	return func(dst []byte, v *vector.Vector, row int) (_ []byte, err error) {
		for entry, end := v.Entries(row); entry < end && err == nil; entry++ {
			dst, err = write(dst, v, entry)
		}
		return dst, err
	}
}

func tagged(field protoreflect.FieldDescriptor, write writer) writer {
	number, wire := field.Number(), wireType(field.Kind())
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		dst, err := write(protowire.AppendTag(dst, number, wire), v, row)
		if wire == protowire.StartGroupType {
			dst = protowire.AppendTag(dst, number, protowire.EndGroupType)
		}
		return dst, err
	}
}

// sized puts its length before what a writer appends.
func sized(write writer) writer {
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		start := len(dst)
		dst, err := write(dst, v, row)
		if err != nil {
			return nil, err
		}
		var length [10]byte
		return slices.Insert(dst, start, protowire.AppendVarint(length[:0], uint64(len(dst)-start))...), nil
	}
}

// entry is single within a collection, where Protobuf has no null and Flink writes a default.
func (w writers) entry(field protoreflect.FieldDescriptor, t types.Type) (writer, error) {
	var null []byte
	switch wire := wireType(field.Kind()); {
	case field.Kind() == protoreflect.StringKind:
		null = protowire.AppendString(nil, w.nullText)
	case field.Enum() != nil:
		null = appendBits(nil, wire, uint64(field.Enum().Values().Get(0).Number()))
	case wire != protowire.StartGroupType:
		null = appendBits(nil, wire, 0)
	}
	write, err := w.single(field, t)
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		if v.IsNull(row) {
			return append(dst, null...), nil
		}
		return write(dst, v, row)
	}, err
}

func appendBits(dst []byte, wire protowire.Type, bits uint64) []byte {
	switch wire {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(bits))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, bits)
	default:
		return protowire.AppendVarint(dst, bits)
	}
}

// single returns the writer of one value of a field, without its tag.
func (w writers) single(field protoreflect.FieldDescriptor, t types.Type) (write writer, err error) {
	switch message := field.Message(); {
	case message == nil && wireType(field.Kind()) != protowire.BytesType:
		return writeNumber(field, t)
	case message != nil && t.Kind == types.KindRow:
		writeRow, fault := w.message(message, t.Fields)
		write = func(dst []byte, v *vector.Vector, row int) ([]byte, error) { return writeRow(dst, v.Fields, row) }
		err = fault
	case message != nil && isWrapper(message):
		write, err = w.field(message.Fields().Get(0), t)
	case message != nil && isTimestamp(message) && t.IsTimestamp():
		write = writeTimestamp
	case t.Kind == plainType(field).Kind, t.Kind == types.KindString && field.Kind() == protoreflect.BytesKind:
		write = func(dst []byte, v *vector.Vector, row int) ([]byte, error) { return append(dst, v.Bytes(row)...), nil }
	default:
		return nil, mismatch(field, t)
	}
	if field.Kind() == protoreflect.GroupKind {
		return write, err
	}
	return sized(write), err
}

func writeTimestamp(dst []byte, v *vector.Vector, row int) ([]byte, error) {
	const nanosPerMicro = 1000
	whole := types.FloorTo(v.Ints[row], types.Second)
	for i, part := range [...]int64{whole / types.Second, (v.Ints[row] - whole) * nanosPerMicro} {
		if part != 0 {
			dst = protowire.AppendTag(dst, protowire.Number(i+1), protowire.VarintType)
			dst = protowire.AppendVarint(dst, uint64(part))
		}
	}
	return dst, nil
}

func writeNumber(field protoreflect.FieldDescriptor, t types.Type) (writer, error) {
	bitsOf, wire := numberBits(field, t), wireType(field.Kind())
	if bitsOf == nil {
		return nil, mismatch(field, t)
	}
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		bits, fits := bitsOf(v, row)
		if !fits {
			return nil, fmt.Errorf("%s is not a value of the %s %s", text.Excerpt(text.Append(nil, t, v, row, nil)),
				field.Kind(), field.FullName())
		}
		return appendBits(dst, wire, bits), nil
	}, nil
}

// numberBits returns nil if a field cannot hold a column's values.
func numberBits(field protoreflect.FieldDescriptor, t types.Type) func(v *vector.Vector, row int) (uint64, bool) {
	switch kind, stored := field.Kind(), storedType(field, t); {
	case kind == protoreflect.EnumKind && t.Kind == types.KindString:
		symbols := field.Enum().Values()
		return func(v *vector.Vector, row int) (uint64, bool) {
			if symbol := symbols.ByName(protoreflect.Name(text.View(v.Bytes(row)))); symbol != nil {
				return uint64(symbol.Number()), true
			}
			return 0, false
		}
	case t.IsInteger() && (stored.IsInteger() || stored.Kind == types.KindDecimal),
		t.Kind == types.KindBoolean && kind == protoreflect.BoolKind:
		least, greatest := stored.Range()
		if stored.Kind == types.KindDecimal {
			least = 0
		} else if stored.Kind == types.KindBigInt && isUint32(kind) {
			least, greatest = 0, math.MaxUint32
		}
		return func(v *vector.Vector, row int) (uint64, bool) {
			return signedBits(kind, v.Ints[row]), least <= v.Ints[row] && v.Ints[row] <= greatest
		}
	case t.Kind == types.KindDecimal && stored.Kind == types.KindDecimal:
		return func(v *vector.Vector, row int) (uint64, bool) {
			whole, _ := decimal.Shift(v.Decimals[row], -t.Scale, decimal.HalfAway) // it only shrinks
			return whole.Lo, whole.Hi == 0 && !decimal.HasFraction(v.Decimals[row], t.Scale)
		}
	case t.Kind == types.KindFloat && kind == protoreflect.FloatKind:
		return func(v *vector.Vector, row int) (uint64, bool) {
			return uint64(math.Float32bits(float32(v.Floats[row]))), true
		}
	case t.Storage() == types.StoreFloat && kind == protoreflect.DoubleKind:
		return func(v *vector.Vector, row int) (uint64, bool) { return math.Float64bits(v.Floats[row]), true }
	default:
		return nil
	}
}
