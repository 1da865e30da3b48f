package plan

import "github.com/streamsql/streamsql/internal/expr"

// ToStream turns bounded rows into inserts that come before every source row.
type ToStream struct{ Unary }

// DropLate leaves out, and reports, the late rows of an append-only stream. It stands below each
// operator that frees state by time, except windows.
type DropLate struct{ Unary }

// Normalize applies a source's changes by Key, so that each retraction is of the row that is there.
// A -U is ignored, an addition under a live key becomes -U and +U, and a -D needs only its key.
type Normalize struct {
	Unary
	Key []*expr.Column
}

// Materialize applies a finite changelog and gives the bounded table that is left. The streaming
// nodes below it are a pipeline of their own, which it runs to the end.
type Materialize struct{ Unary }

// Upsert nets what each source change causes, by Key: at most one +I, +U or -D for each key.
type Upsert struct {
	Unary
	Key []*expr.Column
}

// MiniBatch drops the changes that cancel within each run of Size source changes.
type MiniBatch struct {
	Unary
	Size int
}
