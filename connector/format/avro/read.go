package avro

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// reader appends the next value to a column. It returns the fault of a value that does not fit, and leaves that of
// bytes that are no value in the cursor. After either, the column may hold part of a value.
type reader func(c *cursor, v *vector.Vector) error

// rowReader is a reader of a record's fields into columns.
type rowReader func(c *cursor, columns []*vector.Vector) error

// resolver compiles readers from the schema that data was written with. Where it also has the schema that the table
// expects, that gives the older names of fields, and the defaults of those that the writer did not have.
type resolver struct{ zone *time.Location }

// rows returns the reader of some of a table's fields. expected may be nil.
func (r resolver) rows(written, expected *node, fields []types.Field, read []int) (rowReader, error) {
	record := written.bare()
	if record.kind != recordKind {
		return r.soleValue(written, fields, read)
	}
	if len(fields) > 0 && slices.Max(match(record, expected.bare(), fields)) < 0 {
		return nil, fmt.Errorf("the Avro schema has none of the table's columns; it has %.400q",
			strings.Join(record.fieldNames(), ", "))
	}
	readFields, err := r.fields(record, expected.bare(), fields, read)
	if err != nil || record == written {
		return readFields, err
	}
	return func(c *cursor, columns []*vector.Vector) error {
		if branch := c.choice(len(written.parts)); branch >= 0 && written.parts[branch] != record {
			return errors.New("the record is null")
		}
		return readFields(c, columns)
	}, nil
}

func (r resolver) soleValue(written *node, fields []types.Field, read []int) (rowReader, error) {
	switch {
	case len(fields) != 1:
		return nil, fmt.Errorf("the Avro schema is %s, and not a record, so it fills only one column", written)
	case len(read) == 0:
		return func(c *cursor, _ []*vector.Vector) error {
			c.skip(written, 0)
			return nil
		}, nil
	}
	readValue, err := r.value(written, nil, fields[0].Type)
	if err != nil {
		return nil, format.InField(fields[0].Name, err)
	}
	return func(c *cursor, columns []*vector.Vector) error {
		if err := readValue(c, columns[0]); err != nil {
			return format.InField(fields[0].Name, err)
		}
		return nil
	}, nil
}

// placesIn returns the index in a record of each field, or -1. What is not a record has none of them.
func placesIn(record *node, fields []types.Field) []int {
	if record == nil || record.kind != recordKind {
		return format.Match(fields, nil)
	}
	return format.Match(fields, format.UniqueNames(record.fieldNames()))
}

// match is placesIn that also knows a field by its aliases in the expected record.
func match(written, expected *node, fields []types.Field) []int {
	places, names := placesIn(written, fields), written.fieldNames()
	for f, at := range placesIn(expected, fields) {
		if places[f] < 0 && at >= 0 {
			old := slices.IndexFunc(names, func(name string) bool {
				return slices.Contains(expected.Fields[at].Aliases, name)
			})
			if !slices.Contains(places, old) {
				places[f] = old
			}
		}
	}
	return places
}

// step reads a value into one column, or skips it if it has no reader.
type step struct {
	read   reader
	column int
	name   string
	of     *node
}

func (r resolver) fields(written, expected *node, fields []types.Field, read []int) (rowReader, error) {
	steps := make([]step, len(written.parts))
	for i, part := range written.parts {
		steps[i].of = part
	}
	places, expectedPlaces := match(written, expected, fields), placesIn(expected, fields)
	for column, f := range read {
		s := step{column: column, name: fields[f].Name}
		var expectedPart *node
		if expectedPlaces[f] >= 0 {
			expectedPart = expected.parts[expectedPlaces[f]]
		}
		var err error
		if places[f] >= 0 {
			s.read, err = r.value(written.parts[places[f]], expectedPart, fields[f].Type)
			steps[places[f]] = s
		} else {
			s.read, err = r.missing(expected, expectedPlaces[f], fields[f].Type)
			steps = append(steps, s)
		}
		if err != nil {
			return nil, format.InField(s.name, err)
		}
	}
	return func(c *cursor, columns []*vector.Vector) error {
		for i := range steps {
			if s := &steps[i]; s.read == nil {
				c.skip(s.of, 0)
			} else if err := s.read(c, columns[s.column]); err != nil {
				return format.InField(s.name, err)
			}
		}
		return nil
	}, nil
}

func readNull(_ *cursor, v *vector.Vector) error {
	v.AppendNull()
	return nil
}

