package rowlog

import (
	"bytes"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
)

// A multi-way join does not take a round's rows one by one. It first applies a run of changes to every log, and
// then has many goroutines search the logs as each change found them:
//
//  1. Number the changes by turn, from 1. LinkKeyed their rows, and Retract those that go.
//  2. Search through Finders. A View hides the rows that came later, and shows those that went later.
//  3. Bury the retracted rows, and Release.

// View is a log as one change sees it.
type View struct {
	// Below is the first row that had not yet arrived.
	Below Ref
	Turn  uint32
	// Floor is the least expiry of a row that is still there.
	Floor int64
}

// AllRows is the Below of a View that hides no row.
const AllRows Ref = math.MaxUint32

// Retract kills the newest live row that equals a dead, linked one. Views of earlier turns still show it, until
// it is buried.
func (l *Log) Retract(row Row, turn uint32, floor int64) (killed Row, found bool) {
	if l.options.IndexRecords {
		killed, found = l.Twin(row, floor) // which unlinks dead rows only from a chain that no Finder walks
	} else {
		killed, found = l.earlier(row, floor, func(other Row) bool { return bytes.Equal(other.Record(), row.Record()) })
	}
	if found {
		killed.Kill()
		killed.SetMatches(int(turn))
	}
	return killed, found
}

// Bury hides a retracted row from every View.
func (r Row) Bury() { r.SetMatches(0) }

// Repeats reports whether a live row before a linked one agrees with it on its first so many columns.
func (l *Log) Repeats(row Row, columns int, floor int64) bool {
	layout := l.options.Layout
	_, found := l.earlier(row, floor, func(other Row) bool {
		return layout.Agree(row.Record(), layout, other.Record(), columns)
	})
	return found
}

// earlier is newest by key, but leaves in the chain the rows that a View may still show.
func (l *Log) earlier(like Row, floor int64, accept func(Row) bool) (Row, bool) {
	heads := [...]Ref{*like.chunk.link(byKey, like.at), 0}
	if len(l.recalled.chunks) > 0 {
		heads[1] = l.recalled.indexes[byKey].newest(like.Key())
	}
	for i, t := range [...]*table{&l.hot, &l.recalled} {
		for ref := heads[i]; ref >= t.oldest(); {
			row := t.row(ref)
			if max(row.chunk.latest, row.chunk.latestBefore) < floor {
				break
			}
			if !row.chunk.gone(row.at, floor) && accept(row) {
				return row, true
			}
			ref = *row.chunk.link(byKey, row.at)
		}
	}
	return Row{}, false
}

// Finder searches some of a log's rows by one key. Several can search one log at once, while nothing else uses it.
type Finder struct {
	table *table
	key   int
	// floor is at most that of any View.
	floor int64
	// Hidden counts the rows that searches have passed because their View hid them.
	Hidden int
}

// Hot returns a finder of the hot rows. No View may have a lower floor.
func (l *Log) Hot(key int, floor int64) Finder { return Finder{table: &l.hot, key: key, floor: floor} }

// Heads appends the newest row for each hash, or 0, and brings those rows into the processor's cache.
func (f *Finder) Heads(heads []Ref, hashes []Hash) []Ref {
	t := f.table
	x, oldest := t.keyIndex(f.key), t.oldest()
	var entries [GroupRows]*entry
	for group := range slices.Chunk(hashes, GroupRows) {
		sum, n := x.warm(group), 0
		for _, hash := range group {
			head := x.newest(hash)
			if head < oldest || hash == NoKey {
				head = 0
			} else {
				row := t.row(head)
				entries[n] = &row.chunk.entries[row.at]
				n++
			}
			heads = append(heads, head)
		}
		for _, e := range entries[:n] {
			sum += e.end
		}
		runtime.KeepAlive(sum)
	}
	return heads
}

