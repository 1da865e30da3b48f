package rowlog

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"
)

// wanted is what the next Recall looks for.
type wanted struct {
	hashes [chains][]Hash
	// twins counts the retractions of each record. Each takes one row, however many are equal.
	twins map[string]int
	// spans has a run for each way to search, and spanKeys the keys of their entries.
	spans    []spanRun
	spanKeys []Hash
}

// WantKey has the next Recall bring every row whose key has a hash, for Partners and SameKey.
func (l *Log) WantKey(key Hash) { l.wanted.hashes[byKey] = append(l.wanted.hashes[byKey], key) }

// WantTwin has the next Recall bring what one call of Twin needs.
func (l *Log) WantTwin(row Row) {
	if !l.options.IndexRecords {
		l.WantKey(row.Key())
		return
	}
	w := &l.wanted
	if w.twins == nil {
		w.twins = map[string]int{}
	}
	w.twins[string(row.Record())]++
	w.hashes[byRecord] = append(w.hashes[byRecord], row.chunk.hashes[byRecord][row.at])
}

// Recall copies the wanted cold rows to memory, and takes their size from room, which logs may share.
// As soon as that is negative it gives up, and the caller must want fewer. Either way nothing is
// wanted after it.
func (l *Log) Recall(floor int64, room *atomic.Int64) error {
	w := l.wanted
	l.wanted = wanted{}
	if len(w.hashes[byKey])+len(w.hashes[byRecord])+len(w.spanKeys) == 0 {
		return nil
	}
	keys, records := newHashSet(w.hashes[byKey]), newHashSet(w.hashes[byRecord])
	spanKeys := newHashSet(w.spanKeys)
	for _, run := range w.spans {
		slices.SortFunc(run, compareSpanEntries)
		run.summarize()
	}
	var excerpts []*chunk
	for _, c := range slices.Backward(l.cold) {
		rows, err := l.findWanted(c, keys, records, w.twins, floor)
		if err == nil && spanKeys != nil && !c.spent(floor) {
			rows, err = l.findOverlapping(rows, c, spanKeys, w.spans)
		}
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			continue
		}
		e, err := l.excerpt(c, rows, floor)
		if err != nil {
			return err
		}
		if room.Add(-l.options.hotBytes(e.rows, e.bytes)) < 0 {
			return nil
		}
		excerpts = append(excerpts, e)
	}
	for _, e := range slices.Backward(excerpts) {
		l.recalled.add(e)
		l.recalled.linkChunk(e, 0)
	}
	if l.spanner != nil {
		l.recalled.indexSpans(l.spanner)
	}
	return nil
}

// findWanted returns, ascending, the rows of a cold chunk that have one of keys or are the newest twins.
func (l *Log) findWanted(
	c *chunk, keys, records *hashSet, twins map[string]int, floor int64,
) (rows []uint16, err error) {
	if c.spent(floor) || keys == nil && len(twins) == 0 {
		return nil, nil
	}
	err = l.readBody(c, func(b *body) {
		if keys != nil {
			rows = keys.appendMembers(rows, b.hashes(byKey))
		}
		if len(twins) > 0 {
			if alike := records.appendMembers(nil, b.hashes(byRecord)); len(alike) > 0 {
				rows = append(rows, l.takeTwins(c, b, alike, twins, floor)...)
				slices.Sort(rows)
			}
		}
	})
	return slices.Compact(rows), err
}

// takeTwins returns the rows, of those given, that a retraction is waiting for, and counts them off.
func (l *Log) takeTwins(c *chunk, b *body, rows []uint16, twins map[string]int, floor int64) (taken []uint16) {
	marks, err := l.marksOf(c)
	if err != nil {
		b.err = err
		return nil
	}
	for _, at := range slices.Backward(rows) {
		record := b.record(at)
		waiting := twins[string(record)]
		if waiting == 0 || marks.isDead(at) || b.expiry(at) < floor {
			continue
		}
		taken = append(taken, at)
		if waiting == 1 {
			delete(twins, string(record))
		} else {
			twins[string(record)] = waiting - 1
		}
	}
	return taken
}

