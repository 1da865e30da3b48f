package datagen

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	sequence  = "sequence"
	maxLength = 1 << 14
	// mostEntries bounds the values within one collection.
	mostEntries = 1000
)

// column makes one column's values.
type column struct {
	of   types.Type
	seed uint64
	// rows is how many values it has: math.MaxInt64 unless it is a sequence.
	rows     int64
	nullRate float64
	add      func(v *vector.Vector, at draw)
	// A ROW has fields in place of add, and so has a collection, which has so many entries.
	fields  []column
	entries int64
}

// multiplicity is that of each element of a MULTISET.
var multiplicity = column{of: types.Int, rows: math.MaxInt64, add: func(v *vector.Vector, _ draw) { v.AppendInt(1) }}

// piece is what the values of some rows share.
type piece struct {
	now     time.Time
	scratch []byte
	// fault is set once a value has not fitted its column.
	fault error
}

// draw is what one value is made from.
type draw struct {
	*rand.Rand
	*piece
	row int64
}

func (c column) generate(from, to int64, p *piece) *vector.Vector {
	if c.of.IsCollection() {
		return c.collections(from, to, p)
	}
	v := vector.New(c.of, int(to-from))
	for f, field := range c.fields {
		v.Fields[f], v.Nulls = field.generate(from, to, p), v.Nulls[:to-from]
	}
	if c.add == nil {
		return c.withNulls(v, from, to)
	}
	source := &rand.PCG{}
	at := draw{Rand: rand.New(source), piece: p}
	for at.row = from; at.row < to; at.row++ {
		source.Seed(c.seed, uint64(at.row))
		if at.Float64() < c.nullRate {
			v.AppendNull()
		} else {
			c.add(v, at)
		}
	}
	return v
}

func (c column) collections(from, to int64, p *piece) *vector.Vector {
	all := vector.NewList([]uint32{0}, nil)
	for _, part := range c.fields {
		all.Fields = append(all.Fields, part.generate(from*c.entries, to*c.entries, p))
	}
	for i := range to - from {
		all.Offsets = append(all.Offsets, uint32((i+1)*c.entries))
	}
	return vector.SortMaps(c.of, c.withNulls(all, from, to))
}

// withNulls makes some of a nested column's values NULL.
func (c column) withNulls(all *vector.Vector, from, to int64) *vector.Vector {
	rows, source := make([]int32, to-from), &rand.PCG{}
	random := rand.New(source)
	for i := range rows {
		rows[i] = int32(i)
		source.Seed(c.seed, uint64(from)+uint64(i))
		if random.Float64() < c.nullRate {
			rows[i] = vector.NullRow
		}
	}
	return all.Take(rows)
}

// columnOptions reads the options of one column.
type columnOptions struct {
	*connector.Options
	prefix string
	of     types.Type
	zone   *time.Location
}

func readColumn(options *connector.Options, request connector.ReadRequest, name string, of types.Type) column {
	o := columnOptions{options, fieldPrefix + name + ".", of, request.TimeZone}
	c := column{of: of, seed: xxh3.HashString(request.Table + "." + name), rows: math.MaxInt64}
	for f, field := range of.Fields {
		part := multiplicity
		if of.Kind != types.KindMultiset || f == 0 {
			part = readColumn(options, request, name+"."+field.Name, field.Type)
		}
		c.fields, c.rows = append(c.fields, part), min(c.rows, part.rows)
	}
	switch {
	case of.Kind == types.KindRow:
	case of.IsCollection():
		o.Choice(o.prefix+"kind", "random", "random")
		c.entries, c.nullRate = o.Int(o.prefix+"length", 3, 1), o.value("null-rate", types.Double, "0").Float
		o.checkEntries(c, name)
		if c.rows < math.MaxInt64 {
			c.rows /= max(c.entries, 1)
		}
	case o.Choice(o.prefix+"kind", "random", "random", sequence) == sequence:
		c.add, c.rows = o.sequence()
	default:
		c.add, c.nullRate = o.random(), o.value("null-rate", types.Double, "0").Float
	}
	return c
}

func (o columnOptions) checkEntries(c column, name string) {
	if c.entries > mostEntries || c.values() > mostEntries {
		o.Fail(o.prefix+"length", "%s would hold more than the limit of %d values", name, mostEntries)
	}
}

// values counts the plain values in one of the column's.
func (c column) values() int64 {
	var count int64
	for _, field := range c.fields {
		count += field.values()
	}
	return max(count, 1) * max(c.entries, 1)
}

// value returns an option as a value of a type.
func (o columnOptions) value(name string, of types.Type, fallback string) types.Value {
	value, err := text.ParseValue(of, o.String(o.prefix+name, fallback), o.zone)
	if err != nil {
		o.Fail(o.prefix+name, "option '%s': %v", o.prefix+name, err)
	}
	return value
}

