package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/google/uuid"
	pq "github.com/parquet-go/parquet-go"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// leaf reads one physical column, a row group at a time.
type leaf struct {
	column *pq.Column
	t      types.Type
	pages  pq.Pages
	page   pq.Page
	// values are the page's that are not NULL or, if it has indexes, its dictionary's.
	values, dictionary *vector.Vector
	// What is left of the page: so many entries, with their levels, from value next on.
	entries                  int
	definitions, repetitions []byte
	indexes                  []int32
	next                     int

	// taken has an entry for each level of takenDefinitions and takenRepetitions.
	taken                              *vector.Vector
	takenDefinitions, takenRepetitions []byte
	picks                              []int32
}

func (l *leaf) start(group pq.RowGroup) {
	l.close()
	l.pages, l.dictionary = group.ColumnChunks()[l.column.Index()].Pages(), nil
}

func (l *leaf) close() {
	pq.Release(l.page)
	if l.pages != nil {
		_ = l.pages.Close() // it holds only buffers
	}
	l.pages, l.page, l.entries = nil, nil, 0
}

// take reads so many rows into taken.
func (l *leaf) take(rows int) error {
	l.taken, l.takenDefinitions, l.takenRepetitions = vector.New(l.t, rows), l.takenDefinitions[:0], l.takenRepetitions[:0]
	repeated := l.column.MaxRepetitionLevel() > 0
	// The last row of a list may go on in the next page.
	for rows > 0 || repeated && l.entries == 0 {
		if l.entries == 0 {
			switch err := l.turnPage(); {
			case errors.Is(err, io.EOF) && rows == 0:
				return nil
			case errors.Is(err, io.EOF):
				return fmt.Errorf("column %s has fewer rows than the file says", l.column.Name())
			case err != nil:
				return err
			}
		}
		n := min(rows, l.entries)
		if repeated {
			for n = 0; n < l.entries && (rows > 0 || l.repetitions[n] > 0); n++ {
				if l.repetitions[n] == 0 {
					rows--
				}
			}
			l.takenRepetitions, l.repetitions = append(l.takenRepetitions, l.repetitions[:n]...), l.repetitions[n:]
		} else {
			rows -= n
		}
		l.takeEntries(n)
	}
	return nil
}

func (l *leaf) takeEntries(n int) {
	l.entries -= n
	var definitions []byte
	present := byte(l.column.MaxDefinitionLevel())
	if present > 0 {
		definitions, l.definitions = l.definitions[:n], l.definitions[n:]
		l.takenDefinitions = append(l.takenDefinitions, definitions...)
	}
	switch {
	case bytes.Count(definitions, []byte{present}) < len(definitions):
		l.picks = l.picks[:0]
		for _, level := range definitions {
			pick := vector.NullRow
			if level == present {
				if pick = int32(l.next); l.indexes != nil {
					pick = l.indexes[l.next]
				}
				l.next++
			}
			l.picks = append(l.picks, pick)
		}
		l.taken.AppendRows(l.values, l.picks)
		return
	case l.indexes != nil:
		l.taken.AppendRows(l.values, l.indexes[l.next:l.next+n])
	default:
		l.taken.AppendRange(l.values, l.next, l.next+n)
	}
	l.next += n
}

func (l *leaf) turnPage() (err error) {
	pq.Release(l.page)
	if l.page, err = l.pages.ReadPage(); err != nil {
		return err
	}
	l.entries, l.next, l.indexes = int(l.page.NumValues()), 0, nil
	l.definitions, l.repetitions = l.page.DefinitionLevels(), l.page.RepetitionLevels()
	dictionary := l.page.Dictionary()
	if dictionary == nil {
		l.values, err = l.decode(l.page)
		return err
	}
	if l.dictionary == nil {
		l.dictionary, err = l.decode(dictionary.Page())
	}
	data := l.page.Data()
	l.values, l.indexes = l.dictionary, data.Int32()
	return err
}