// Find appends the rows that a view shows in the chain from a head, newest first, until there are so many.
//
// It unlinks the rows that no view shows.
func (f *Finder) Find(refs []Ref, head Ref, view View, most int) []Ref {
	t, oldest := f.table, f.table.oldest()
	var link *Ref
	for ref := head; ref >= oldest && len(refs) < most; {
		row := t.row(ref)
		c := row.chunk
		if max(c.latest, c.latestBefore) < view.Floor {
			break
		}
		next := c.keyLink(f.key, row.at)
		older, mark, expiry := follow(next), c.entries[row.at].mark, c.earliest
		if expiry < view.Floor {
			expiry = c.expiries[row.at]
		}
		switch {
		case link != nil && (mark == deadMark || expiry < f.floor):
			atomic.StoreUint32((*uint32)(link), uint32(older))
			next = link
		case ref >= view.Below || expiry < view.Floor || mark&deadMark != 0 && mark&^deadMark <= view.Turn:
			f.Hidden++
		default:
			refs = append(refs, ref)
		}
		link, ref = next, older
	}
	return refs
}

// Record returns the record of a row that Find gave. It stays valid until EndRound.
func (f *Finder) Record(ref Ref) []byte { return f.table.row(ref).Record() }

// ColdRows returns how many rows a search of the cold ones must pass.
func (l *Log) ColdRows() (rows int) {
	for _, c := range l.cold {
		rows += c.rows
	}
	return rows
}

// ColdSearch copies to memory, oldest first, the cold rows whose key has one of some hashes.
type ColdSearch struct {
	log    *Log
	key    int
	hashes *hashSet
	floor  int64
	// rest are the chunks that have not been read.
	rest []*chunk
}

// Cold starts a search of the cold rows. No View may have a lower floor.
func (l *Log) Cold(key int, hashes []Hash, floor int64) *ColdSearch {
	wanted := slices.DeleteFunc(slices.Clone(hashes), func(hash Hash) bool { return hash == NoKey })
	s := &ColdSearch{log: l, key: key, hashes: newHashSet(wanted), floor: floor}
	if len(wanted) > 0 {
		s.rest = l.cold
	}
	return s
}

// Done reports whether every row has been copied.
func (s *ColdSearch) Done() bool { return len(s.rest) == 0 }

// Next copies rows until it is done, or they take more than so many bytes. Search them with AllRows.
func (s *ColdSearch) Next(limit int64) (found Finder, bytes int64, err error) {
	l, plain := s.log, Options{KeyBuckets: 1, Timed: s.log.options.Timed}
	copies := newTable(plain)
	for ; !s.Done() && bytes <= limit; s.rest = s.rest[1:] {
		e, err := s.copyFrom(s.rest[0])
		if err != nil {
			return found, bytes, err
		}
		if e == nil || e.rows == 0 {
			continue
		}
		bytes += l.options.hotBytes(e.rows, e.bytes)
		if s.key > 0 {
			e.hashes[byKey] = e.more[s.key-1].hashes
		}
		e.more, e.olderTwins, e.hashes[byRecord] = nil, nil, nil
		copies.add(e)
		copies.linkChunk(e, 0)
		l.showRetractions(e)
	}
	return Finder{table: &copies, floor: s.floor}, bytes, nil
}

// copyFrom returns an excerpt of the wanted rows of a chunk, or nil.
func (s *ColdSearch) copyFrom(c *chunk) (*chunk, error) {
	if c.spent(s.floor) {
		return nil, nil
	}
	var rows []uint16
	err := s.log.readBody(c, func(b *body) { rows = s.hashes.appendMembers(nil, b.keyHashes(s.log.options, s.key)) })
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return s.log.excerpt(c, rows, s.floor)
}

// showRetractions gives an excerpt the marks of the recalled copies of its rows, which are not yet written back.
func (l *Log) showRetractions(e *chunk) {
	for _, recalled := range l.recalled.chunks {
		if recalled.origin != e.origin || !recalled.marksChanged.Load() {
			continue
		}
		for i, at := range recalled.originRows {
			if place, found := slices.BinarySearch(e.originRows, at); found {
				e.entries[place].mark = recalled.entries[i].mark
			}
		}
	}
}
