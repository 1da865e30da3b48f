package source

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/keyset"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// scanFilters are the tests of one bounded scan. The connector applies them if it can, and otherwise this does.
type scanFilters struct {
	node *plan.Scan
	// conditions has one filter for each set of columns that parts of the scan's condition read.
	conditions []*connector.Filter
	// slots and keys have an entry for each of the node's KeyFilters.
	slots []*keyset.Slot
	keys  []*connector.Filter
	// places has, by field, the place of each tested column in the reading's chunks.
	places map[int]int
}

func newScanFilters(node *plan.Scan, slots []*keyset.Slot, functions expr.Env) (*scanFilters, error) {
	f := &scanFilters{node: node, slots: slots, places: map[int]int{}}
	var parts [][]expr.Expr
	partOf := map[expr.ColumnID]int{}
	for _, conjunct := range expr.Conjuncts(node.Condition) {
		columns := expr.Columns(conjunct)
		at, known := partOf[columns[0].ID]
		if !known || len(columns) > 1 {
			at, parts = len(parts), append(parts, nil)
		}
		if len(columns) == 1 {
			partOf[columns[0].ID] = at
		}
		parts[at] = append(parts[at], conjunct)
	}
	for _, part := range parts {
		condition, columns := expr.Conjoin(part...), expr.Columns(part...)
		program, err := expr.Compile(condition, columns, functions)
		if err != nil {
			return nil, err
		}
		filter := &connector.Filter{Select: program.Select}
		for _, place := range plan.Indexes(node.Tested, columns) {
			filter.Fields = append(filter.Fields, node.Table.FieldIndex(node.TestedOrdinals[place]))
		}
		if len(columns) == 1 {
			filter.Admits = func(bounds *vector.Vector) bool { return expr.Admits(condition, bounds) }
		}
		f.conditions = append(f.conditions, filter)
	}
	for i, slot := range slots {
		f.keys = append(f.keys, &connector.Filter{
			Fields: []int{node.Table.FieldIndex(node.KeyFilters[i].Ordinal)}, Optional: !node.KeyFilters[i].Always,
			Select: func(rows *vector.Batch) ([]int32, error) { return slot.Set.Select(rows.Columns[0]), nil },
			Admits: func(bounds *vector.Vector) bool { return slot.Set.Admits(bounds) },
		})
	}
	return f, nil
}

// ready returns the conditions, and the filters of the keys that their joins have given by now.
func (f *scanFilters) ready() []*connector.Filter {
	filters := slices.Clone(f.conditions)
	for i, slot := range f.slots {
		if slot.Set != nil {
			filters = append(filters, f.keys[i])
		}
	}
	return filters
}

// readFrom adds the tested columns to a reading that does not filter itself.
func (f *scanFilters) readFrom(r *reading) {
	ordinals := slices.Clone(f.node.TestedOrdinals)
	for _, filter := range f.node.KeyFilters {
		ordinals = append(ordinals, filter.Ordinal)
	}
	for i, place := range r.want(ordinals) {
		f.places[r.table.FieldIndex(ordinals[i])] = place
	}
}

// passing returns the rows of a chunk that pass. They are not listed if all do.
func (f *scanFilters) passing(chunk *vector.Batch) (rows []int32, all bool, err error) {
	all = true
	for _, filter := range f.ready() {
		if !filter.Pays() {
			continue
		}
		tested := &vector.Batch{Len: chunk.Len}
		for _, field := range filter.Fields {
			tested.Columns = append(tested.Columns, chunk.Columns[f.places[field]])
		}
		if !all {
			tested = tested.Take(rows)
		}
		passed, err := filter.Select(tested)
		if err != nil {
			return nil, false, err
		}
		filter.Note(tested.Len, len(passed))
		if !all {
			for i, row := range passed {
				passed[i] = rows[row]
			}
		}
		rows, all = passed, len(passed) == chunk.Len
	}
	return rows, all, nil
}

// apply emits some columns of the rows of a chunk that pass.
func (f *scanFilters) apply(chunk *vector.Batch, places []int, emit vector.Emit) error {
	rows, all, err := f.passing(chunk)
	switch picked := chunk.WithColumns(chunk.Pick(places)); {
	case err != nil || !all && len(rows) == 0:
		return err
	case all:
		return emit(picked)
	default:
		return emit(picked.Take(rows))
	}
}

// passingAny returns the rows of a chunk that some scan wants.
func passingAny(scans []*scanFilters, chunk *vector.Batch) (*vector.Batch, error) {
	wanted := make([]bool, chunk.Len)
	for _, scan := range scans {
		rows, all, err := scan.passing(chunk)
		if all || err != nil {
			return chunk, err
		}
		for _, row := range rows {
			wanted[row] = true
		}
	}
	var rows []int32
	for row, isWanted := range wanted {
		if isWanted {
			rows = append(rows, int32(row))
		}
	}
	return chunk.Take(rows), nil
}