// decode returns a page's values that are not NULL. They may share the page's memory.
func (l *leaf) decode(page pq.Page) (*vector.Vector, error) {
	data, v := page.Data(), vector.New(l.t, 0)
	switch l.column.Type().Kind() {
	case pq.Boolean:
		bits := data.Boolean()
		v.Ints = make([]int64, page.NumValues()-page.NumNulls())
		for i := range v.Ints {
			v.Ints[i] = int64(bits[i/8] >> (i % 8) & 1)
		}
	case pq.Int32:
		if l.isUnsigned() {
			return l.fromIntegers(widen[int64](data.Uint32()))
		}
		return l.fromIntegers(widen[int64](data.Int32()))
	case pq.Int64:
		return l.fromIntegers(data.Int64())
	case pq.Int96:
		const julianEpoch = 2440588
		for _, t := range data.Int96() {
			v.Ints = append(v.Ints, (int64(t[2])-julianEpoch)*types.Day+(int64(t[1])<<32|int64(t[0]))/1000)
		}
	case pq.Float:
		v.Floats = widen[float64](data.Float())
	case pq.Double:
		v.Floats = data.Double()
	case pq.ByteArray:
		return l.fromBytes(data.ByteArray())
	case pq.FixedLenByteArray:
		packed, size := data.FixedLenByteArray()
		offsets := make([]uint32, len(packed)/size+1)
		for i := range offsets {
			offsets[i] = uint32(i * size)
		}
		return l.fromBytes(packed, offsets)
	}
	return v, nil
}

func widen[To, From int32 | uint32 | int64 | float32 | float64](values []From) []To {
	wide := make([]To, len(values))
	for i, value := range values {
		wide[i] = To(value)
	}
	return wide
}

func (l *leaf) isUnsigned() bool {
	logical, ok := annotation(l.column).(*pqformat.IntType)
	return ok && !logical.IsSigned
}

func (l *leaf) fromIntegers(values []int64) (*vector.Vector, error) {
	if l.t.Kind == types.KindDecimal {
		v, unsigned := vector.New(l.t, len(values)), l.isUnsigned()
		for _, value := range values {
			if unsigned {
				v.AppendDecimal(decimal.Int128{Lo: uint64(value)})
			} else {
				v.AppendDecimal(decimal.FromInt64(value))
			}
		}
		return v, nil
	}
	var unit pqformat.TimeUnit
	switch logical := annotation(l.column).(type) {
	case *pqformat.TimeType:
		unit = logical.Unit
	case *pqformat.TimestampType:
		unit = logical.Unit
	case *pqformat.DateType:
	default:
		return vector.FromInts(values), nil
	}
	scale := types.Day
	switch unit.Value.(type) {
	case *pqformat.MilliSeconds:
		scale = types.Millisecond
	case *pqformat.MicroSeconds:
		scale = 1
	case *pqformat.NanoSeconds:
		values, scale = slices.Clone(values), 1
		for i, nanos := range values {
			values[i] = types.FloorTo(nanos, 1000) / 1000
		}
	}
	micros, least, greatest := make([]int64, len(values)), types.MinTimestamp/scale, types.MaxTimestamp/scale
	for i, value := range values {
		if value < least || value > greatest {
			return nil, fmt.Errorf("column %s has a time outside the years 0000 to 9999", l.column.Name())
		}
		micros[i] = value * scale
	}
	return vector.FromInts(micros), nil
}

func (l *leaf) fromBytes(data []byte, offsets []uint32) (*vector.Vector, error) {
	if len(offsets) == 0 {
		offsets = []uint32{0}
	}
	raw := &vector.Vector{Storage: types.StoreBytes, Data: data, Offsets: offsets}
	_, isUUID := annotation(l.column).(*pqformat.UUIDType)
	if l.t.Kind != types.KindDecimal && !isUUID {
		return raw, nil
	}
	v := vector.New(l.t, raw.Len())
	for i := range raw.Len() {
		value := raw.Bytes(i)
		if isUUID {
			v.AppendBytes([]byte(uuid.UUID(value).String()))
			continue
		}
		// A big-endian number in two's complement; any bytes before the last sixteen only repeat its sign.
		var wide [longDecimalBytes]byte
		if len(value) > 0 && value[0] >= 0x80 {
			wide = [longDecimalBytes]byte(bytes.Repeat([]byte{0xff}, longDecimalBytes))
		}
		value = value[max(0, len(value)-len(wide)):]
		copy(wide[len(wide)-len(value):], value)
		v.AppendDecimal(decimal.Int128{Hi: int64(binary.BigEndian.Uint64(wide[:])), Lo: binary.BigEndian.Uint64(wide[8:])})
	}
	return v, nil
}
