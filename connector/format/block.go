package format

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/vector"
)

// Span is the place of a record, its line end included, or of a value, in the data that was decoded.
type Span struct{ Start, End int32 }

// Of returns the span's bytes.
func (s Span) Of(data []byte) []byte { return data[s.Start:s.End] }

// Block is a run of decoded records. Decoding into a block again reuses its Spans, but not its Rows.
//
// A decoder first lists the Spans, then fills one column after another, with a NULL for each value
// that it has to Refuse, and ends with Finish.
type Block struct {
	Rows *vector.Batch
	// Spans has the record of each row. The halves of an update share one.
	Spans  []Span
	Faults []Fault
	// Notice, if set, tells of records that were left out on purpose.
	Notice string
}

// Fault is a record that gave no row.
type Fault struct {
	Span
	// Before is how many of the block's rows come before it.
	Before int
	Reason string
}

// Reset empties the block.
func (b *Block) Reset() { *b = Block{Spans: b.Spans[:0]} }

// Refuse notes that a record is unreadable. The first reason given for it is the one that is kept.
func (b *Block) Refuse(record Span, reason string) {
	b.Faults = append(b.Faults, Fault{Span: record, Reason: reason})
}

// RefuseBadText refuses the listed records that are not UTF-8.
func (b *Block) RefuseBadText(data []byte) {
	if utf8.Valid(data) {
		return
	}
	for _, record := range b.Spans {
		if !utf8.Valid(record.Of(data)) {
			b.Refuse(record, NotUTF8)
		}
	}
}

// Finish takes rows, one for each span, less those of refused records, and puts the faults in order.
func (b *Block) Finish(rows *vector.Batch) {
	b.Rows = rows
	if len(b.Faults) == 0 {
		return
	}
	slices.SortStableFunc(b.Faults, func(x, y Fault) int { return cmp.Compare(x.Start, y.Start) })
	b.Faults = slices.CompactFunc(b.Faults, func(x, y Fault) bool { return x.Start == y.Start })
	kept, row := make([]int32, 0, len(b.Spans)), 0
	for f := range b.Faults {
		for ; row < len(b.Spans) && b.Spans[row].Start <= b.Faults[f].Start; row++ {
			if b.Spans[row].Start < b.Faults[f].Start {
				kept = append(kept, int32(row))
			}
		}
		b.Faults[f].Before = len(kept)
	}
	for ; row < len(b.Spans); row++ {
		kept = append(kept, int32(row))
	}
	for i, row := range kept {
		b.Spans[i] = b.Spans[row]
	}
	b.Rows, b.Spans = rows.Take(kept), b.Spans[:len(kept)]
}
