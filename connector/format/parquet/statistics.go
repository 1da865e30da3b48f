package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// mayPass reports whether a row group's statistics leave room for a row that passes the filters.
func (r *Reader) mayPass(group rowGroup) bool {
	return !slices.ContainsFunc(r.filters, func(filter *connector.Filter) bool {
		if filter.Admits == nil {
			return false
		}
		bounds := r.bounds(group, filter.Fields[0])
		return bounds != nil && !filter.Admits(bounds)
	})
}

// bounds returns two values of a field's type between which all of a row group's lie, or nil.
func (r *Reader) bounds(group rowGroup, field int) *vector.Vector {
	c := r.model.columns[field]
	l := c.flatLeaf()
	if l == nil || !keepsOrder(l.t, c.t) {
		return nil
	}
	encoded := l.encodedBounds(group.Columns[l.column.Index()].Place.Statistics)
	if encoded == nil {
		return nil
	}
	// A bound that cannot be read, such as text cut within a character, is no bound.
	kind := l.column.Type()
	decoded, err := kind.Decode(kind.NewValues(nil, nil), encoded, &pq.Plain)
	if err != nil {
		return nil
	}
	stored, err := l.decode(decoded, 2, new([]int64))
	if err != nil || stored.Len() != 2 {
		return nil
	}
	l.taken = l.widened(stored)
	bounds, err := c.assemble(2)
	if err != nil || vector.Compare(bounds, 0, bounds, 1) > 0 {
		return nil
	}
	if bounds.Storage == types.StoreFloat {
		if slices.ContainsFunc(bounds.Floats, math.IsNaN) {
			return nil
		}
		bounds.Floats[1] = math.NaN() // It is the highest value here, and statistics leave it out.
	}
	return bounds
}

// keepsOrder reports whether reading one type as another never swaps two values. A change of zone can.
func keepsOrder(from, to types.Type) bool {
	isExact := func(t types.Type) bool { return t.IsInteger() || t.Kind == types.KindDecimal }
	return from.Kind == to.Kind || isExact(from) && isExact(to) ||
		from.Storage() == types.StoreBytes && to.Storage() == types.StoreBytes
}

// encodedBounds returns a chunk's least and greatest value as a plain page would hold them. It returns nil for the
// kinds of column that writers have not all ordered as their values are.
func (l *leaf) encodedBounds(s chunkStatistics) (encoded []byte) {
	bounds := [][]byte{s.Least, s.Greatest}
	kind := l.column.Type().Kind()
	_, isDecimal := annotation(l.column).(*pqformat.DecimalType)
	switch kind {
	case pq.Int32, pq.Int64, pq.Float, pq.Double:
		if s.Least == nil && !l.isUnsigned() {
			bounds = [][]byte{s.OldLeast, s.OldGreatest}
		}
	case pq.ByteArray:
		if isDecimal {
			return nil
		}
	default:
		return nil
	}
	for _, bound := range bounds {
		if len(bound) == 0 {
			return nil
		}
		if kind == pq.ByteArray {
			encoded = binary.LittleEndian.AppendUint32(encoded, uint32(len(bound)))
		}
		encoded = append(encoded, bound...)
	}
	return encoded
}

// Group is what a file tells of one field in one row group.
type Group struct {
	Rows float64
	// Values has no count of distinct values unless it was asked for and is there to be had.
	connector.Values
}

// Groups describes a wanted field in each row group, with counts of distinct values for about so many of them.
func (r *Reader) Groups(field, counted int) (groups []Group, err error) {
	defer guard(r.opened.Name(), &err)
	l, stride := r.model.columns[field].flatLeaf(), max(len(r.footer.Groups)/counted, 1)
	for i, group := range r.footer.Groups {
		described := Group{Rows: float64(group.Rows), Values: connector.Values{Bounds: r.bounds(group, field)}}
		if l != nil && i%stride == stride/2 {
			described.Distinct = r.distinct(l, group)
		}
		groups = append(groups, described)
	}
	return groups, nil
}

// distinct takes the writer's count of a chunk's values, or else the length of its dictionary. It returns 0 if
// there is neither.
func (r *Reader) distinct(l *leaf, group rowGroup) float64 {
	pages := newPager(r.content, l)
	pages.start(group)
	isPlainData := func(count pqformat.PageEncodingStats) bool {
		return count.PageType != pqformat.DictionaryPage && !usesDictionary(count.Encoding)
	}
	switch {
	case pages.chunk.Statistics.Distinct > 0:
		return float64(pages.chunk.Statistics.Distinct)
	case pages.fill() != nil || pages.dictionary == nil:
		return 0
	case slices.ContainsFunc(pages.chunk.PageCounts, isPlainData): // the values outgrew the dictionary
		return float64(group.Rows)
	default:
		return float64(pages.dictionary.entries)
	}
}

// RowBytes returns about how many bytes a row's values take.
func (r *Reader) RowBytes() float64 {
	var bytes int64
	for _, group := range r.footer.Groups {
		for _, chunk := range group.Columns {
			bytes += max(chunk.Place.PlainSize, 8*group.Rows)
		}
	}
	return float64(bytes) / float64(max(r.Rows(), 1))
}