// missing returns the reader of a field that was not written, given its place in the expected record or -1.
func (r resolver) missing(expected *node, place int, t types.Type) (reader, error) {
	if place < 0 || expected.Fields[place].Default == nil {
		return readNull, nil
	}
	encoded, encodeErr := expected.encodedDefault(place)
	read, err := r.value(expected.parts[place], nil, t)
	return func(_ *cursor, v *vector.Vector) error {
		c := newCursor(encoded)
		return read(&c, v)
	}, errors.Join(encodeErr, err)
}

func (r resolver) value(written, expected *node, t types.Type) (reader, error) {
	expected = expected.bare()
	switch k := written.kind; {
	case k == nullKind:
		return readNull, nil
	case k == unionKind:
		return r.union(written, expected, t)
	case k < arrayKind, written.isVariableDecimal() && t.Kind != types.KindRow:
		return r.scalar(written, t)
	case t.Kind == types.KindString:
		return readJSON(written), nil
	case k == recordKind && t.Kind == types.KindRow:
		readFields, err := r.fields(written, expected, t.Fields, format.Every(len(t.Fields)))
		return func(c *cursor, v *vector.Vector) error {
			v.EndRow()
			return readFields(c, v.Fields)
		}, err
	case k == arrayKind && t.Kind == types.KindArray, k == mapKind && t.IsKeyed():
		return r.collection(written, expected, t)
	case k == arrayKind && t.Kind == types.KindMap && len(written.parts[0].fieldNames()) == 2:
		// Kafka Connect writes a map whose keys are not strings as an array of records.
		readEntry, err := r.rows(written.parts[0], nil, t.Fields, format.Every(2))
		return readEntries(readEntry), err
	default:
		return nil, mismatch(written, t)
	}
}

func mismatch(written *node, t types.Type) error {
	return fmt.Errorf("it is %s in the Avro schema, which cannot be read as %s", written, t)
}

// union accepts a type that some of the branches fit. A value of another branch is a fault.
func (r resolver) union(written, expected *node, t types.Type) (reader, error) {
	branches, unfit := make([]reader, len(written.parts)), 0
	for i, branch := range written.parts {
		read, err := r.value(branch, expected, t)
		if err != nil {
			unfit++
			if unfit == len(written.present()) {
				return nil, err
			}
			read = func(*cursor, *vector.Vector) error { return err }
		}
		branches[i] = read
	}
	return func(c *cursor, v *vector.Vector) error {
		if branch := c.choice(len(branches)); branch >= 0 {
			return branches[branch](c, v)
		}
		return c.damage
	}, nil
}

func (r resolver) collection(written, expected *node, t types.Type) (reader, error) {
	if expected != nil && expected.kind == written.kind {
		expected = expected.parts[0]
	}
	last := len(t.Fields) - 1
	readValue, err := r.value(written.parts[0], expected, t.Fields[last].Type)
	if err != nil {
		return nil, err
	}
	if t.Kind == types.KindArray {
		return readEntries(func(c *cursor, parts []*vector.Vector) error { return readValue(c, parts[0]) }), nil
	}
	key := format.NewScalar(types.String, t.Element(), r.zone)
	if key == nil {
		return nil, mismatch(written, t)
	}
	return readEntries(func(c *cursor, parts []*vector.Vector) error {
		if err := key.AppendBytes(parts[0], c.bytes()); err != nil {
			return err
		}
		err := readValue(c, parts[1])
		if counts := parts[1].Ints; err == nil && t.Kind == types.KindMultiset && counts[len(counts)-1] < 1 {
			return format.ErrBadCount
		}
		return err
	}), nil
}

func readEntries(readEntry rowReader) reader {
	return func(c *cursor, v *vector.Vector) error {
		for count := c.run(); count > 0; count = c.run() {
			for ; count > 0 && c.damage == nil; count-- {
				if err := readEntry(c, v.Fields); err != nil {
					return err
				}
			}
		}
		v.EndList()
		return nil
	}
}

// readJSON reads any value as its JSON text.
func readJSON(written *node) reader {
	return func(c *cursor, v *vector.Vector) error {
		start := c.at
		c.skip(written, 0)
		if c.damage != nil {
			return c.damage
		}
		text, err := written.asJSON(c.data[start:c.at])
		v.AppendBytes(bytes.ToValidUTF8(text, []byte("\uFFFD")))
		return err
	}
}

// asJSON spells a value that a cursor has skipped without fault.
func (n *node) asJSON(encoded []byte) ([]byte, error) {
	codec, err := n.codec()
	if err != nil {
		return nil, err
	}
	var value any
	if _, err := codec.Decode(encoded, &value); err != nil {
		return nil, err
	}
	return codec.EncodeJSON(value)
}
