package csv

import (
	"errors"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/json"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// An ARRAY of plain values is a record inside a field, as in Flink: a;b;c. Any other collection is JSON, and so
// is an array whose record would read back as something else. JSON is read for every collection.

func isPlainArray(t types.Type) bool { return t.Kind == types.KindArray && !t.Element().IsNested() }

// collectionReader reads the fields of one column. It is not changed by reading.
type collectionReader struct {
	asJSON *json.Values
	// inner and element are set for an ARRAY of plain values.
	inner   *dialect
	element format.Column
}

func newCollectionReader(l layout, field types.Field, zone *time.Location) *collectionReader {
	r := &collectionReader{asJSON: json.NewValues(field, zone)}
	if isPlainArray(field.Type) {
		inner, element := l.inner(), field.Type.Element()
		r.inner, r.element = &inner, format.NewColumn(element, zone, l.notationOf(element))
	}
	return r
}

var (
	errNotJSON      = errors.New(`a collection of this type is written as JSON, as in [[1, 2], [3]] or {"a": 1}`)
	errElementQuote = errors.New("an element of the array has a misplaced quote or line break")
)

// append adds a value to v, or leaves it as it was.
func (r *collectionReader) append(v *vector.Vector, value []byte) error {
	switch {
	case json.IsContainer(value) && (r.inner == nil || value[0] == '['):
		return r.asJSON.Read(v, value)
	case len(value) == 0:
	case r.inner == nil:
		return errNotJSON
	default:
		if err := r.appendElements(v.Fields[0], value); err != nil {
			v.Truncate(v.Len())
			return err
		}
	}
	v.EndList()
	return nil
}

func (r *collectionReader) appendElements(elements *vector.Vector, value []byte) error {
	ends, scanned := r.inner.scan(value, 0, make([]int32, 0, 16))
	if scanned.unclosed || scanned.strayText || scanned.next < len(value) {
		return errElementQuote
	}
	var scratch []byte
	reader, start := r.element, int32(0)
	for _, end := range ends {
		element, null := r.inner.value(value[start:end], &scratch)
		start = end + 1
		switch {
		case null:
			elements.AppendNull()
		case reader.Type.Kind == types.KindString:
			elements.AppendBytes(element)
		default:
			if err := reader.Append(elements, element); err != nil {
				return err
			}
		}
	}
	return nil
}

// nestedWriter writes the values of one column that is a ROW or a collection.
type nestedWriter struct {
	// inner writes the fields of a ROW, or the elements of an ARRAY of plain values.
	inner  *encoder
	asJSON *json.Values
}

func (e *encoder) newNestedWriter(field types.Field) nestedWriter {
	var w nestedWriter
	if field.Type.Kind == types.KindRow || isPlainArray(field.Type) {
		w.inner = newEncoder(e.inner(), field.Type.Fields, e.spelling)
	}
	if field.Type.IsCollection() {
		w.asJSON = json.NewValues(field, e.spelling.Zone)
	}
	return w
}

// spell returns the text of a value that is not NULL, before any quoting.
func (w nestedWriter) spell(v *vector.Vector, row int) (value []byte) {
	if w.asJSON == nil {
		return w.inner.AppendRow(nil, &vector.Batch{Columns: v.Fields}, row)
	}
	if w.inner != nil {
		from, to := v.Entries(row)
		for entry := from; entry < to; entry++ {
			if entry > from {
				value = append(value, w.inner.delimiter)
			}
			value = w.inner.appendValue(value, 0, v.Fields[0], entry)
		}
		if from == to || len(value) > 0 && !json.IsContainer(value) {
			return value
		}
	}
	return w.asJSON.Append(value[:0], v, row)
}