// Release lets go of the recalled rows.
func (l *Log) Release() error {
	if len(l.recalled.chunks) == 0 {
		return nil
	}
	for _, e := range l.recalled.chunks {
		if err := l.writeBack(e); err != nil {
			return err
		}
	}
	l.recalled = newTable(l.options)
	return nil
}

// EachCold visits the cold rows that a search finds, oldest first and a few at a time, so
// that a key need not fit in memory. The rows are valid only during their visit, and nothing may be
// recalled meanwhile.
func (l *Log) EachCold(search *Search, visit func([]Row) error) error {
	keys, floor := newHashSet([]Hash{search.Key}), max(search.Floor, search.Earliest)
	var found []Row
	for _, c := range l.cold {
		rows, err := l.findWanted(c, keys, nil, nil, floor)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			continue
		}
		e, err := l.excerpt(c, rows, floor)
		if err != nil {
			return err
		}
		found = found[:0]
		for at := range uint32(e.rows) {
			if search.admits(Row{e, at}) {
				found = append(found, Row{e, at})
			}
		}
		if err := visit(found); err != nil {
			return err
		}
		if err := l.writeBack(e); err != nil {
			return err
		}
	}
	return nil
}

// hashSet is a set of hashes behind a filter. Nearly every hash that a scan tests is absent, and the
// filter says so from one word of a table that is small enough to stay in the cache.
type hashSet struct {
	filter  []uint64
	members index
	touched uint32 // takes the sums of warming
}

// newHashSet returns nil for no hashes.
func newHashSet(hashes []Hash) *hashSet {
	if len(hashes) == 0 {
		return nil
	}
	const hashesPerWord = 4
	s := &hashSet{filter: make([]uint64, 1<<bits.Len(uint(len(hashes)/hashesPerWord)))}
	s.members = newIndex(1, 1+3*len(hashes)/(2*maxLoad))
	for _, hash := range hashes {
		word, mask := filterBits(hash, len(s.filter))
		s.filter[word] |= mask
		s.members.exchange(hash, 1, 1)
	}
	return s
}

// filterMasks have four bits each. Looking one up is faster than shifting even two into place.
var filterMasks = func() (masks [1 << 11]uint64) {
	random := rand.NewPCG(1, 1)
	for i := range masks {
		for bits.OnesCount64(masks[i]) < 4 {
			masks[i] |= 1 << (random.Uint64() % 64)
		}
	}
	return masks
}()

func filterBits(hash Hash, words int) (word int, mask uint64) {
	return int(hash) & (words - 1), filterMasks[hash>>21]
}

// appendMembers appends the places at which a stored column of hashes has a member.
func (s *hashSet) appendMembers(rows []uint16, column []byte) []uint16 {
	var passed [GroupRows]Hash
	var places [GroupRows]uint16
	for at := 0; at < len(column)/4; {
		n := 0
		for ; n < GroupRows; n, at = n+1, at+1 {
			at += firstPassing(s.filter, column[4*at:])
			if at == len(column)/4 {
				break
			}
			passed[n], places[n] = Hash(le.Uint32(column[4*at:])), uint16(at)
		}
		s.touched += s.members.warm(passed[:n])
		for i, hash := range passed[:n] {
			if s.members.newest(hash) != 0 {
				rows = append(rows, places[i])
			}
		}
	}
	return rows
}

// firstPassing returns how many hashes of a column the filter turns away before it lets one through.
// Most of a spilled join's time is spent here, so it tests four with one branch.
func firstPassing(filter []uint64, column []byte) int {
	lacks := func(hash uint32) uint64 {
		word, mask := filterBits(Hash(hash), len(filter))
		return mask &^ filter[word]
	}
	at := 0
	for ; at+16 <= len(column); at += 16 {
		four := (*[16]byte)(column[at:])
		if min(lacks(le.Uint32(four[:])), lacks(le.Uint32(four[4:])),
			lacks(le.Uint32(four[8:])), lacks(le.Uint32(four[12:]))) == 0 {
			break
		}
	}
	for at < len(column) && lacks(le.Uint32(column[at:])) != 0 {
		at += 4
	}
	return at / 4
}
