package json

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// An ARRAY is an array. A MAP is an object, and so is a MULTISET, whose values are counts.

// newParts returns the readers of the parts of a collection's entries.
func (c *column) newParts(rules readRules) []column {
	parts := make([]column, len(c.t.Fields))
	for i, part := range c.t.Fields {
		parts[i] = newColumn(c.path+"."+part.Name, part, rules)
	}
	return parts
}

// collections lists the entries of all the values, and then reads each of their parts as a column.
func (c *column) collections(
	data []byte, values []format.Span, schemas []*connectSchema, rules readRules, block *format.Block,
) *vector.Vector {
	v := vector.NewList(make([]uint32, 1, len(values)+1), nil)
	// The entries are the rows of a block of their own, each with the span of its record.
	var entries format.Block
	var entrySchemas []*connectSchema
	lister := entryLister{keyed: c.t.IsKeyed()}
	if objects := c.parts[0].inner; objects != nil && !lister.keyed && rules.missingOption == "" {
		lister.rows = objects.newFinder(0)
		defer lister.rows.release()
	}
	for row, value := range values {
		if value.End == 0 {
			if v.Nulls == nil {
				v.Nulls = make([]bool, len(values))
			}
			v.Nulls[row] = true
		} else if err := lister.add(data, value); err != nil {
			block.Refuse(block.Spans[row], format.InColumn(c.path, rules.inferred, err))
		}
		for len(entries.Spans) < len(lister.parts[0]) {
			entries.Spans = append(entries.Spans, block.Spans[row])
			if schemas != nil {
				entrySchemas = append(entrySchemas, schemas[row].entry())
			}
		}
		v.Offsets = append(v.Offsets, uint32(len(entries.Spans)))
	}
	for i, part := range c.parts {
		switch {
		case lister.rows != nil:
			v.Fields = append(v.Fields, lister.rows.rows(data, lister.parts[i], entrySchemas, &entries))
		case lister.keyed && i == 0:
			v.Fields = append(v.Fields, part.read(data, lister.parts[i], nil, rules, &entries))
		default:
			v.Fields = append(v.Fields, part.read(data, lister.parts[i], entrySchemas, rules, &entries))
		}
	}
	if c.t.Kind == types.KindMultiset {
		for entry, count := range v.Fields[1].Ints {
			if count < 1 {
				entries.Refuse(entries.Spans[entry], format.InColumn(c.path, rules.inferred, format.ErrBadCount))
			}
		}
	}
	block.Faults = append(block.Faults, entries.Faults...)
	if lister.keyed {
		return vector.SortMaps(c.t, v)
	}
	return v
}

// entry returns the schema of an array's elements or of a map's values, or nil.
func (s *connectSchema) entry() *connectSchema {
	switch {
	case s == nil:
		return nil
	case s.Items != nil:
		return s.Items
	default:
		return s.Values
	}
}

// entryLister gathers the spans of elements, or of keys and values. That of a null is empty.
type entryLister struct {
	keyed   bool
	parts   [2][]format.Span
	members []member
	// rows is set for an array of ROWs, and finds each element's fields in the pass that finds its end.
	rows *finder
}

// add takes a value whose syntax has been checked.
func (l *entryLister) add(data []byte, value format.Span) error {
	switch {
	case l.keyed:
		err := readObject(data, value, &l.members)
		for _, m := range l.members {
			l.parts[0] = append(l.parts[0], format.Span{Start: m.key.Start - 1, End: m.key.End + 1})
			l.parts[1] = append(l.parts[1], withoutNull(data, m.value))
		}
		return err
	case data[value.Start] != '[':
		return fmt.Errorf("expected a JSON array, not %s", text.Excerpt(value.Of(data)))
	case l.rows != nil:
		return l.addRows(data, value)
	default:
		l.parts[0] = appendElements(l.parts[0], data, value)
		return nil
	}
}