// spelled returns a function that adds a number to a vector of any type that can hold it.
func (o columnOptions) spelled() func(v *vector.Vector, number []byte) {
	parse := text.NewParser(o.of, o.zone)
	return func(v *vector.Vector, number []byte) {
		if !parse(v, number) {
			v.AppendNull()
		}
	}
}

func (o columnOptions) sequence() (add func(*vector.Vector, draw), rows int64) {
	for _, end := range []string{"start", "end"} {
		o.Required(o.prefix + end)
		o.value(end, o.of, "0")
	}
	start, end, spell := o.value("start", types.BigInt, "0").Int, o.value("end", types.BigInt, "0").Int, o.spelled()
	if end < start {
		o.Fail(o.prefix+"end", "'%send' is below '%[1]sstart'", o.prefix)
	}
	rows = int64(min(uint64(end-start), math.MaxInt64-1)) + 1
	if o.of.IsInteger() {
		return func(v *vector.Vector, at draw) { v.AppendInt(start + at.row) }, rows
	}
	return func(v *vector.Vector, at draw) { spell(v, strconv.AppendInt(nil, start+at.row, 10)) }, rows
}

func (o columnOptions) random() func(*vector.Vector, draw) {
	switch {
	case o.of.Kind == types.KindBoolean:
		return func(v *vector.Vector, at draw) { v.AppendInt(at.Int64N(2)) }
	case o.of.IsInteger():
		return o.randomInteger()
	case o.of.IsNumeric():
		return o.randomFraction()
	case o.of.Storage() == types.StoreBytes:
		return o.randomText()
	default:
		return o.recentTime()
	}
}

func (o columnOptions) randomInteger() func(*vector.Vector, draw) {
	greatest := int64(math.MaxInt64) >> (64 - 8<<(o.of.Kind-types.KindTinyInt))
	low := o.value("min", o.of, strconv.FormatInt(-greatest, 10)).Int
	high := o.value("max", o.of, strconv.FormatInt(greatest, 10)).Int
	if high < low {
		o.Fail(o.prefix+"max", "'%smax' is below '%[1]smin'", o.prefix)
	}
	count := min(uint64(high-low), math.MaxUint64-1) + 1
	return func(v *vector.Vector, at draw) { v.AppendInt(low + int64(at.Uint64N(count))) }
}

func (o columnOptions) randomFraction() func(*vector.Vector, draw) {
	greatest, digits := 1e9, -1
	if o.of.Kind == types.KindDecimal {
		greatest, digits = math.Pow10(min(o.of.Precision-o.of.Scale, 9))-math.Pow10(-o.of.Scale), o.of.Scale
	}
	low := o.value("min", types.Double, "0").Float
	high := o.value("max", types.Double, strconv.FormatFloat(greatest, 'f', digits, 64)).Float
	o.value("min", o.of, "0")
	o.value("max", o.of, "0")
	spell := o.spelled()
	return func(v *vector.Vector, at draw) {
		spell(v, strconv.AppendFloat(nil, low+at.Float64()*(high-low), 'f', digits, 64))
	}
}

func (o columnOptions) randomText() func(*vector.Vector, draw) {
	longest, varies := o.Int(o.prefix+"length", 100, 1), o.Bool(o.prefix+"var-len", false)
	if longest > maxLength {
		o.Fail(o.prefix+"length", "'%slength' may be %d at most", o.prefix, maxLength)
	}
	return func(v *vector.Vector, at draw) {
		length := longest
		if varies {
			length = 1 + at.Int64N(longest)
		}
		for range length {
			v.Data = append(v.Data, "0123456789abcdef"[at.Uint32N(16)])
		}
		v.EndBytes()
	}
}

// recentTime gives the clock's time, less up to 'max-past'.
func (o columnOptions) recentTime() func(*vector.Vector, draw) {
	const day = int64(24 * time.Hour / time.Microsecond)
	maxPast, unit := o.Duration(o.prefix+"max-past", 0), int64(math.Pow10(types.MaxTimePrecision-o.of.Precision))
	return func(v *vector.Vector, at draw) {
		micros := at.now.UnixMicro() - at.Int64N(maxPast.Microseconds()+1)
		if _, offset := at.now.In(o.zone).Zone(); o.of.Kind != types.KindTimestampLTZ {
			micros += int64(offset) * int64(time.Second/time.Microsecond)
		}
		switch micros -= micros % unit; o.of.Kind {
		case types.KindDate:
			v.AppendInt(micros - micros%day)
		case types.KindTimestamp, types.KindTimestampLTZ:
			v.AppendInt(micros)
		default:
			v.AppendInt(micros % day)
		}
	}
}
