package source

import (
	"bytes"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/tables"
)

// A range is read through its index if it has at most a rowsPerLookup-th of the table's rows, but within these
// bounds. Past that a scan is faster.
const (
	rowsPerLookup = 64
	fewestLookups = 256
	mostLookups   = 256 << 10
)

// storedRows gives batches of a stored table, and then nil.
type storedRows interface {
	Next() (*vector.Batch, error)
}

// readStored returns the rows of a snapshot, or as few of them as the reading's index range allows.
func (r *reading) readStored(snapshot *tables.Snapshot, columns []int) storedRows {
	if r.within != nil && snapshot.HasIndex(r.within.Name) {
		most := int(min(max(snapshot.Rows()/rowsPerLookup, fewestLookups), mostLookups))
		if ids, found := lookUp(snapshot, r.within, most, r.sources.Functions); found {
			return snapshot.Fetch(ids, columns)
		}
	}
	return snapshot.Scan(columns)
}

// FetchFew returns the rows in a scan's index range, if they are few and are stored just as the scan gives them.
// Otherwise it returns nil.
func FetchFew(scan *plan.Scan, snapshot *tables.Snapshot, env expr.Env) *tables.Fetch {
	isDerived := func(column schema.Column) bool { return !column.Physical() }
	if snapshot == nil || !snapshot.HasIndex(scan.Range.Name) || scan.Condition != nil || scan.Table.Watermark != nil ||
		slices.ContainsFunc(scan.Table.Columns, isDerived) || slices.Contains(scan.Ordinals, schema.RowID) {
		return nil
	}
	ids, found := lookUp(snapshot, scan.Range, fewestLookups, env)
	if !found {
		return nil
	}
	return snapshot.Fetch(ids, scan.Ordinals)
}

// lookUp returns the IDs of the rows in a range, in the order of their insertion unless it asks for the first
// few. It gives up if there are most, and after an error, which a scan and its filter then meet again.
func lookUp(snapshot *tables.Snapshot, within *plan.IndexRange, most int, env expr.Env) (ids []int64, found bool) {
	encoder := keyEncoder{env: env}
	ranges := encoder.ranges(within)
	if encoder.err != nil {
		return nil, false
	}
	if within.First > 0 {
		most = int(within.First)
	}
	for _, keys := range ranges {
		var err error
		ids, err = snapshot.AppendIDs(ids, within.Name, keys, within.Descending, most)
		if err != nil || within.First == 0 && len(ids) == most {
			return nil, false
		}
	}
	if within.First == 0 {
		slices.Sort(ids)
		ids = slices.Compact(ids)
	}
	return ids, true
}

// keyEncoder turns constants into the keys of an index, and keeps the first error.
type keyEncoder struct {
	env expr.Env
	err error
}

// extend returns a key followed by the value of e, or nil if that is NULL, which nothing equals or exceeds.
func (k *keyEncoder) extend(key []byte, e expr.Expr) []byte {
	if key == nil || k.err != nil {
		return nil
	}
	var value *vector.Vector
	program, err := expr.Compile(e, nil, k.env)
	if err == nil {
		value, err = program.Eval(&vector.Batch{Len: 1})
	}
	k.err = err
	if err != nil || value.IsNull(0) {
		return nil
	}
	return vector.AppendKey(slices.Clip(key), []*vector.Vector{value}, 0)
}

func (k *keyEncoder) ranges(within *plan.IndexRange) (ranges []tables.KeyRange) {
	prefix := []byte{}
	for _, e := range within.Equal {
		prefix = k.extend(prefix, e)
	}
	for _, e := range within.Among {
		if key := k.extend(prefix, e); key != nil {
			ranges = append(ranges, tables.KeysWith(key))
		}
	}
	if prefix == nil || within.Among != nil {
		return ranges
	}
	keys := tables.KeysWith(prefix)
	if high := within.High; high.Value != nil {
		key := k.extend(prefix, high.Value)
		if key == nil {
			return nil
		}
		// A key's tag byte puts the NULLs below every value.
		keys = tables.KeyRange{From: bytes.Clone(key[:len(prefix)+1]), To: edge(key, high.Inclusive)}
	}
	if low := within.Low; low.Value != nil {
		key := k.extend(prefix, low.Value)
		if key == nil {
			return nil
		}
		keys.From = edge(key, !low.Inclusive)
	}
	return []tables.KeyRange{keys}
}

// edge returns the place in an index just before the entries that begin with a key, or just after them.
func edge(key []byte, after bool) []byte {
	if after {
		return tables.KeysWith(key).To
	}
	return key
}
