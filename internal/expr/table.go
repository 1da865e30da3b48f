package expr

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// The table functions.
const (
	Unnest         = "UNNEST"
	GenerateSeries = "GENERATE_SERIES"
)

// TableFunction gives any number of rows for each row of its arguments. The same arguments must give the same
// rows, since a retraction calls it again.
type TableFunction struct {
	// Resolve checks a call and coerces its arguments in place. It sets the call's type to a ROW of the
	// columns that the function gives. An error is a *diag.Error, whose position is for the caller to set.
	Resolve func(c *Call) error
	// Expand gives the rows of a resolved call, for n rows of arguments, in order.
	Expand func(c *Call, env Env, args []*vector.Vector, n int, emit EmitRows) error
	// Estimate returns how many rows one row of arguments is expected to give.
	Estimate func(c *Call) float64
}

// EmitRows takes some rows of a table function, and keeps them. For each it is told which row of the arguments
// it comes from. One call should have no more than about vector.BatchRows.
type EmitRows func(sources []int32, columns []*vector.Vector) error

// usualRows is the guess of how many rows a table function gives when nothing tells.
const usualRows = 5

var tableFunctions = map[string]TableFunction{
	Unnest:         {Resolve: resolveUnnest, Expand: unnest, Estimate: estimateUnnest},
	GenerateSeries: {Resolve: resolveSeries, Expand: generateSeries, Estimate: estimateSeries},
}

// FindTableFunction looks a name up, given in upper case.
func FindTableFunction(name string) (TableFunction, bool) {
	if registered := FindRegistered(name); registered != nil && registered.Table != nil {
		return registered.tableFunction(), true
	}
	f, ok := tableFunctions[name]
	return f, ok
}

// TableFunctions returns the sorted names of the table functions.
func TableFunctions() []string { return slices.Sorted(maps.Keys(tableFunctions)) }

// resolveUnnest names the columns as Flink does. The fields of an element that is a ROW are columns.
func resolveUnnest(c *Call) error {
	if len(c.Args) != 1 {
		return diag.UndefinedFunction.Errorf(0, "UNNEST takes one ARRAY, MAP or MULTISET").
			WithHint("to pair two arrays, unnest one WITH ORDINALITY AS u (x, place) and read other[place]")
	}
	if match(c, "collection") != nil {
		return diag.DatatypeMismatch.Errorf(0, "UNNEST needs an ARRAY, a MAP or a MULTISET, but this is %s",
			c.Args[0].Type()).
			WithHint("take text apart with SPLIT(text, ','), or JSON_QUERY(text, '$' RETURNING ARRAY<STRING>)")
	}
	switch t := c.Args[0].Type(); {
	case t.Kind == types.KindMap:
		c.Of = types.Row(types.Field{Name: "KEY", Type: t.Element()}, types.Field{Name: "VALUE", Type: t.Mapped()})
	case t.Element().Kind == types.KindRow:
		c.Of = t.Element()
	default:
		c.Of = types.Row(types.Field{Name: "EXPR$0", Type: t.Element()})
	}
	return nil
}

func estimateUnnest(c *Call) float64 {
	if collection, ok := known(c.Args[0]); ok {
		return float64(len(collection.Fields) / len(c.Args[0].Type().Fields))
	}
	return usualRows
}

// unnest copies no element, since the entries of consecutive collections are a slice of their children.
func unnest(c *Call, _ Env, args []*vector.Vector, n int, emit EmitRows) error {
	t, lists := c.Args[0].Type(), args[0]
	parts := &vector.Batch{Len: int(lists.Offsets[n]), Columns: lists.Fields[:1]}
	switch {
	case t.Kind == types.KindMap:
		parts.Columns = lists.Fields
	case t.Element().Kind == types.KindRow:
		parts.Columns = lists.Fields[0].Fields
	}
	if t.Kind == types.KindMultiset {
		return repeatElements(lists, parts, emit)
	}
	row := int32(0)
	for from := 0; from < parts.Len; from += vector.BatchRows {
		sources := make([]int32, min(vector.BatchRows, parts.Len-from))
		for i := range sources {
			for lists.Offsets[row+1] <= uint32(from+i) {
				row++
			}
			sources[i] = row
		}
		if err := emit(sources, parts.Slice(from, from+len(sources)).Columns); err != nil {
			return err
		}
	}
	return nil
}

// repeatElements gives each element of some multisets as often as it occurs.
func repeatElements(multisets *vector.Vector, elements *vector.Batch, emit EmitRows) error {
	var sources, entries []int32
	most := vector.RowsPerBatch(elements.WidestRow())
	for row := range multisets.Len() {
		for entry, end := multisets.Entries(row); entry < end; entry++ {
			for range multisets.Fields[1].Ints[entry] {
				sources, entries = append(sources, int32(row)), append(entries, int32(entry))
				if len(sources) < most {
					continue
				}
				if err := emit(sources, elements.Take(entries).Columns); err != nil {
					return err
				}
				sources, entries = nil, entries[:0]
			}
		}
	}
	return emit(sources, elements.Take(entries).Columns)
}
