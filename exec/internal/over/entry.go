package over

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// point is a row's place on the line along which RANGE measures. Points never fall within a partition, and peers
// have the same. Where no frame has a distance, a point is just the number of the row's group of peers.
type point struct {
	// class is 0 for a number. NaN and NULL have classes of their own, on either side, and no distance moves them.
	class int8
	exact decimal.Int128
	float float64
}

// The classes that are not numbers, in ascending order with NULL highest. beforeAll is below every row's point.
const (
	nanClass  = 1
	nullClass = 2
	beforeAll = -3
)

func pointOf(n int64) point { return point{exact: decimal.FromInt64(n)} }

func (p point) compare(other point) int {
	switch {
	case p.class != other.class:
		return cmp.Compare(p.class, other.class)
	case p.exact != other.exact:
		return p.exact.Compare(other.exact)
	default:
		return cmp.Compare(p.float, other.float)
	}
}

func (p point) plus(bound plan.FrameBound) point {
	if p.class == 0 {
		p.exact, p.float = p.exact.Plus(decimal.FromInt64(bound.Offset)), p.float+bound.Float
	}
	return p
}

// plainPoint starts the encoding of a point that is an int64, as most are. Any other starts with its class.
const plainPoint = math.MaxInt8

func (p point) append(dst []byte) []byte {
	if n, fits := p.exact.Int64(); fits && p.class == 0 && p.float == 0 {
		return binary.LittleEndian.AppendUint64(append(dst, plainPoint), uint64(n))
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, byte(p.class)), math.Float64bits(p.float))
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, p.exact.Lo), uint64(p.exact.Hi))
}

// cutPoint returns the point that some bytes start with, and the rest of them.
func cutPoint(data []byte) (point, []byte) {
	first := binary.LittleEndian.Uint64(data[1:])
	if data[0] == plainPoint {
		return pointOf(int64(first)), data[9:]
	}
	exact := decimal.Int128{Lo: binary.LittleEndian.Uint64(data[9:]), Hi: int64(binary.LittleEndian.Uint64(data[17:]))}
	return point{class: int8(data[0]), exact: exact, float: math.Float64frombits(first)}, data[25:]
}

// measure returns the point of a sort key's value.
func measure(values *vector.Vector, row int, order vector.Order) (p point) {
	switch {
	case values.IsNull(row) && order.NullsHigh:
		p.class = nullClass
	case values.IsNull(row):
		p.class = -nullClass
	case values.Storage == types.StoreInt:
		p = pointOf(values.Ints[row])
	case values.Storage == types.StoreDecimal:
		p.exact = values.Decimals[row]
	case math.IsNaN(values.Floats[row]):
		p.class = nanClass
	default:
		p.float = values.Floats[row]
	}
	if order.Descending {
		return point{class: -p.class, exact: p.exact.Neg(), float: -p.float}
	}
	return p
}

// entry is a row as the evaluator takes it.
type entry struct {
	// point is set if the node Measures. Otherwise order is the sort key, if a call needs to know peers.
	point point
	order []byte
	// arguments has the columns that the calls read, and payload is handed back with the row's results.
	arguments, payload []byte
}

func (e entry) append(dst []byte) []byte {
	return append(wire.AppendBytes(wire.AppendBytes(e.point.append(dst), e.order), e.arguments), e.payload...)
}

func decodeEntry(data []byte) (e entry) {
	e.point, data = cutPoint(data)
	e.order, data = cutBytes(data)
	e.arguments, e.payload = cutBytes(data)
	return e
}

// cutBytes returns the string that wire.AppendBytes put at the start of some bytes, and the rest of them.
func cutBytes(data []byte) (value, rest []byte) {
	length, width := binary.Uvarint(data)
	return data[width : width+int(length)], data[width+int(length):]
}

// argumentsOf returns the columns that a node's calls read, each once.
func argumentsOf(node *plan.Over) (columns []*expr.Column) {
	for _, call := range node.Calls {
		for _, column := range []*expr.Column{call.Arg, call.Filter} {
			if column != nil && plan.IndexOf(columns, column.ID) < 0 {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

// encoder turns the rows of input batches into keys and entries. What a method returns is valid until its next call.
type encoder struct {
	partitionPlaces, orderPlaces, argumentPlaces []int
	orders                                       []vector.Order
	width                                        int
	measures, findsPeers                         bool

	all, partition, order, arguments []*vector.Vector
	key                              []byte
	scratch                          entry
}

func newEncoder(node *plan.Over) *encoder {
	layout := node.Input.Columns()
	e := &encoder{
		partitionPlaces: plan.Indexes(layout, node.Partition), argumentPlaces: plan.Indexes(layout, argumentsOf(node)),
		width: len(layout), measures: node.Measures(),
	}
	e.orderPlaces, e.orders = plan.SortPlaces(layout, node.Order)
	e.findsPeers = !e.measures && slices.ContainsFunc(node.Calls, func(call plan.OverCall) bool {
		return call.Frame.Range || slices.Contains(ranking, call.Kind)
	})
	return e
}

// ranking are the functions that give peers one result, whatever their frames say.
var ranking = []plan.OverFunc{plan.OverRank, plan.OverDenseRank, plan.OverPercentRank, plan.OverCumeDist}

func (e *encoder) bind(batch *vector.Batch) {
	e.all, e.partition = batch.Columns[:e.width], batch.Pick(e.partitionPlaces)
	e.order, e.arguments = batch.Pick(e.orderPlaces), batch.Pick(e.argumentPlaces)
}

func (e *encoder) partitionKey(row int) []byte {
	e.key = vector.AppendKey(e.key[:0], e.partition, row)
	return e.key
}

// appendOrder appends a row's sort keys, from the one at some place on.
func (e *encoder) appendOrder(dst []byte, from, row int) []byte {
	return vector.AppendOrderedKey(dst, e.order[from:], e.orders[from:], row)
}

// entry returns an entry whose payload is the whole row.
func (e *encoder) entry(row int) entry {
	s := &e.scratch
	if e.measures {
		s.point = measure(e.order[0], row, e.orders[0])
	}
	if e.findsPeers {
		s.order = e.appendOrder(s.order[:0], 0, row)
	}
	s.arguments = vector.AppendRow(s.arguments[:0], e.arguments, row)
	s.payload = vector.AppendRow(s.payload[:0], e.all, row)
	return *s
}
