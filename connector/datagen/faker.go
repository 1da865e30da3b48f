package datagen

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/streamsql/streamsql/connector/datagen/internal/faker"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// fakeTable is a generator whose columns each have an expression, as in flink-faker.
type fakeTable struct{ generator }

// NewFaker returns the faker connector.
func NewFaker(options *connector.Options) connector.Connector {
	g := generator{name: "faker", rows: math.MaxInt64, readColumn: readFakeColumn}
	if options.String("number-of-rows", "-1") != "-1" {
		g.rows = options.Int("number-of-rows", 0, 0)
	}
	g.fieldOptions, g.endless = options.WithPrefix(fieldPrefix), g.rows == math.MaxInt64
	g.readRate(options)
	return &fakeTable{g}
}

func (t *fakeTable) Traits() connector.Traits {
	traits := t.generator.Traits()
	traits.Finder = t
	return traits
}

func readFakeColumn(options *connector.Options, request connector.ReadRequest, name string, of types.Type) column {
	options.WithPrefix(fieldPrefix) // as in Flink, an option for no column is ignored
	o := columnOptions{options, fieldPrefix + name + ".", of, request.TimeZone}
	c := column{of: of, seed: xxh3.HashString(request.Table + "." + name), rows: math.MaxInt64}
	c.nullRate = o.value("null-rate", types.Double, "0").Float
	if c.nullRate < 0 || c.nullRate > 1 {
		o.Fail(o.prefix+"null-rate", "option '%snull-rate' must be from 0 to 1", o.prefix)
	}
	for f, field := range of.Fields {
		var part column
		switch {
		case of.Kind == types.KindRow:
			part = readFakeColumn(options, request, name+"."+field.Name, field.Type)
		case of.Kind == types.KindMap:
			part = readFakeColumn(options, request, name+[]string{".key", ".value"}[f], field.Type)
		case f == 0: // the elements go by the collection's own name
			part = readFakeColumn(options, request, name, field.Type)
			part.seed, part.nullRate = part.seed+1, 0
		default:
			part = multiplicity
		}
		c.fields = append(c.fields, part)
	}
	switch {
	case of.IsCollection():
		c.entries = o.Int(o.prefix+"length", 1, 1)
		o.checkEntries(c, name)
	case of.Kind != types.KindRow:
		c.add = o.fake(name)
	}
	return c
}

// fake returns a function that adds the value of the column's expression.
func (o columnOptions) fake(name string) func(*vector.Vector, draw) {
	key, zone := o.prefix+"expression", o.zone
	expression, found := o.Lookup(key)
	generator, err := faker.Compile(expression)
	switch {
	case !found:
		o.Fail(key, "column %s needs the option '%s'", name, key)
	case err != nil:
		o.Fail(key, "option '%s': %v", key, err)
	}
	if o.of.Kind == types.KindTimestampLTZ {
		zone = time.UTC // where no time is spelled as another is
	}
	parse := text.NewParser(o.of, zone)
	return func(v *vector.Vector, at draw) {
		at.scratch = generator.Append(at.scratch[:0], faker.Draw{Rand: at.Rand, Now: at.now.In(zone)})
		value := at.scratch
		switch date, clock, isTimestamp := bytes.Cut(value, []byte(" ")); {
		case isTimestamp && o.of.Kind == types.KindDate:
			value = date
		case isTimestamp && o.of.Kind == types.KindTime:
			value = clock
		}
		if !parse(v, value) {
			v.AppendNull()
			at.fault = diag.InvalidText.Errorf(0, "option '%s': %v", key, text.Invalid(o.of, value))
		}
	}
}

// OpenLookup gives one row for any key. Apart from clock times, the row depends only on the key.
func (t *fakeTable) OpenLookup(_ context.Context, request connector.ReadRequest, key []int) (connector.Lookup, error) {
	r, err := t.newReader(request)
	lookup := fakeLookup{columns: r.columns}
	for _, field := range key {
		lookup.key = append(lookup.key, slices.Index(request.Wanted, field))
	}
	return lookup, err
}

type fakeLookup struct {
	columns []column
	// key has the places of the key among the columns.
	key []int
}

func (l fakeLookup) Find(_ context.Context, keys *vector.Batch, emit connector.EmitMatches) error {
	at, rows := &piece{now: time.Now()}, &vector.Batch{}
	for _, column := range l.columns {
		rows.Columns = append(rows.Columns, vector.New(column.of, keys.Len))
	}
	var keyRows []int32
	for row := range keys.Len {
		if slices.ContainsFunc(keys.Columns, func(v *vector.Vector) bool { return v.IsNull(row) }) {
			continue
		}
		number := int64(xxh3.Hash(vector.AppendKey(nil, keys.Columns, row)) / (4 * mostEntries))
		for place, column := range l.columns {
			if part := slices.Index(l.key, place); part >= 0 {
				rows.Columns[place].AppendRange(keys.Columns[part], row, row+1)
			} else {
				rows.Columns[place].AppendRange(column.generate(number, number+1, at), 0, 1)
			}
		}
		keyRows, rows.Len = append(keyRows, int32(row)), rows.Len+1
	}
	if at.fault != nil || rows.Len == 0 {
		return at.fault
	}
	return emit(keyRows, rows)
}

func (fakeLookup) Close() {}
