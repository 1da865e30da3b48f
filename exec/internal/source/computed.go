package source

import (
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// columnProgram gives one column of a table from its records. A source of changes may not know every value
// of a record, and nothing is computed from such a value: the result is NULL, and Normalize puts it right.
type columnProgram struct {
	program *expr.Program
	// readsFillers is set if a retraction may lack one of the inputs.
	readsFillers bool
	// omissible has the places, in a record, of the inputs that may be connector.Unchanged.
	omissible []int
}

// newColumnProgram takes the layout of a record, in which a column's ID is its ordinal.
func newColumnProgram(table *schema.Table, ordinal int, layout []*expr.Column, program *expr.Program) *columnProgram {
	c := &columnProgram{program: program}
	for _, input := range table.Inputs(ordinal) {
		c.readsFillers = c.readsFillers || table.MayBeFiller(input)
		if table.MayBeUnchanged(input) {
			place := slices.IndexFunc(layout, func(column *expr.Column) bool { return int(column.ID) == input })
			c.omissible = append(c.omissible, place)
		}
	}
	return c
}

func (c *columnProgram) Eval(records *vector.Batch) (*vector.Vector, error) {
	if !c.readsFillers {
		return c.program.Eval(records)
	}
	known, results := make([]int32, 0, records.Len), make([]int32, records.Len)
	for row := range records.Len {
		isUnchanged := func(place int) bool { return connector.IsUnchanged(records.Columns[place], row) }
		results[row] = vector.NullRow
		if !records.Kind(row).Retracts() && !slices.ContainsFunc(c.omissible, isUnchanged) {
			results[row], known = int32(len(known)), append(known, int32(row))
		}
	}
	if len(known) == records.Len {
		return c.program.Eval(records)
	}
	values, err := c.program.Eval(records.Take(known))
	if err != nil {
		return nil, err
	}
	return values.Take(results), nil
}
