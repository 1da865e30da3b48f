package parquet

import (
	"errors"
	"fmt"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// part is a column of a file, as the source of one vector.
type part struct {
	*pq.Column
	// repeats is set for a repeated column as a whole, which is an array, and not for one of its values.
	repeats bool
	// within is the nearest repeated column of which the part is an entry or lies in one, or nil.
	within *pq.Column
}

// childrenOf returns the columns of a group.
func childrenOf(group part) []part {
	children := make([]part, len(group.Columns()))
	for i, column := range group.Columns() {
		children[i] = part{Column: column, repeats: column.Repeated(), within: group.within}
	}
	return children
}

// slots returns the levels that start a value of the part: no more repetition, and no less definition.
func (p part) slots() (repetition, definition byte) {
	if p.within == nil {
		return 0, 0
	}
	return byte(p.within.MaxRepetitionLevel()), byte(p.within.MaxDefinitionLevel())
}

// entry returns the parts of a collection's entries: the element, or the key and the value. It is nil for a
// column that is no collection.
func (p part) entry() []part {
	if p.repeats {
		return []part{{Column: p.Column, within: p.Column}}
	}
	if len(p.Columns()) != 1 || !p.Columns()[0].Repeated() {
		return nil
	}
	repeated := part{Column: p.Columns()[0], within: p.Columns()[0]}
	inner := childrenOf(repeated)
	switch annotation(p.Column).(type) {
	case *pqformat.MapType:
		if len(inner) == 1 || len(inner) == 2 {
			return inner
		}
	case *pqformat.ListType:
		// Old writers repeat the element itself, under one of these names.
		if len(inner) == 1 && !inner[0].repeats && repeated.Name() != "array" && repeated.Name() != p.Name()+"_tuple" {
			return inner
		}
	default:
		return nil
	}
	return []part{repeated}
}

// typeOf returns the SQL type that holds a part's values.
func (c *columns) typeOf(p part) types.Type {
	switch entry := p.entry(); {
	case len(entry) == 1:
		return types.Array(c.typeOf(entry[0]))
	case len(entry) == 2:
		return types.Map(c.typeOf(entry[0]), c.typeOf(entry[1]))
	case p.Leaf():
		return c.leafType(p.Column)
	default:
		return types.Row(c.fieldsOf(p)...)
	}
}

// witness returns a leaf below a column, whose levels tell where its values are. Leaves from first on are below it.
func (p *projection) witness(column *pq.Column, first int) (*leaf, error) {
	if first < len(p.leaves) {
		return p.leaves[first], nil
	}
	for !column.Leaf() {
		if len(column.Columns()) == 0 {
			return nil, fmt.Errorf("column %s is a group of no fields", column.Name())
		}
		column = column.Columns()[0]
	}
	return p.leaf(column), nil
}

// inSlots returns what a leaf has taken, less the entries that stand for an empty or NULL collection above it.
func (l *leaf) inSlots(of part, values int) *vector.Vector {
	if len(l.takenDefinitions) == values || of.within == nil {
		return l.taken
	}
	_, least := of.slots()
	l.picks = l.picks[:0]
	for entry, level := range l.takenDefinitions {
		if level >= least {
			l.picks = append(l.picks, int32(entry))
		}
	}
	return l.taken.Take(l.picks)
}

func (p *projection) collection(column part, entry []part, field types.Field) (assembler, error) {
	first, children := len(p.leaves), make([]assembler, len(entry))
	for i, child := range entry {
		inner := field.Type.Fields[i]
		inner.Name = field.Name + "." + inner.Name
		var err error
		children[i], err = p.column(child, inner)
		if err != nil {
			return nil, err
		}
	}
	levels, err := p.witness(column.Column, first)
	return func(rows int) (*vector.Vector, error) {
		v := levels.lists(column, entry[0], rows)
		if v.Len() != rows {
			return nil, fmt.Errorf("the levels of column %s do not fit its rows", field.Name)
		}
		var err error
		v.Fields, err = assemble(children, int(v.Offsets[rows]))
		if err == nil {
			err = checkEntries(v, field)
		}
		if bad, ok := errors.AsType[*badValue](err); ok {
			after, _ := slices.BinarySearch(v.Offsets, uint32(bad.row)+1)
			bad.row = after - 1
		}
		if err != nil || !field.Type.IsKeyed() {
			return v, err
		}
		return vector.SortMaps(field.Type, v), nil
	}, err
}

// lists returns the offsets and NULLs of a collection above the leaf, given any part of its entries.
func (l *leaf) lists(collection, entry part, rows int) *vector.Vector {
	outerRepetition, outerDefinition := collection.slots()
	repetition, definition := entry.slots()
	v := vector.NewList(make([]uint32, 0, rows+1), make([]bool, 0, rows))
	var entries uint32
	for i, defined := range l.takenDefinitions {
		if l.takenRepetitions[i] <= outerRepetition && defined >= outerDefinition {
			v.Offsets, v.Nulls = append(v.Offsets, entries), append(v.Nulls, defined < definition-1)
		}
		if l.takenRepetitions[i] <= repetition && defined >= definition {
			entries++
		}
	}
	v.Offsets = append(v.Offsets, entries)
	return v
}

func checkEntries(v *vector.Vector, field types.Field) error {
	if field.Type.Kind == types.KindMultiset {
		if entry := slices.IndexFunc(v.Fields[1].Ints, func(count int64) bool { return count < 1 }); entry >= 0 {
			return &badValue{entry, format.InColumn(field.Name, false, format.ErrBadCount)}
		}
	}
	return nil
}

// collectionNode returns the schema in which a collection is written. As in Flink, a MULTISET is a map of counts.
func collectionNode(field types.Field) (pq.Node, error) {
	parts := make([]pq.Node, len(field.Type.Fields))
	for i, inner := range field.Type.Fields {
		var err error
		parts[i], err = nodeOf(types.Field{Name: field.Name + "." + inner.Name, Type: inner.Type})
		if err != nil {
			return nil, err
		}
	}
	if field.Type.IsKeyed() {
		return pq.Map(parts[0], pq.Optional(parts[1])), nil
	}
	return pq.List(pq.Optional(parts[0])), nil
}
