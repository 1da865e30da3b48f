package source

import (
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// Lookup returns the function that fetches a table's rows for a lookup join. It connects at once, so that a
// fault in the table's options is known before any row is written.
func (s *Sources) Lookup(lookup *plan.TableLookup) (expr.TableFunction, error) {
	r := s.newReading(lookup.Table)
	places := r.want(lookup.Ordinals)
	r.want(lookup.Key)
	request, err := r.fixColumns()
	if err != nil {
		return expr.TableFunction{}, err
	}
	key := make([]int, len(lookup.Key))
	for i, ordinal := range lookup.Key {
		key[i] = lookup.Table.FieldIndex(ordinal)
	}
	opened, err := r.traits.Finder.OpenLookup(s.ctx, request, key)
	if err != nil {
		return expr.TableFunction{}, r.named(err)
	}
	s.lookups = append(s.lookups, opened)
	expand := func(_ *expr.Call, _ expr.Env, keys []*vector.Vector, n int, emit expr.EmitRows) error {
		defer r.publish()
		return r.find(opened, &vector.Batch{Len: n, Columns: keys}, func(keyRows []int32, rows *vector.Batch) error {
			return emit(keyRows, rows.Pick(places))
		})
	}
	return expr.TableFunction{Expand: expand}, nil
}

// find gives emit the matches in the reading's columns. An error of emit's is returned as it is.
func (r *reading) find(lookup connector.Lookup, keys *vector.Batch, emit connector.EmitMatches) error {
	var refusal error
	err := lookup.Find(r.sources.ctx, keys, func(keyRows []int32, records *vector.Batch) error {
		rows, err := r.shaper.compute(records)
		if err != nil {
			return err
		}
		r.counts.Rows += int64(rows.Len)
		refusal = emit(keyRows, rows)
		return refusal
	})
	if err == nil || refusal != nil {
		return refusal
	}
	return r.named(err)
}
