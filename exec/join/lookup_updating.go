package join

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// updatingLookup is a lookup join whose left side retracts. The table may have changed since a row saw it, so the
// join remembers what each live left row gave, and a retraction takes just that back.
//
// An ordinary left lookup join finds the partners. It is given every change as an insert, with three more columns:
// the row encoded, its kind and its number. So each change comes out of it at least once, in order.
type updatingLookup struct {
	types  []types.Type
	outer  bool
	lookup flow.Operator
	// given has an entry for each output row, under the encoded left row, its number and a count. A left row that gave
	// nothing has one with an empty value; the others are a byte and then the output row.
	given *state.SortedMap
	// last is the number of the last change, and count that of its output rows.
	last, count int64
	key, value  []byte
}

// The columns that follow the join's own in the output of updatingLookup.lookup.
const (
	encodedColumn = iota
	kindColumn
	numberColumn
	pairedColumn
	addedColumns
)

// OpenLookup opens a left lookup join over left, whose rows end in the carried columns. The output must have those,
// and paired, which is NULL in a padded row. It returns the output's columns too.
type OpenLookup func(
	left flow.Operator, carried []*expr.Column, paired *expr.Column,
) (flow.Operator, []*expr.Column, error)

// NewUpdatingLookup returns a lookup join that gives some columns, for a left side that retracts.
func NewUpdatingLookup(
	env *flow.Env, columns []*expr.Column, outer bool, left flow.Operator, open OpenLookup,
) (flow.Operator, error) {
	added := make([]*expr.Column, addedColumns)
	for i, of := range [addedColumns]types.Type{types.Bytes, types.TinyInt, types.BigInt, types.BigInt} {
		added[i] = &expr.Column{ID: expr.ColumnID(-1 - i), Of: of}
	}
	left = flow.Numbered(flow.Counter(env.Scope, "changes"), mapBatches(left, asInserts))
	lookup, layout, err := open(left, added[:pairedColumn], added[pairedColumn])
	if err != nil {
		return nil, err
	}
	places := plan.Indexes(layout, slices.Concat(columns, added))
	j := &updatingLookup{types: plan.Types(columns), outer: outer}
	j.lookup = mapBatches(lookup, func(batch *vector.Batch) *vector.Batch {
		return batch.WithColumns(batch.Pick(places))
	})
	j.given, err = env.Scope.SortedMap("given")
	return j, err
}

// storedLookup looks rows up in the stored right side of a join.
func storedLookup(env *flow.Env, node *plan.Join, right flow.Operator) OpenLookup {
	return func(left flow.Operator, carried []*expr.Column, paired *expr.Column) (
		flow.Operator, []*expr.Column, error,
	) {
		inner := *node
		inner.Kind, inner.Output = plan.Left, append(slices.Concat(node.Columns(), carried), paired)
		for side, own := range [...][]*expr.Column{carried, {paired}} {
			from := node.Sides[side]
			standIn := plan.Leaf{Properties: *from.Props(), Output: slices.Concat(from.Columns(), own)}
			standIn.Updating = standIn.Updating && plan.Side(side) == plan.RightSide
			inner.Sides[side] = &plan.Values{Leaf: standIn}
		}
		marked := mapBatches(right, func(batch *vector.Batch) *vector.Batch {
			return batch.WithColumns(append(slices.Clip(batch.Columns), vector.FromInts(make([]int64, batch.Len))))
		})
		lookup, err := newSymmetricJoin(env, &inner, left, marked)
		return lookup, inner.Output, err
	}
}

func mapBatches(input flow.Operator, apply func(*vector.Batch) *vector.Batch) flow.Operator {
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		return input.Run(step, func(batch *vector.Batch) error { return emit(apply(batch)) })
	})
}

func asInserts(batch *vector.Batch) *vector.Batch {
	encoded, kinds := vector.New(types.Bytes, batch.Len), make([]int64, batch.Len)
	for row := range batch.Len {
		encoded.Data, kinds[row] = vector.AppendRow(encoded.Data, batch.Columns, row), int64(batch.Kind(row))
		encoded.EndBytes()
	}
	inserts := batch.WithColumns(append(slices.Clip(batch.Columns), encoded, vector.FromInts(kinds)))
	inserts.Kinds = nil
	return inserts
}

func (j *updatingLookup) Run(step *flow.Step, emit vector.Emit) error {
	output := flow.NewOutput(j.types, emit)
	err := j.lookup.Run(step, func(batch *vector.Batch) error {
		for row := range batch.Len {
			if err := j.take(batch, row, output); err != nil {
				return err
			}
		}
		return j.given.Trim()
	})
	if err != nil {
		return err
	}
	return output.Flush()
}

func (j *updatingLookup) take(batch *vector.Batch, row int, output *flow.Output) error {
	width := len(batch.Columns) - addedColumns
	added, at := batch.Columns[width:], batch.Positions[row]
	kind, number := vector.Kind(added[kindColumn].Ints[row]), added[numberColumn].Ints[row]
	if number != j.last {
		j.last, j.count = number, 0
	}
	j.count++
	j.key = append(j.key[:0], added[encodedColumn].Bytes(row)...)
	switch {
	case kind.Retracts() && j.count > 1:
		return nil
	case kind.Retracts():
		return j.takeBack(kind, at, output)
	}
	j.key = vector.AppendIntKey(vector.AppendIntKey(j.key, number), j.count)
	if added[pairedColumn].IsNull(row) && !j.outer {
		j.given.Put(j.key, nil)
		return nil
	}
	j.value = vector.AppendRow(append(j.value[:0], 1), batch.Columns[:width], row)
	j.given.Put(j.key, j.value)
	return output.AddEncoded(kind, j.value[1:], at)
}

// takeBack retracts what was given for the latest live left row that is encoded as j.key.
func (j *updatingLookup) takeBack(kind vector.Kind, at vector.Position, output *flow.Output) error {
	latest, _, err := j.given.Last(state.Range{Prefix: j.key})
	if latest == nil {
		return err
	}
	j.key = append(j.key[:0], latest[:len(latest)-intKeyBytes]...)
	return flow.Drain(j.given, state.Range{Prefix: j.key}, func(_, value []byte) error {
		if len(value) == 0 {
			return nil
		}
		return output.AddEncoded(kind, value[1:], at)
	})
}
