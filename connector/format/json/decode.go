package json

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// object reads objects into columns: it first finds each one's values, then reads a column at a time.
type object struct {
	columns []column
	// exact and folded find a column by its name as declared, and in lower case.
	exact, folded map[string]int
	// twins finds the column T_1 by the key T, in a table whose column t has taken that name. It gives -1
	// if the query does not read that column.
	twins map[string]int
	readRules
}

type readRules struct {
	zone     *time.Location
	inferred bool
	// missingOption, if set, is the option that makes a missing field a fault.
	missingOption string
	// fromConnect is set where values may be spelt as Kafka Connect does.
	fromConnect bool
}

type column struct {
	// path names the column in messages.
	path   string
	name   string
	t      types.Type
	reader format.Column
	inner  *object  // of a ROW
	parts  []column // of a collection
}

func newObject(fields []types.Field, prefix string, rules readRules) *object {
	o := &object{exact: map[string]int{}, folded: map[string]int{}, twins: twinKeys(fields), readRules: rules}
	for i, field := range fields {
		o.columns = append(o.columns, newColumn(prefix+field.Name, field, rules))
		o.exact[field.Name], o.folded[strings.ToLower(field.Name)] = i, i
	}
	return o
}

func newColumn(path string, field types.Field, rules readRules) column {
	c := column{path: path, name: field.Name, t: field.Type}
	switch {
	case c.t.Kind == types.KindRow:
		c.inner = newObject(c.t.Fields, c.path+".", rules)
	case c.t.IsCollection():
		c.parts = c.newParts(rules)
	default:
		c.reader = format.NewColumn(c.t, rules.zone, format.Notation{})
	}
	return c
}

// twinKeys returns the keys that are read under another name, and the index of each one's field. Names
// ignore case, so where there is a field t, the key T is read by the field T_1, or by that with the highest number.
func twinKeys(fields []types.Field) map[string]int {
	spelling := map[string]string{}
	for _, field := range fields {
		spelling[strings.ToLower(field.Name)] = field.Name
	}
	twins, highest := map[string]int{}, map[string]int{}
	for i, field := range fields {
		key, number := format.CutNumber(field.Name)
		if other, taken := spelling[strings.ToLower(key)]; taken && other != key && number > highest[key] {
			twins[key], highest[key] = i, number
		}
	}
	return twins
}

// finder finds an object's columns among the members of one record after another.
type finder struct {
	*object
	members []member
	// recent has the keys of the last record, which are likely the next one's too.
	recent []knownKey
	cells  []format.Span
}

type knownKey struct {
	key    []byte
	column int // or -1
	exact  bool
}

var finders = sync.Pool{New: func() any { return new(finder) }}

// newFinder returns a finder with a cell for each column of so many rows.
func (o *object) newFinder(rows int) *finder {
	f := finders.Get().(*finder)
	f.object, f.cells = o, slices.Grow(f.cells[:0], rows*len(o.columns))[:rows*len(o.columns)]
	return f
}

func (f *finder) release() {
	f.object, f.recent = nil, nil
	finders.Put(f)
}

// row returns a row's cells.
func (f *finder) row(row int) []format.Span { return f.cells[row*len(f.columns):][:len(f.columns)] }

// find returns the row's cells, set to the values of the object in span. A missing one is empty, as
// all are for an empty span. Of two members with one name the last counts, unless it differs in case.
func (f *finder) find(data []byte, span format.Span, row int) ([]format.Span, error) {
	cells := f.row(row)
	clear(cells)
	if span.Start == span.End {
		return cells, nil
	}
	if err := readObject(data, span, &f.members); err != nil {
		return cells, err
	}
	f.place(data, cells)
	return cells, nil
}

// place sets empty cells to the values of f.members.
func (f *finder) place(data []byte, cells []format.Span) {
	for i, m := range f.members {
		key := m.key.Of(data)
		if i == len(f.recent) {
			f.recent = append(f.recent, f.lookUp(key))
		} else if !bytes.Equal(f.recent[i].key, key) {
			f.recent[i] = f.lookUp(key)
		}
		if known := &f.recent[i]; known.exact || known.column >= 0 && cells[known.column].End == 0 {
			cells[known.column] = m.value
		}
	}
}

func (o *object) lookUp(key []byte) knownKey {
	name := text.View(unescaped(key))
	if column, ok := o.exact[name]; ok {
		return knownKey{key, column, true}
	}
	if column, ok := o.twins[name]; ok {
		return knownKey{key, column, false}
	}
	if column, ok := o.folded[strings.ToLower(name)]; ok {
		return knownKey{key, column, false}
	}
	return knownKey{key, -1, false}
}

// read returns the columns of objects, one for each of block.Spans.
func (o *object) read(data []byte, objects []format.Span, block *format.Block) []*vector.Vector {
	f := o.findAll(data, objects, "", block)
	defer f.release()
	return f.vectors(data, nil, block)
}

