package join

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/record"
	"github.com/streamsql/streamsql/internal/vector"
)

// partialRows are rows of a multi-way join that are on their way along a path, in the order of their changes.
type partialRows struct {
	origins []origin
	// records has a column for each member. It is empty for one that the rows do not have yet.
	records [][][]byte
}

// origin says how a partial row came about.
type origin struct {
	// change is the place, in its task, of the change that made the row.
	change int32
	// opposite is set for a padded row that goes as its first partner comes, or comes as its last goes.
	opposite bool
	padded   bool
}

func newPartialRows(members int) partialRows { return partialRows{records: make([][][]byte, members)} }

func (r *partialRows) len() int { return len(r.origins) }

// reset lets go of the records, which would otherwise keep their chunks in memory.
func (r *partialRows) reset() {
	r.origins = r.origins[:0]
	for member, records := range r.records {
		clear(records)
		r.records[member] = records[:0]
	}
}

// keep leaves the rows at some ascending places.
func (r *partialRows) keep(places []int32) {
	r.origins = keepAt(r.origins, places)
	for member, records := range r.records {
		if len(records) > 0 {
			r.records[member] = keepAt(records, places)
		}
	}
}

func keepAt[T any](list []T, places []int32) []T {
	if len(places) == len(list) {
		return list
	}
	for i, place := range places {
		list[i] = list[place]
	}
	clear(list[len(places):])
	return list[:len(places)]
}

func appendAt[T any](dst, src []T, places []int32) []T {
	first := len(dst)
	dst = slices.Grow(dst, len(places))[:first+len(places)]
	for i, place := range places {
		dst[first+i] = src[place]
	}
	return dst
}

// unpacker reads some columns out of the members' records.
type unpacker struct {
	columns []memberColumn
	// members has each member that a column belongs to.
	members []int
}

type memberColumn struct {
	member, index int
	layout        *record.Layout
}

func (j *multiJoin) unpacker(columns []*expr.Column) (u unpacker) {
	for _, column := range columns {
		for _, m := range j.members {
			index := plan.IndexOf(m.shape.columns, column.ID)
			if index < 0 {
				continue
			}
			u.columns = append(u.columns, memberColumn{m.place, index, m.shape.layout})
			if !slices.Contains(u.members, m.place) {
				u.members = append(u.members, m.place)
			}
			break
		}
	}
	return u
}

func (u *unpacker) unpack(records [][][]byte, rows int) *vector.Batch {
	batch := &vector.Batch{Len: rows, Columns: make([]*vector.Vector, len(u.columns))}
	for i, column := range u.columns {
		batch.Columns[i] = column.layout.Column(column.index, records[column.member])
	}
	return batch
}

// rowTest is a condition over the members' records.
type rowTest struct {
	unpacker
	program *expr.Program
}

// compileTest returns nil for a nil condition.
func (j *multiJoin) compileTest(condition expr.Expr) (*rowTest, error) {
	if condition == nil {
		return nil, nil
	}
	columns := expr.Columns(condition)
	program, err := expr.Compile(condition, columns, j.env.Functions)
	return &rowTest{j.unpacker(columns), program}, err
}

// passing returns the places of the rows that meet the condition.
func (t *rowTest) passing(records [][][]byte, rows int) ([]int32, error) {
	return t.program.Select(t.unpack(records, rows))
}
