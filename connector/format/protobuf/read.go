package protobuf

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// value is a field's value on the wire: a number's bits, or bytes.
type value struct {
	bits  uint64
	bytes []byte
	// count is how often the field has come.
	count int
}

// scratch has the values of the messages that one goroutine is within.
type scratch struct{ values []value }

// reader appends a value to a column. After a fault, the column may hold part of it.
type reader func(s *scratch, v *vector.Vector, read value) error

// messageReader reads a message into columns. Fields may come in any order and more than once, so it first finds
// the last value of each. The entries of a repeated field are appended as they come.
type messageReader struct {
	columns []column
	// near finds a field by its number, as far does for the few with great numbers.
	near []*wireField
	far  map[protowire.Number]*wireField
}

const nearNumbers = 256

type column struct {
	name string
	// read is nil if the message has no such field. For a repeated field it appends one entry.
	read     reader
	repeated bool
	// absent is the value of a field that is not in a message, or nil for NULL.
	absent *value
}

// wireField is a field that is read, or that takes the place of one that is.
type wireField struct {
	wireType protowire.Type
	// column is -1 if the field is not read.
	column int
	// rivals are the columns of the other fields in its oneof.
	rivals []int
	// merges is set for a message, whose occurrences add up to one.
	merges bool
	// closed is set for an enum in which an unknown number counts as no value.
	closed protoreflect.EnumValueDescriptors
}

// compiler makes readers.
type compiler struct {
	zone *time.Location
	// defaults gives any field that is not in a message its default. scalarDefaults gives it to scalars.
	defaults, scalarDefaults bool
	// lenient makes a column NULL that a message has no field for, as when it is of an older version.
	lenient bool
}

func (c compiler) message(
	message protoreflect.MessageDescriptor, fields []types.Field, read []int,
) (*messageReader, error) {
	m := &messageReader{columns: make([]column, len(read))}
	places := format.Match(fields, fieldNames(message))
	if missing := slices.Index(places, -1); missing >= 0 && (!c.lenient || slices.Max(places) < 0) {
		return nil, format.InField(fields[missing].Name, noSuchField(message))
	}
	for i, f := range read {
		m.columns[i].name = fields[f].Name
		if places[f] < 0 {
			continue
		}
		field := message.Fields().Get(places[f])
		if err := c.fill(&m.columns[i], field, fields[f].Type); err != nil {
			return nil, format.InField(fields[f].Name, err)
		}
		m.add(field).column = i
		if oneof := field.ContainingOneof(); oneof != nil {
			for k := range oneof.Fields().Len() {
				if other := oneof.Fields().Get(k); other.Number() != field.Number() {
					rival := m.add(other)
					rival.rivals = append(rival.rivals, i)
				}
			}
		}
	}
	return m, nil
}

func (m *messageReader) find(number protowire.Number) *wireField {
	if int(number) < len(m.near) {
		return m.near[number]
	}
	return m.far[number]
}

func (m *messageReader) add(field protoreflect.FieldDescriptor) *wireField {
	number := field.Number()
	if known := m.find(number); known != nil {
		return known
	}
	added := &wireField{wireType: wireType(field.Kind()), column: -1, merges: field.Message() != nil}
	if enum := field.Enum(); enum != nil && enum.IsClosed() {
		added.closed = enum.Values()
	}
	switch {
	case number < nearNumbers:
		m.near = append(m.near, make([]*wireField, max(int(number)+1-len(m.near), 0))...)
		m.near[number] = added
	case m.far == nil:
		m.far = map[protowire.Number]*wireField{number: added}
	default:
		m.far[number] = added
	}
	return added
}

// fill sets how a column is read from a field.
func (c compiler) fill(column *column, field protoreflect.FieldDescriptor, t types.Type) (err error) {
	column.repeated = field.Cardinality() == protoreflect.Repeated
	isScalar := !column.repeated && field.Message() == nil
	if c.defaults || isScalar && (c.scalarDefaults || !field.HasPresence()) {
		column.absent = defaultOf(field)
	}
	switch {
	case field.IsMap() && t.Kind == types.KindMap:
		entry, err := c.message(field.Message(), t.Fields, format.Every(2))
		if err != nil {
			return err
		}
		// An entry always has both its halves.
		entry.columns[0].absent, entry.columns[1].absent = defaultOf(field.MapKey()), defaultOf(field.MapValue())
		column.read = func(s *scratch, v *vector.Vector, read value) error {
			return entry.read(s, read.bytes, v.Fields)
		}
	case field.IsList() && t.Kind == types.KindArray:
		element, err := c.single(field, t.Element())
		column.read = func(s *scratch, v *vector.Vector, read value) error { return element(s, v.Fields[0], read) }
		return err
	case column.repeated:
		return mismatch(field, t)
	default:
		column.read, err = c.single(field, t)
	}
	return err
}

// single returns the reader of one value of a field.
func (c compiler) single(field protoreflect.FieldDescriptor, t types.Type) (reader, error) {
	switch message := field.Message(); {
	case message == nil:
		return c.scalar(field, t)
	case t.Kind == types.KindRow:
		row, err := c.message(message, t.Fields, format.Every(len(t.Fields)))
		return func(s *scratch, v *vector.Vector, read value) error {
			v.EndRow()
			return row.read(s, read.bytes, v.Fields)
		}, err
	case isWrapper(message):
		inner := message.Fields().Get(0)
		wrapper, err := compiler{zone: c.zone, defaults: true}.message(
			message, []types.Field{{Name: string(inner.Name()), Type: t}}, []int{0})
		return func(s *scratch, v *vector.Vector, read value) error {
			return wrapper.read(s, read.bytes, []*vector.Vector{v})
		}, err
	case t.Kind == types.KindBytes:
		return func(_ *scratch, v *vector.Vector, read value) error {
			v.AppendBytes(read.bytes)
			return nil
		}, nil
	case isTimestamp(message):
		return c.timestamp(field, t)
	default:
		return nil, mismatch(field, t)
	}
}

