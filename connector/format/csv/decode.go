package csv

import (
	"errors"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// decoder splits a block of records into fields, and then reads one column at a time.
type decoder struct {
	layout
	// columns are the wanted ones, and then those that are only checked.
	columns  []column
	wanted   int
	inferred bool
}

type column struct {
	types.Field
	// place is the column's field in a record, or -1 if the file lacks it.
	place      int
	reader     format.Column
	inner      *decoder // of a ROW
	collection *collectionReader
}

// newDecoder returns the decoder of records that hold each of request.Fields at its place.
func newDecoder(l layout, request format.Request, places []int, checkAll bool) *decoder {
	d := &decoder{layout: l, wanted: len(request.Wanted), inferred: request.Inferred}
	for _, f := range request.Validated(checkAll) {
		c := column{Field: request.Fields[f], place: places[f]}
		switch {
		case c.Type.Kind == types.KindRow:
			c.inner = newRowDecoder(l, c.Type.Fields, request.TimeZone)
		case c.Type.IsCollection():
			c.collection = newCollectionReader(l, c.Field, request.TimeZone)
		default:
			c.reader = format.NewColumn(c.Type, request.TimeZone, l.notationOf(c.Type))
		}
		d.columns = append(d.columns, c)
	}
	return d
}

func newRowDecoder(outer layout, fields []types.Field, zone *time.Location) *decoder {
	request := format.Request{Wanted: format.Every(len(fields)), TimeZone: zone}
	request.Fields = fields
	inner := layout{
		dialect: outer.inner(), notation: outer.notation, fractionsHavePoints: outer.fractionsHavePoints,
		width: len(fields),
	}
	return newDecoder(inner, request, request.Wanted, false)
}

// notationOf returns the notation in which values of a type are read.
func (l *layout) notationOf(t types.Type) format.Notation {
	notation := l.notation
	if l.fractionsHavePoints && notation.Decimal == format.DecimalEither && !t.IsInteger() {
		notation.Decimal = format.DecimalPoint
	}
	return notation
}

func (d *decoder) decode(data []byte, block *format.Block) {
	g := d.newGrid(data, block)
	defer g.release()
	g.split()
	d.fill(g)
}

func (d *decoder) DecodeRecords(data []byte, records []format.Span, block *format.Block) {
	g := d.newGrid(data, block)
	defer g.release()
	for _, record := range records {
		next := g.splitOne(int(record.Start), int(record.End))
		if len(format.TrimLineEnd(data[next:record.End])) > 0 {
			block.Refuse(format.Span{Start: record.Start, End: int32(next)}, "the message holds more than one row")
		}
	}
	d.fill(g)
}

func (d *decoder) fill(g *grid) {
	g.block.RefuseBadText(g.data)
	rows := &vector.Batch{Len: len(g.block.Spans), Columns: make([]*vector.Vector, len(d.columns))}
	for i, c := range d.columns {
		switch {
		case c.place < 0:
			rows.Columns[i] = vector.Constant(c.Type, types.Value{Null: true}, rows.Len)
		case c.Type.Kind == types.KindString:
			rows.Columns[i] = g.texts(c.place)
		default:
			rows.Columns[i] = d.values(g, &c)
		}
	}
	rows.Columns = rows.Columns[:d.wanted]
	g.block.Finish(rows)
}

func (g *grid) texts(place int) *vector.Vector {
	rows, size := len(g.block.Spans), 0
	for row := range rows {
		start, end := g.field(row, place)
		size += end - start
	}
	v := vector.New(types.String, rows)
	v.Data = make([]byte, 0, size)
	data, literal := g.data, g.escape == none && g.null == ""
	for row := range rows {
		start, end := g.field(row, place)
		field := data[start:end]
		if !literal || len(field) == 0 || field[0] <= ' ' || field[0] == g.quote || field[len(field)-1] <= ' ' {
			value, null := g.value(field, &g.scratch)
			if null {
				v.AppendNull()
				continue
			}
			field = value
		}
		v.AppendBytes(field)
	}
	return v
}

func (d *decoder) values(g *grid, c *column) *vector.Vector {
	v := vector.New(c.Type, len(g.block.Spans))
	for row, record := range g.block.Spans {
		start, end := g.field(row, c.place)
		field := g.data[start:end]
		if len(field) > 2 && field[0] == g.quote && field[len(field)-1] == g.quote {
			start, end = start+1, end-1
		}
		if v.Fields == nil && string(field) != g.null && c.reader.AppendPlain(v, g.data, start, end) {
			continue
		}
		value, null := g.value(field, &g.scratch)
		if null {
			v.AppendNull()
		} else if err := c.append(v, value); err != nil {
			v.AppendNull()
			g.block.Refuse(record, format.InColumn(c.Name, d.inferred, err))
		}
	}
	return v
}

func (c *column) append(v *vector.Vector, value []byte) error {
	if c.collection != nil {
		return c.collection.append(v, value)
	}
	if c.inner == nil {
		return c.reader.Append(v, value)
	}
	var block format.Block
	if len(value) > 0 {
		c.inner.DecodeRecords(value, []format.Span{{End: int32(len(value))}}, &block)
	}
	switch {
	case len(block.Faults) > 0:
		return errors.New(block.Faults[0].Reason)
	case len(block.Spans) == 0:
		v.AppendNull()
	default:
		v.AppendValue(types.Value{Fields: block.Rows.Row(0)})
	}
	return nil
}

// survey describes whole records, whose fields have the given names.
func (l *layout) survey(data []byte, names []string) *format.Shape {
	g := l.newGrid(data, &format.Block{})
	defer g.release()
	g.split()
	shape := &format.Shape{}
	for place, name := range names {
		field := shape.Field(name)
		for row := 0; row < len(g.block.Spans) && !field.IsText(); row++ {
			start, end := g.field(row, place)
			value, _ := g.value(data[start:end], &g.scratch)
			field.SeeCell(trimSpaces(value), l.notation)
		}
	}
	return shape
}