// findAll finds the values of objects, one for each of block.Spans. path is theirs if they are nested.
func (o *object) findAll(data []byte, objects []format.Span, path string, block *format.Block) *finder {
	f := o.newFinder(len(objects))
	for row, span := range objects {
		cells, err := f.find(data, span, row)
		if err != nil && path != "" {
			block.Refuse(block.Spans[row], format.InColumn(path, o.inferred, err))
		} else if err != nil {
			block.Refuse(block.Spans[row], err.Error())
		} else if o.missingOption != "" && span.Start < span.End {
			if missing := slices.Index(cells, format.Span{}); missing >= 0 {
				block.Refuse(block.Spans[row],
					fmt.Sprintf("field %s is missing, and '%s' is set", o.columns[missing].path, o.missingOption))
			}
		}
	}
	return f
}

// vectors reads the values that were found. schemas, unless nil, has the Connect schema of each object.
func (f *finder) vectors(data []byte, schemas []*connectSchema, block *format.Block) []*vector.Vector {
	vectors, values := make([]*vector.Vector, len(f.columns)), make([]format.Span, len(block.Spans))
	for i, c := range f.columns {
		for row := range values {
			values[row] = withoutNull(data, f.cells[row*len(f.columns)+i])
		}
		vectors[i] = c.read(data, values, fieldSchemas(schemas, c.name), f.readRules, block)
	}
	return vectors
}

// read returns a column's values, one for each of block.Spans. An empty span is NULL.
func (c *column) read(
	data []byte, values []format.Span, schemas []*connectSchema, rules readRules, block *format.Block,
) *vector.Vector {
	switch {
	case c.inner != nil:
		f := c.inner.findAll(data, values, c.path, block)
		defer f.release()
		return f.rows(data, values, schemas, block)
	case c.parts != nil:
		return c.collections(data, values, schemas, rules, block)
	case c.t.Kind == types.KindString:
		return texts(data, values)
	case rules.fromConnect && (c.t.IsNumeric() || isTemporal(c.t)):
		return c.connectScalars(data, values, schemas, rules.inferred, block)
	default:
		return c.scalars(data, values, rules.inferred, block)
	}
}

// withoutNull empties the span of a null.
func withoutNull(data []byte, value format.Span) format.Span {
	if value.End > 0 && data[value.Start] == 'n' {
		return format.Span{}
	}
	return value
}

// rows returns as ROWs the objects whose values have been found.
func (f *finder) rows(data []byte, values []format.Span, schemas []*connectSchema, block *format.Block) *vector.Vector {
	v := &vector.Vector{Storage: types.StoreRow, Nulls: make([]bool, len(values))}
	for row, value := range values {
		v.Nulls[row] = value.End == 0
	}
	v.Fields = f.vectors(data, schemas, block)
	return v
}

// texts reads strings, and any other value as its JSON text.
func texts(data []byte, values []format.Span) *vector.Vector {
	size := 0
	for _, value := range values {
		size += int(value.End - value.Start)
	}
	v := vector.New(types.String, len(values))
	v.Data = make([]byte, 0, size)
	for _, value := range values {
		switch {
		case value.End == 0:
			v.AppendNull()
		case data[value.Start] == '"':
			v.Data = appendUnescaped(v.Data, data[value.Start+1:value.End-1])
			v.EndBytes()
		default:
			v.AppendBytes(value.Of(data))
		}
	}
	return v
}

func (c *column) scalars(data []byte, values []format.Span, inferred bool, block *format.Block) *vector.Vector {
	v := vector.New(c.t, len(values))
	for row, value := range values {
		if value.End == 0 {
			v.AppendNull()
			continue
		}
		bare := withoutQuotes(data, value)
		if c.reader.AppendPlain(v, data, int(bare.Start), int(bare.End)) {
			continue
		}
		if err := c.appendScalar(v, data, value); err != nil {
			v.AppendNull()
			block.Refuse(block.Spans[row], format.InColumn(c.path, inferred, err))
		}
	}
	return v
}

func withoutQuotes(data []byte, value format.Span) format.Span {
	if data[value.Start] == '"' {
		return format.Span{Start: value.Start + 1, End: value.End - 1}
	}
	return value
}

// appendScalar appends a value in any spelling that the column's reader knows.
func (c *column) appendScalar(v *vector.Vector, data []byte, value format.Span) error {
	if first := data[value.Start]; first == '{' || first == '[' {
		return errNotScalar
	}
	return c.reader.Append(v, unescaped(withoutQuotes(data, value).Of(data)))
}

var errNotScalar = errors.New("the value is an object or an array; " +
	"declare the column as a ROW, a MAP or an ARRAY, or as STRING to keep its text")