// errDamaged is in the fault of bytes that are not a message.
var errDamaged = errors.New("the message is not Protobuf")

func damaged(code int) error { return fmt.Errorf("%w: %w", errDamaged, protowire.ParseError(code)) }

// consume reads the value that follows a tag, and returns its size, which is negative after a fault.
func consume(number protowire.Number, wire protowire.Type, data []byte) (read value, size int) {
	switch wire {
	case protowire.VarintType:
		read.bits, size = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		read.bits, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(data)
		read.bits = uint64(bits)
	case protowire.BytesType:
		read.bytes, size = protowire.ConsumeBytes(data)
	case protowire.StartGroupType:
		read.bytes, size = protowire.ConsumeGroup(number, data)
	default:
		size = protowire.ConsumeFieldValue(number, wire, data)
	}
	return read, size
}

// read appends a value to each column.
func (m *messageReader) read(s *scratch, message []byte, columns []*vector.Vector) error {
	base := len(s.values)
	s.values = append(s.values, make([]value, len(m.columns))...)
	err := m.gather(s, s.values[base:], message, columns)
	s.values = s.values[:base]
	return err
}

func (m *messageReader) gather(s *scratch, values []value, message []byte, columns []*vector.Vector) error {
	for len(message) > 0 {
		number, wire, size := protowire.ConsumeTag(message)
		if size < 0 {
			return damaged(size)
		}
		read, valueSize := consume(number, wire, message[size:])
		if valueSize < 0 {
			return damaged(valueSize)
		}
		message = message[size+valueSize:]
		var err error
		switch field := m.find(number); {
		case field == nil:
		case wire == field.wireType:
			err = m.accept(s, field, read, values, columns)
		case wire == protowire.BytesType && field.column >= 0 && m.columns[field.column].repeated && !field.merges:
			err = m.unpack(s, field, read.bytes, values, columns)
		}
		if err != nil {
			return err
		}
	}
	for i := range m.columns {
		if err := m.columns[i].finish(s, columns[i], values[i]); err != nil {
			return format.InField(m.columns[i].name, err)
		}
	}
	return nil
}

func (m *messageReader) unpack(
	s *scratch, field *wireField, packed []byte, values []value, columns []*vector.Vector,
) error {
	for len(packed) > 0 {
		read, size := consume(0, field.wireType, packed)
		if size < 0 {
			return damaged(size)
		}
		packed = packed[size:]
		if err := m.accept(s, field, read, values, columns); err != nil {
			return err
		}
	}
	return nil
}

// accept takes in one occurrence of a field.
func (m *messageReader) accept(
	s *scratch, field *wireField, read value, values []value, columns []*vector.Vector,
) error {
	if field.closed != nil && field.closed.ByNumber(protoreflect.EnumNumber(read.bits)) == nil {
		return nil
	}
	for _, rival := range field.rivals {
		values[rival] = value{}
	}
	if field.column < 0 {
		return nil
	}
	column, last := &m.columns[field.column], &values[field.column]
	last.count++
	switch {
	case column.repeated:
		if err := column.read(s, columns[field.column], read); err != nil {
			return format.InField(column.name, err)
		}
	case field.merges && last.count > 1:
		last.bytes = append(last.bytes, read.bytes...)
	default:
		// Without spare capacity, the append above cannot write over the message.
		last.bits, last.bytes = read.bits, slices.Clip(read.bytes)
	}
	return nil
}

func (c *column) finish(s *scratch, v *vector.Vector, last value) error {
	switch {
	case last.count == 0 && c.absent == nil:
		v.AppendNull()
	case c.repeated:
		v.EndList()
	case last.count == 0:
		return c.read(s, v, *c.absent)
	default:
		return c.read(s, v, last)
	}
	return nil
}

func (c compiler) timestamp(field protoreflect.FieldDescriptor, t types.Type) (reader, error) {
	const nanosPerMicro, nanosPerSecond = 1000, 1e9
	to := format.NewScalar(types.TimestampLTZ(types.MaxTimePrecision), t, c.zone)
	if to == nil {
		return nil, mismatch(field, t)
	}
	return func(_ *scratch, v *vector.Vector, read value) error {
		var parts [3]int64 // by their numbers
		for rest := read.bytes; len(rest) > 0; {
			number, wire, size := protowire.ConsumeField(rest)
			if size < 0 {
				return damaged(size)
			}
			if wire == protowire.VarintType && int(number) < len(parts) {
				bits, _ := protowire.ConsumeVarint(rest[protowire.SizeTag(number):])
				parts[number] = int64(bits)
			}
			rest = rest[size:]
		}
		seconds, nanos := parts[1], parts[2]
		if seconds < types.MinTimestamp/types.Second || seconds > types.MaxTimestamp/types.Second ||
			nanos < 0 || nanos >= nanosPerSecond {
			return fmt.Errorf("a Timestamp of %d seconds and %d nanoseconds is out of range", seconds, nanos)
		}
		return to.AppendInt(v, seconds*types.Second+nanos/nanosPerMicro)
	}, nil
}
