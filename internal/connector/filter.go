package connector

import (
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/vector"
)

// Filter is a test of some fields, which a source with Traits.Filters applies as it reads. Filters cannot fail
// on any value, so they may be applied in any order. A Filter is safe for concurrent use.
type Filter struct {
	// Fields are indexes into Layout.Fields. They need not be among those wanted, and are not in PartitionBy.
	Fields []int
	// Select returns, ascending, the rows that pass. The batch has just the Fields, and is not kept.
	Select func(*vector.Batch) ([]int32, error)
	// Admits is nil unless there is one field. It is given a least and a greatest value of that, and returns
	// false if neither they, nor a value between them, nor a NULL can pass.
	Admits func(bounds *vector.Vector) bool
	// Optional is set if the query is right without the filter.
	Optional bool

	tried, passed, chances atomic.Int64
}

// On returns the same test of other fields.
func (f *Filter) On(fields []int) *Filter {
	return &Filter{Fields: fields, Select: f.Select, Admits: f.Admits, Optional: f.Optional}
}

// Note records the outcome of applying the filter.
func (f *Filter) Note(tried, passed int) {
	f.tried.Add(int64(tried))
	f.passed.Add(int64(passed))
}

// Share returns the part of the rows that have passed so far, which is a half before the first.
func (f *Filter) Share() float64 { return float64(f.passed.Load()+1) / float64(f.tried.Load()+2) }

// Pays reports whether to apply the filter to the next run of rows. An optional one that removes few is only
// tried now and then, in case the data changes.
func (f *Filter) Pays() bool {
	const mostPassing, retryEvery = 0.7, 16
	return !f.Optional || f.Share() <= mostPassing || f.chances.Add(1)%retryEvery == 0
}
