package changelog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Widen returns a scan as it must be run. The scan of a connector's changes gives, after the columns in the
// plan, those that its Normalize needs and does not pass on. Without a key these are all the physical ones,
// which identify a row. With a key they are the inputs of computed columns that may read an unchanged value.
func Widen(scan *plan.Scan) *plan.Scan {
	table := scan.Table
	if table.Kind != schema.External || table.Connector.Traits().Gives != connector.Retractions {
		return scan
	}
	wide := *scan
	wide.Ordinals, wide.Output = slices.Clone(scan.Ordinals), slices.Clone(scan.Output)
	present := make([]bool, len(table.Columns))
	for _, ordinal := range scan.Ordinals {
		present[ordinal] = true
	}
	add := func(ordinal int) {
		if column := table.Columns[ordinal]; !present[ordinal] {
			present[ordinal] = true
			wide.Ordinals = append(wide.Ordinals, ordinal)
			wide.Output = append(wide.Output, &expr.Column{Name: column.Name, Of: column.Type})
		}
	}
	for ordinal, column := range table.Columns {
		if len(table.Key) == 0 && column.Physical() {
			add(ordinal)
		}
	}
	for _, ordinal := range scan.Ordinals {
		inputs := table.Inputs(ordinal)
		if len(table.Key) == 0 || slices.ContainsFunc(inputs, table.MayBeUnchanged) {
			for _, input := range inputs {
				add(input)
			}
		}
	}
	return &wide
}

// feed describes the changes that a Normalize takes, which are the rows of a widened scan.
type feed struct {
	table    *schema.Table
	ordinals []int
	types    []types.Type
	// shown is how many of the columns, from the first, are passed on.
	shown int
	// computed has the program of each computed column whose inputs are all there, and nil for other columns.
	computed []*expr.Program
	warn     func(topic, message string)
}

func newFeed(scan *plan.Scan, functions expr.Env, warn func(topic, message string)) (*feed, error) {
	wide := Widen(scan)
	f := &feed{
		table: scan.Table, ordinals: wide.Ordinals, types: plan.Types(wide.Output), shown: len(scan.Output),
		computed: make([]*expr.Program, len(wide.Output)), warn: warn,
	}
	layout := make([]*expr.Column, len(f.ordinals))
	for i, ordinal := range f.ordinals {
		layout[i] = &expr.Column{ID: expr.ColumnID(ordinal), Of: f.types[i]}
	}
	isAbsent := func(ordinal int) bool { return !slices.Contains(f.ordinals, ordinal) }
	for i, ordinal := range f.ordinals {
		definition := f.table.Columns[ordinal].Computed
		if definition == nil || slices.ContainsFunc(f.table.Inputs(ordinal), isAbsent) {
			continue
		}
		program, err := expr.Compile(definition, layout, functions)
		if err != nil {
			return nil, err
		}
		f.computed[i] = program
	}
	return f, nil
}

// places returns the places of the columns whose ordinals pass a test.
func (f *feed) places(test func(ordinal int) bool) (places []int) {
	for i, ordinal := range f.ordinals {
		if test(ordinal) {
			places = append(places, i)
		}
	}
	return places
}

// compute returns a batch in which the computed columns that pass a test have been computed again.
func (f *feed) compute(rows *vector.Batch, test func(ordinal int) bool) (*vector.Batch, error) {
	columns := slices.Clone(rows.Columns)
	for i, program := range f.computed {
		if program == nil || !test(f.ordinals[i]) {
			continue
		}
		column, err := program.Eval(rows)
		if err != nil {
			return nil, fmt.Errorf("reading %s: column %s: %w", f.table.Name, f.table.Columns[f.ordinals[i]].Name, err)
		}
		columns[i] = column
	}
	return rows.WithColumns(columns), nil
}

// spell shows some values of a row, for a message.
func (f *feed) spell(rows *vector.Batch, row int, places []int) string {
	var values []byte
	for _, i := range places {
		values = append(values, ", "+f.table.Columns[f.ordinals[i]].Name+"="...)
		values = text.Append(values, f.types[i], rows.Columns[i], row, nil)
	}
	return text.Excerpt(bytes.TrimPrefix(values, []byte(", ")))
}

// refuse reports a change that cannot be applied as it is. That is an error, unless the table ignores parse
// errors; then a warning adds what is done instead.
func (f *feed) refuse(problem, instead, advice string) error {
	if !f.table.Connector.Traits().SkipUnreadable {
		return errors.New("reading " + f.table.Name + ": " + problem + "; " + advice)
	}
	f.notify(instead, problem+", so "+instead+"; "+advice)
	return nil
}

func (f *feed) notify(topic, message string) {
	if f.warn != nil {
		f.warn(f.table.Name+": "+topic, f.table.Name+": "+message)
	}
}

const replicaIdentity = "in PostgreSQL, run ALTER TABLE ... REPLICA IDENTITY FULL"
