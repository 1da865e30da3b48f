package parquet

import (
	"cmp"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// decoder makes the rows of one piece at a time. It applies the filters first, each to the rows that are left,
// and then takes only those rows of the wanted columns.
type decoder struct {
	projection
	// columns has those that are wanted or filtered, by field.
	columns map[int]column
	// rows is the piece's length, and chosen those that have passed the filters so far, or nil for all.
	rows   int
	chosen []int32
	// passing is the memory of chosen after a filter on a dictionary.
	passing []int32
}

// column is a field of the table. It has no leaves if the file lacks it.
type column struct {
	t        types.Type
	assemble assembler
	leaves   []*leaf
}

// flatLeaf returns the column's only leaf if that is flat, or else nil.
func (c column) flatLeaf() *leaf {
	if len(c.leaves) == 1 && c.leaves[0].isFlat() {
		return c.leaves[0]
	}
	return nil
}

// newDecoder gives the leaves the same order whenever it is given the same fields.
func newDecoder(p projection, fields []types.Field, read []int) (*decoder, error) {
	d := &decoder{projection: p, columns: map[int]column{}}
	find := d.finder(part{Column: p.schema.root}, fields)
	for _, field := range read {
		first := len(d.leaves)
		assemble, err := find(field)
		if err != nil {
			return nil, err
		}
		d.columns[field] = column{t: fields[field].Type, assemble: assemble, leaves: slices.Clone(d.leaves[first:])}
	}
	return d, nil
}

// decode takes a list of spans for each leaf. Pieces that share pages should differ in turn, so that each
// starts at another column and none waits for a page that another is decoding.
func (d *decoder) decode(
	spans [][]span, rows int, filters []*connector.Filter, wanted []int, turn int,
) (*vector.Batch, error) {
	for i, l := range d.leaves {
		l.spans = spans[i]
	}
	defer d.release()
	d.rows, d.chosen = rows, nil
	for _, filter := range d.cheapestFirst(filters) {
		if err := d.apply(filter); err != nil {
			return nil, err
		}
		if d.left() == 0 {
			break
		}
	}
	result := &vector.Batch{Len: d.left(), Columns: make([]*vector.Vector, len(wanted))}
	for i := range wanted {
		place := (i + turn) % len(wanted)
		values, err := d.read(d.columns[wanted[place]])
		if err != nil {
			return nil, err
		}
		result.Columns[place] = values
	}
	return result, nil
}

func (d *decoder) release() {
	for _, l := range d.leaves {
		releaseAll(l.spans)
		l.spans, l.taken = nil, nil
	}
}

func (d *decoder) left() int {
	if d.chosen == nil {
		return d.rows
	}
	return len(d.chosen)
}

// read returns a column's chosen rows.
func (d *decoder) read(c column) (*vector.Vector, error) {
	if d.left() == 0 {
		return vector.New(c.t, 0), nil
	}
	rows, chosen := d.rows, []int32(nil)
	if c.flatLeaf() != nil {
		rows, chosen = d.left(), d.chosen
	}
	for _, l := range c.leaves {
		if err := l.take(rows, chosen); err != nil {
			return nil, err
		}
	}
	values, err := assemble([]assembler{c.assemble}, rows)
	if bad, ok := errors.AsType[*badValue](err); ok && chosen != nil {
		bad.row = int(chosen[bad.row])
	}
	switch {
	case err != nil:
		return nil, err
	case rows > d.left():
		return values[0].Take(d.chosen), nil
	default:
		return values[0], nil
	}
}

// cheapestFirst returns the filters that are worth applying, by the bytes decoded for each row that they remove.
func (d *decoder) cheapestFirst(filters []*connector.Filter) (paying []*connector.Filter) {
	const bytesPerTest = 2
	costs := map[*connector.Filter]float64{}
	for _, filter := range filters {
		if !filter.Pays() {
			continue
		}
		bytes := float64(bytesPerTest)
		for _, field := range filter.Fields {
			for _, l := range d.columns[field].leaves {
				first := l.spans[0]
				bytes += float64(first.header.UncompressedPageSize) / float64(first.entries)
			}
		}
		paying, costs[filter] = append(paying, filter), bytes/(1-filter.Share())
	}
	slices.SortStableFunc(paying, func(a, b *connector.Filter) int { return cmp.Compare(costs[a], costs[b]) })
	return paying
}

func (d *decoder) apply(filter *connector.Filter) (err error) {
	var passed []int32
	if verdicts := d.verdicts(filter); verdicts != nil {
		passed, err = d.selectByIndex(d.columns[filter.Fields[0]].leaves[0], verdicts)
	} else {
		passed, err = d.selectByValue(filter)
	}
	filter.Note(d.left(), len(passed))
	if len(passed) == 0 {
		d.chosen = []int32{}
	} else if len(passed) < d.rows {
		d.chosen = passed
	}
	return err
}

func (d *decoder) selectByValue(filter *connector.Filter) ([]int32, error) {
	tested := &vector.Batch{Len: d.left(), Columns: make([]*vector.Vector, len(filter.Fields))}
	for i, field := range filter.Fields {
		var err error
		if c := d.columns[field]; d.chosen == nil && c.flatLeaf() != nil && c.flatLeaf().borrow() {
			tested.Columns[i], err = c.assemble(d.rows)
		} else {
			tested.Columns[i], err = d.read(c)
		}
		if err != nil {
			return nil, err
		}
	}
	passed, err := filter.Select(tested)
	if d.chosen != nil {
		for i, row := range passed {
			passed[i] = d.chosen[row]
		}
	}
	return passed, err
}

// verdicts applies a filter to its column's dictionary, once for the row group. It returns nil if the piece's rows
// are not all in one, if it is the larger, or if it has a bad value: the rows will then tell which of them has that.
func (d *decoder) verdicts(filter *connector.Filter) []uint8 {
	// A dictionary usually serves several pieces.
	const entriesPerRow = 4
	if len(filter.Fields) != 1 {
		return nil
	}
	c := d.columns[filter.Fields[0]]
	l := c.flatLeaf()
	if l == nil {
		return nil
	}
	dictionary := l.spans[0].dictionary
	if dictionary == nil || slices.ContainsFunc(l.spans, func(s span) bool { return s.dictionary != dictionary }) {
		return nil
	}
	dictionary.mu.Lock()
	defer dictionary.mu.Unlock()
	verdicts, known := dictionary.verdicts[filter]
	if known || dictionary.entries > entriesPerRow*d.left() || dictionary.load(l) != nil {
		return verdicts
	}
	verdicts = make([]uint8, 1+dictionary.entries)
	for first, stored := range []*vector.Vector{vector.Nulls(l.t, 1), l.widened(dictionary.values)} {
		l.taken = stored.Slice(0, min(stored.Len(), len(verdicts)-first))
		values, err := c.assemble(l.taken.Len())
		if err != nil {
			return nil
		}
		passed, err := filter.Select(&vector.Batch{Len: values.Len(), Columns: []*vector.Vector{values}})
		if err != nil {
			return nil
		}
		for _, entry := range passed {
			verdicts[first+int(entry)] = 1
		}
	}
	if dictionary.verdicts == nil {
		dictionary.verdicts = map[*connector.Filter][]uint8{}
	}
	dictionary.verdicts[filter] = verdicts
	return verdicts
}

// selectByIndex does not branch on the verdicts, which a processor cannot predict. It may overwrite chosen.
func (d *decoder) selectByIndex(l *leaf, verdicts []uint8) ([]int32, error) {
	passed, count := resize(&d.passing, d.rows), 0
	err := l.eachSpan(d.chosen, func(s span, within []int32, shift int32) {
		if d.chosen == nil {
			count += keepRun(passed[count:], s.indexes[s.from:s.to], int32(s.from)-shift, verdicts)
		} else {
			count += keepChosen(passed[count:], s.indexes, within, shift, verdicts)
		}
	})
	return passed[:count], err
}

func keepRun(passed, indexes []int32, firstRow int32, verdicts []uint8) (count int) {
	for i, index := range indexes {
		passed[count] = firstRow + int32(i)
		count += int(verdicts[index+1])
	}
	return count
}

func keepChosen(passed, indexes, rows []int32, shift int32, verdicts []uint8) (count int) {
	for _, row := range rows {
		passed[count] = row
		count += int(verdicts[indexes[row+shift]+1])
	}
	return count
}
