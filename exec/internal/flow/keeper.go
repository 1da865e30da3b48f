package flow

import (
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/vector"
)

// Keeper is a streaming operator that can show the input rows that it stores. It is asked between two steps, and
// its answer changes nothing.
type Keeper interface {
	// Kept returns the rows of one input that are still there at the operator's watermark, if it stores that input.
	Kept(input int, watermark int64) (rows Kept, ok bool)
}

// Kept is the stored rows of an input.
type Kept struct {
	// Columns are those of the input that are stored.
	Columns []*expr.Column
	// Each gives the rows, with some of those columns and then two BIGINTs. The first is the time that the watermark
	// must pass to free the row, or AfterTime. The second is 1 if the row is known to have had a partner.
	Each func(columns []*expr.Column, emit vector.Emit) error
}
