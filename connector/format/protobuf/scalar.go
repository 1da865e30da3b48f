package protobuf

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	default:
		return protowire.VarintType
	}
}

// signedBits returns a whole number as it is on the wire.
func signedBits(kind protoreflect.Kind, n int64) uint64 {
	switch kind {
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return protowire.EncodeZigZag(n)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return uint64(uint32(n))
	default:
		return uint64(n)
	}
}

// defaultOf returns one value of a field that is not in a message, as it would be on the wire.
func defaultOf(field protoreflect.FieldDescriptor) *value {
	if field.Message() != nil {
		return &value{}
	}
	if enum := field.Enum(); enum != nil && !field.HasDefault() {
		return &value{bits: uint64(enum.Values().Get(0).Number())}
	}
	var result value
	switch given := field.Default().Interface().(type) {
	case bool:
		result.bits = protowire.EncodeBool(given)
	case int32, int64:
		result.bits = signedBits(field.Kind(), field.Default().Int())
	case uint32, uint64:
		result.bits = field.Default().Uint()
	case protoreflect.EnumNumber:
		result.bits = uint64(given)
	case float32:
		result.bits = uint64(math.Float32bits(given))
	case float64:
		result.bits = math.Float64bits(given)
	case string:
		result.bytes = []byte(given)
	case []byte:
		result.bytes = given
	}
	return &result
}

// unknownSymbol is what Java, and so Flink, calls a number that an enum has no name for.
const unknownSymbol = "UNRECOGNIZED"

func (c compiler) scalar(field protoreflect.FieldDescriptor, t types.Type) (reader, error) {
	kind, stored := field.Kind(), storedType(field, t)
	to := format.NewScalar(stored, t, c.zone)
	switch {
	case to == nil:
		return nil, mismatch(field, t)
	case stored.Storage() == types.StoreInt:
		whole := wholeNumber(kind, stored)
		return func(_ *scratch, v *vector.Vector, read value) error { return to.AppendInt(v, whole(read.bits)) }, nil
	case stored.Kind == types.KindDecimal:
		return func(_ *scratch, v *vector.Vector, read value) error {
			return to.AppendDecimal(v, decimal.Int128{Lo: read.bits})
		}, nil
	case kind == protoreflect.FloatKind:
		return func(_ *scratch, v *vector.Vector, read value) error {
			return to.AppendFloat(v, float64(math.Float32frombits(uint32(read.bits))))
		}, nil
	case kind == protoreflect.DoubleKind:
		return func(_ *scratch, v *vector.Vector, read value) error {
			return to.AppendFloat(v, math.Float64frombits(read.bits))
		}, nil
	case kind == protoreflect.EnumKind:
		return readSymbol(field.Enum().Values(), to), nil
	default:
		return func(_ *scratch, v *vector.Vector, read value) error { return to.AppendBytes(v, read.bytes) }, nil
	}
}

func wholeNumber(kind protoreflect.Kind, stored types.Type) func(bits uint64) int64 {
	switch {
	case kind == protoreflect.BoolKind:
		return func(bits uint64) int64 { return int64(min(bits, 1)) }
	case kind == protoreflect.Sint32Kind:
		return func(bits uint64) int64 { return protowire.DecodeZigZag(uint64(uint32(bits))) }
	case kind == protoreflect.Sint64Kind:
		return protowire.DecodeZigZag
	case stored.Kind == types.KindInt:
		return func(bits uint64) int64 { return int64(int32(bits)) }
	case kind == protoreflect.Uint32Kind:
		return func(bits uint64) int64 { return int64(uint32(bits)) }
	default:
		return func(bits uint64) int64 { return int64(bits) }
	}
}

func readSymbol(symbols protoreflect.EnumValueDescriptors, to *format.Scalar) reader {
	names := make(map[int32][]byte, symbols.Len())
	for i := symbols.Len() - 1; i >= 0; i-- { // of two names for one number, the first counts
		names[int32(symbols.Get(i).Number())] = []byte(symbols.Get(i).Name())
	}
	return func(_ *scratch, v *vector.Vector, read value) error {
		name, known := names[int32(read.bits)]
		if !known {
			name = []byte(unknownSymbol)
		}
		return to.AppendBytes(v, name)
	}
}
