package json

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// This file reads and writes the schema in Kafka Connect's envelope.

// connectSchema describes one value of an event.
type connectSchema struct {
	// Field is the value's name within its struct. Name is that of its logical type, if it has one.
	Field, Name string
	Parameters  struct{ Scale stdjson.Number }
	Fields      []*connectSchema
	// Items is the schema of an array's elements, and Values of a map's values.
	Items, Values *connectSchema
}

// field returns the schema of a struct's field, or nil. As with keys, the exact spelling comes first.
func (s *connectSchema) field(name string) (found *connectSchema) {
	if s == nil {
		return nil
	}
	for _, field := range s.Fields {
		if field != nil && (field.Field == name || found == nil && strings.EqualFold(field.Field, name)) {
			found = field
		}
	}
	return found
}

// fieldSchemas returns the schema of one field of each struct.
func fieldSchemas(structs []*connectSchema, name string) []*connectSchema {
	if structs == nil {
		return nil
	}
	fields := make([]*connectSchema, len(structs))
	for row, s := range structs {
		if row > 0 && s == structs[row-1] {
			fields[row] = fields[row-1]
		} else {
			fields[row] = s.field(name)
		}
	}
	return fields
}

// schemaCache keeps parsed schemas, since every event of a table repeats the same one.
type schemaCache struct {
	mu     sync.Mutex
	parsed map[string]*connectSchema
	bytes  int
}

const mostCachedSchemaBytes = 1 << 20

// rowSchema returns the schema of the rows in an event, given the text of the event's schema. It gives nil if
// that does not describe them.
func (c *schemaCache) rowSchema(encoded []byte) *connectSchema {
	c.mu.Lock()
	defer c.mu.Unlock()
	if row, ok := c.parsed[string(encoded)]; ok {
		return row
	}
	if c.parsed == nil || c.bytes > mostCachedSchemaBytes {
		c.parsed, c.bytes = map[string]*connectSchema{}, 0
	}
	var event connectSchema
	_ = stdjson.Unmarshal(encoded, &event) // the syntax is checked, and a member of another type is left out
	row := cmp.Or(event.field("after"), event.field("before"))
	c.parsed[string(encoded)] = row
	c.bytes += len(encoded)
	return row
}

var connectTypes = map[types.Kind]string{
	types.KindBoolean: "boolean", types.KindTinyInt: "int8", types.KindSmallInt: "int16", types.KindInt: "int32",
	types.KindBigInt: "int64", types.KindFloat: "float", types.KindDouble: "double", types.KindBytes: "bytes",
}

// envelopeSchema describes the events that debeziumEncoder writes.
func envelopeSchema(fields []types.Field) []byte {
	row := types.Row(fields...)
	event := types.Row(types.Field{Name: "before", Type: row}, types.Field{Name: "after", Type: row},
		types.Field{Name: "op", Type: types.String})
	return append(appendSchema(nil, event), '}')
}

// appendSchema leaves its object open. Times are text, as they are written.
func appendSchema(dst []byte, t types.Type) []byte {
	dst = append(dst, `{"optional":true,"type":`...)
	switch name, plain := connectTypes[t.Kind]; {
	case plain:
		return strconv.AppendQuote(dst, name)
	case t.Kind == types.KindDecimal:
		return fmt.Appendf(dst, `"bytes","name":%q,"version":1,"parameters":{"scale":"%d"}`, decimalName, t.Scale)
	case t.Kind != types.KindRow:
		return append(dst, `"string"`...)
	}
	dst = append(dst, `"struct","fields":[`...)
	for i, field := range t.Fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendSchema(dst, field.Type), `,"field":`...)
		dst = append(text.AppendJSONString(dst, []byte(field.Name)), '}')
	}
	return append(dst, ']')
}
