package protobuf

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
)

// inference makes SQL types of messages.
type inference struct {
	// within has the enclosing messages.
	within []protoreflect.FullName
	// fields counts those that have been made. Messages that each hold the next twice would make no end of them.
	fields int
}

const mostInferredFields = 1 << 16

func inferColumns(message protoreflect.MessageDescriptor) ([]types.Field, error) {
	var in inference
	columns := in.row(message)
	if in.fields > mostInferredFields {
		return nil, fmt.Errorf("%s has more than %d fields in all, which is the limit; declare the table's columns",
			message.FullName(), mostInferredFields)
	}
	return columns, nil
}

func fieldNames(message protoreflect.MessageDescriptor) []string {
	names := make([]string, message.Fields().Len())
	for i := range names {
		names[i] = string(message.Fields().Get(i).Name())
	}
	return format.UniqueNames(names)
}

func (in *inference) row(message protoreflect.MessageDescriptor) (fields []types.Field) {
	in.within = append(in.within, message.FullName())
	defer func() { in.within = in.within[:len(in.within)-1] }()
	for i, name := range fieldNames(message) {
		in.fields++
		if in.fields > mostInferredFields {
			break
		}
		var t types.Type
		switch field := message.Fields().Get(i); {
		case field.IsMap():
			t = types.Map(in.single(field.MapKey()), in.single(field.MapValue()))
		case field.IsList():
			t = types.Array(in.single(field))
		default:
			t = in.single(field)
		}
		fields = append(fields, types.Field{Name: name, Type: t})
	}
	return fields
}

// single returns the type of one value of a field. A message that SQL has no type for is kept as its BYTES.
func (in *inference) single(field protoreflect.FieldDescriptor) types.Type {
	switch message := field.Message(); {
	case message == nil:
		return plainType(field)
	case isTimestamp(message):
		return types.TimestampLTZ(types.MaxTimePrecision)
	case isWrapper(message):
		return plainType(message.Fields().Get(0))
	case message.Fields().Len() == 0, slices.Contains(in.within, message.FullName()):
		return types.Bytes
	default:
		return types.Row(in.row(message)...)
	}
}

// isTimestamp also looks at the fields, since a schema may bring its own copy of Google's files.
func isTimestamp(message protoreflect.MessageDescriptor) bool {
	return message.FullName() == "google.protobuf.Timestamp" && message.Fields().Len() == 2
}

// isWrapper is true of google.protobuf.Int32Value and its like, which make a scalar optional.
func isWrapper(message protoreflect.MessageDescriptor) bool {
	return message.ParentFile().Package() == "google.protobuf" && strings.HasSuffix(ownName(message), "Value") &&
		message.Fields().Len() == 1 && message.Fields().Get(0).Message() == nil
}

// uint64Digits is the length of the greatest uint64.
const uint64Digits = 20

// plainType holds every value of a scalar.
func plainType(field protoreflect.FieldDescriptor) types.Type {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return types.Boolean
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return types.Int
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind, protoreflect.Uint32Kind,
		protoreflect.Fixed32Kind:
		return types.BigInt
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return types.Decimal(uint64Digits, 0)
	case protoreflect.FloatKind:
		return types.Float
	case protoreflect.DoubleKind:
		return types.Double
	case protoreflect.StringKind, protoreflect.EnumKind:
		return types.String
	default:
		return types.Bytes
	}
}

// storedType is the type that a scalar is taken for, in a column of some type. As in Flink, an enum may be its
// number, and an unsigned number keeps its bits in a signed column of its own width.
func storedType(field protoreflect.FieldDescriptor, t types.Type) types.Type {
	switch kind := field.Kind(); {
	case kind == protoreflect.EnumKind && t.IsNumeric(), isUint32(kind) && t.Kind == types.KindInt:
		return types.Int
	case (kind == protoreflect.Uint64Kind || kind == protoreflect.Fixed64Kind) && t.Kind == types.KindBigInt:
		return types.BigInt
	default:
		return plainType(field)
	}
}

func isUint32(kind protoreflect.Kind) bool {
	return kind == protoreflect.Uint32Kind || kind == protoreflect.Fixed32Kind
}

func mismatch(field protoreflect.FieldDescriptor, t types.Type) error {
	name := field.Kind().String()
	switch {
	case field.IsMap():
		name = "a map"
	case field.Message() != nil:
		name = fullName(field.Message())
	}
	if field.IsList() {
		name = "repeated " + name
	}
	return fmt.Errorf("it is %s in the Protobuf schema, which does not go with %s", name, t)
}

func noSuchField(message protoreflect.MessageDescriptor) error {
	return fmt.Errorf("%s has no such field; it has %.400q", message.FullName(),
		strings.Join(fieldNames(message), ", "))
}
