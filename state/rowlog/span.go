package rowlog

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
)

// A key's chain is too long to walk when a join goes by a range, or has no key. The log can then also find a key's
// rows by their spans. That index is never stored: it is made from the records, at any time, and changes no answer.

// Span is a row's stretch of numbers. Two overlap if each one's Low is at most the other's High, which they can
// even if Low is above High.
type Span struct{ Low, High int64 }

// NoSpan overlaps nothing.
var NoSpan = Span{Low: math.MaxInt64, High: math.MinInt64}

// Spanner returns, for each of some ways to search, the span of each record. It must be safe for concurrent use.
type Spanner func(records [][]byte) [][]Span

// spanEntry is a row in a spanRun, and the root of the tree of the entries round it.
type spanEntry struct {
	key Hash
	ref Ref
	// high falls to the least number once the row is known to be gone.
	low, high int64
	// highest and oldest are the greatest high and the least ref of the tree.
	highest int64
	oldest  Ref
}

const spanEntryBytes = 40

func compareSpanEntries(a, b spanEntry) int {
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.low, b.low), cmp.Compare(a.ref, b.ref))
}

// spanRun is entries in order of key and low. It is also a search tree, whose root is the middle entry.
type spanRun []spanEntry

func (r spanRun) halves() (lesser spanRun, root *spanEntry, greater spanRun) {
	return r[:len(r)/2], &r[len(r)/2], r[len(r)/2+1:]
}

func (r spanRun) highest() int64 {
	if len(r) == 0 {
		return math.MinInt64
	}
	return atomic.LoadInt64(&r[len(r)/2].highest)
}

func (r spanRun) oldest() Ref {
	if len(r) == 0 {
		return AllRows
	}
	return Ref(atomic.LoadUint32((*uint32)(&r[len(r)/2].oldest)))
}

// forgetGone narrows the root's summary to the rows that are not known to be gone.
func (r spanRun) forgetGone() {
	lesser, root, greater := r.halves()
	high, oldest := atomic.LoadInt64(&root.high), min(lesser.oldest(), greater.oldest())
	if high != math.MinInt64 {
		oldest = min(oldest, root.ref)
	}
	atomic.StoreInt64(&root.highest, max(high, lesser.highest(), greater.highest()))
	atomic.StoreUint32((*uint32)(&root.oldest), uint32(oldest))
}

// summarize makes the tree of sorted entries, and returns its oldest row.
func (r spanRun) summarize() Ref {
	if len(r) == 0 {
		return AllRows
	}
	lesser, root, greater := r.halves()
	root.oldest = min(root.ref, lesser.summarize(), greater.summarize())
	root.highest = max(root.high, lesser.highest(), greater.highest())
	return root.oldest
}

// spanSearch finds the entries that overlap a span, among those of a key up to a head.
type spanSearch struct {
	key  Hash
	span Span
	head Ref
	// visit says whether the entry's row is gone for good, and whether to go on.
	visit func(Ref) (gone, more bool)
	// pruned counts the rows that were gone.
	pruned int
}

// in reports whether the search should go on. Several may run at once: they only narrow summaries, and whichever
// write comes last leaves one that is wide enough.
func (s *spanSearch) in(r spanRun) (more bool) {
	if r.highest() < s.span.Low || r.oldest() > s.head {
		return true
	}
	lesser, root, greater := r.halves()
	before, tooLate := s.pruned, root.key > s.key || root.key == s.key && root.low > s.span.High
	more = root.key < s.key || s.in(lesser)
	if more && !tooLate && root.key == s.key && root.ref <= s.head && atomic.LoadInt64(&root.high) >= s.span.Low {
		var gone bool
		gone, more = s.visit(root.ref)
		if gone {
			atomic.StoreInt64(&root.high, math.MinInt64)
			s.pruned++
		}
	}
	more = more && (tooLate || s.in(greater))
	if s.pruned != before {
		r.forgetGone()
	}
	return more
}

// spanIndex is runs, each over twice as long as the next, so that adding a row and searching take logarithmic time.
type spanIndex []spanRun

// add takes entries in any order. keep says which rows are still of use.
func (x *spanIndex) add(run spanRun, keep func(Ref) bool) {
	slices.SortFunc(run, compareSpanEntries)
	for n := len(*x); n > 0 && len((*x)[n-1]) <= 2*len(run); n-- {
		older := slices.DeleteFunc((*x)[n-1], func(e spanEntry) bool { return !keep(e.ref) })
		run, *x = mergeRuns(older, run), slices.Delete(*x, n-1, n)
	}
	if len(run) > 0 {
		run.summarize()
		*x = append(*x, run)
	}
}