func (l *entryLister) addRows(data []byte, array format.Span) error {
	f := l.rows
	for at := skipSpace(data, int(array.Start)+1); data[at] != ']'; {
		end := at + len("null")
		f.members = f.members[:0]
		if data[at] == '{' {
			end = skipObject(data, at, 0, &f.members)
		} else if data[at] != 'n' {
			return fmt.Errorf("expected an array of JSON objects, not %s", text.Excerpt(array.Of(data)))
		}
		f.cells = append(f.cells, make([]format.Span, len(f.columns))...)
		f.place(data, f.row(len(l.parts[0])))
		l.parts[0] = append(l.parts[0], withoutNull(data, format.Span{Start: int32(at), End: int32(end)}))
		at = nextElement(data, end)
	}
	return nil
}

// nextElement returns where the element after one starts, or where the array closes.
func nextElement(data []byte, end int) int {
	at := skipSpace(data, end)
	if data[at] == ',' {
		return skipSpace(data, at+1)
	}
	return at
}

// appendElements appends the spans of the elements of a valid array. That of a null is empty.
func appendElements(elements []format.Span, data []byte, array format.Span) []format.Span {
	for at := skipSpace(data, int(array.Start)+1); data[at] != ']'; {
		end := skipValue(data, at, 0)
		elements = append(elements, withoutNull(data, format.Span{Start: int32(at), End: int32(end)}))
		at = nextElement(data, end)
	}
	return elements
}

// appendEntries spells a collection, whose parts are the encoder's fields.
func (e *encoder) appendEntries(dst []byte, v *vector.Vector, row int) []byte {
	brackets, last := "[]", len(e.fields)-1
	if last > 0 {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	start := len(dst)
	for entry, end := v.Entries(row); entry < end; entry++ {
		if last > 0 && e.dropNullKeys && v.Fields[0].IsNull(entry) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if last > 0 {
			dst = append(e.appendKey(dst, v.Fields[0], entry), ':')
		}
		dst = e.appendValue(dst, last, v.Fields[last], entry)
	}
	return append(dst, brackets[1])
}

// appendKey puts in quotes a key whose JSON is not a string.
func (e *encoder) appendKey(dst []byte, keys *vector.Vector, entry int) []byte {
	if keys.IsNull(entry) && e.nullKey != nil {
		return append(dst, e.nullKey...)
	}
	start := len(dst)
	dst = e.appendValue(dst, 0, keys, entry)
	if dst[start] == '"' {
		return dst
	}
	end := len(dst)
	dst = text.AppendJSONString(dst, dst[start:end])
	return append(dst[:start], dst[end:]...)
}

// Values reads and writes single collections of one type as JSON, for a format that has no spelling of its own for
// them. It is safe for concurrent use.
type Values struct {
	column  column
	rules   readRules
	encoder *encoder
}

// NewValues returns the reader and writer of a field. A TIMESTAMP_LTZ without an offset is read in zone.
func NewValues(field types.Field, zone *time.Location) *Values {
	rules, portable := readRules{zone: zone}, style{Spelling: format.Spelling{Zone: zone, Portable: true}}
	return &Values{
		column: newColumn(field.Name, field, rules), rules: rules,
		encoder: newEncoder(portable, []types.Field{field}, false),
	}
}

// IsContainer reports whether a text is one JSON array or object, with no space round it.
func IsContainer(value []byte) bool {
	return len(value) > 0 && (value[0] == '[' || value[0] == '{') && skipValue(value, 0, 0) == len(value)
}

// Read appends to v a value that IsContainer accepts.
func (j *Values) Read(v *vector.Vector, value []byte) error {
	whole := []format.Span{{End: int32(len(value))}}
	block := format.Block{Spans: whole}
	one := j.column.read(value, whole, nil, j.rules, &block)
	if len(block.Faults) > 0 {
		return errors.New(strings.TrimPrefix(block.Faults[0].Reason, "column "+j.column.path+": "))
	}
	v.AppendRange(one, 0, 1)
	return nil
}

// Append spells a value.
func (j *Values) Append(dst []byte, v *vector.Vector, row int) []byte {
	return j.encoder.appendValue(dst, 0, v, row)
}