func mergeRuns(a, b spanRun) spanRun {
	merged := make(spanRun, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if compareSpanEntries(a[0], b[0]) <= 0 {
			merged, a = append(merged, a[0]), a[1:]
		} else {
			merged, b = append(merged, b[0]), b[1:]
		}
	}
	return append(append(merged, a...), b...)
}

// spanIndexes are a table's: one for each way to search, over the rows below next.
type spanIndexes struct {
	ways []spanIndex
	next Ref
}

func (x *spanIndexes) memoryBytes() (bytes int64) {
	for _, way := range x.ways {
		for _, run := range way {
			bytes += int64(cap(run)) * spanEntryBytes
		}
	}
	return bytes
}

// IndexSpans lets a search with Spans find the rows that are in memory now, and those that are recalled later.
// Searches without Spans may run meanwhile.
func (l *Log) IndexSpans(spanner Spanner) {
	l.spanner = spanner
	l.hot.indexSpans(spanner)
	l.recalled.indexSpans(spanner)
}

func (t *table) indexSpans(spanner Spanner) {
	x := &t.spans
	var added []spanRun
	var rows []Row
	var records [][]byte
	for _, c := range t.chunks[max(x.next>>rowBits, t.first)-t.first:] {
		rows, records = rows[:0], records[:0]
		for at := uint32(max(x.next, c.ref(0)) - c.ref(0)); at < uint32(c.rows); at++ {
			if row := (Row{c, at}); row.Key() != NoKey && !c.gone(at, t.freed) {
				rows, records = append(rows, row), append(records, row.Record())
			}
		}
		x.next = c.ref(0) + Ref(c.rows)
		if len(rows) == 0 {
			continue
		}
		for way, spans := range spanner(records) {
			if way == len(added) {
				added = append(added, nil)
			}
			for i, span := range spans {
				added[way] = appendSpan(added[way], rows[i].Key(), c.ref(int(rows[i].at)), span)
			}
		}
	}
	for way, run := range added {
		if way == len(x.ways) {
			x.ways = append(x.ways, nil)
		}
		x.ways[way].add(run, func(ref Ref) bool {
			return ref >= t.oldest() && !t.row(ref).chunk.gone(uint32(ref%chunkRows), t.freed)
		})
	}
}

func appendSpan(run spanRun, key Hash, ref Ref, span Span) spanRun {
	if span == NoSpan {
		return run
	}
	return append(run, spanEntry{key: key, ref: ref, low: span.Low, high: span.High})
}

// appendOverlapping is appendChain for a search with Spans.
func (t *table) appendOverlapping(refs []Ref, search *Search, head, tag Ref) []Ref {
	start := len(refs)
	s := spanSearch{key: search.Key, head: head, visit: func(ref Ref) (gone, more bool) {
		if ref < t.oldest() {
			return true, true
		}
		row := t.row(ref)
		if row.chunk.gone(row.at, search.Floor) {
			return t.mayUnlink(byKey, row), true
		}
		if search.admits(row) {
			refs = append(refs, ref|tag)
		}
		return false, !search.cutsAt(len(refs))
	}}
	for way, index := range t.spans.ways {
		s.span = search.Spans[way]
		for i := len(index) - 1; i >= 0 && s.span != NoSpan && !search.Cut; i-- {
			s.in(index[i])
		}
	}
	slices.Sort(refs[start:])
	slices.Reverse(refs[start:])
	return slices.Compact(refs)
}

// WantSpans has the next Recall bring the rows of a key that a search with these spans finds. IndexSpans must
// have been called.
func (l *Log) WantSpans(key Hash, spans []Span) {
	w := &l.wanted
	w.spanKeys = append(w.spanKeys, key)
	for way, span := range spans {
		if way == len(w.spans) {
			w.spans = append(w.spans, nil)
		}
		w.spans[way] = appendSpan(w.spans[way], key, 0, span)
	}
}

// findOverlapping adds to some rows of a cold chunk those that have one of keys and overlap a wanted span.
func (l *Log) findOverlapping(rows []uint16, c *chunk, keys *hashSet, wanted []spanRun) ([]uint16, error) {
	err := l.readBody(c, func(b *body) {
		keyed := keys.appendMembers(nil, b.hashes(byKey))
		records := make([][]byte, len(keyed))
		for i, at := range keyed {
			records[i] = b.record(at)
		}
		if b.err != nil || len(keyed) == 0 {
			return
		}
		s := spanSearch{visit: func(Ref) (gone, more bool) { return false, false }}
		for way, spans := range l.spanner(records) {
			for i, span := range spans {
				s.key, s.span = b.key(keyed[i]), span
				if span != NoSpan && !s.in(wanted[way]) {
					rows = append(rows, keyed[i])
				}
			}
		}
	})
	slices.Sort(rows)
	return slices.Compact(rows), err
}
