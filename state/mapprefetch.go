package state

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/streamsql/streamsql/state/internal/hashtable"
)

// Prefetch loads n keys in one pass, far faster than Get would one by one; the more the better.
// key appends the i-th to dst. A map that has spilled leaves out the last keys if they would not all
// fit; one that has not only brings them into the processor's cache.
func (m *Map) Prefetch(n int, key func(dst []byte, i int) []byte) error {
	if !m.spilled || n == 0 {
		m.Warm(n, key)
		return nil
	}
	_, err := m.fetch(n, key)
	return err
}

// EachPrefetched visits the numbers 0 to n-1 in order, each after a Prefetch of its key. It makes as many passes as
// memory needs. visit may use the map.
func (m *Map) EachPrefetched(n int, key func(dst []byte, i int) []byte, visit func(i int) error) error {
	const warmedKeys = 256
	next, fetched := 0, 0
	rest := func(dst []byte, i int) []byte { return key(dst, next+i) }
	for next < n {
		if m.spilled && next >= fetched {
			count, err := m.fetch(n-next, rest)
			if err != nil {
				return err
			}
			fetched = next + count
		}
		end := min(next+warmedKeys, n)
		if fetched > next {
			end = min(end, fetched)
		}
		for m.Warm(end-next, rest); next < end; next++ {
			if err := visit(next); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch loads as many of n keys as fit, from the first on, and returns their number.
func (m *Map) fetch(n int, key func(dst []byte, i int) []byte) (fetched int, err error) {
	const entryOverhead = 64 // in the table, and in the lists below
	size := m.runs.Size()
	perKey := size.Bytes/max(size.Entries, 1) + int64(2*len(key(nil, 0))) + entryOverhead
	room := (m.blocks.memory.Allowance() - size.Memory) * 3 / 4
	n = int(min(int64(n), max(room/perKey, minEviction/perKey, 1)))
	// Were the table to overflow while the keys are in use, it would lose those not yet used.
	m.account()
	if !m.blocks.memory.Fits(int64(n) * perKey) {
		if err := m.evict(); err != nil {
			return 0, err
		}
	}
	count, runKey := m.missing(n, key)
	m.table.Reserve(count)
	allowance := max(m.blocks.memory.Allowance(), 2*minEviction)
	remember := func(i int32, value []byte, found bool) {
		m.cache(runKey(i)[hashBytes:], binary.BigEndian.Uint32(runKey(i)), value, found)
	}
	absent, err := m.runs.GetAll(count, runKey, func(i int32, value []byte) {
		if m.table.Bytes() < allowance {
			remember(i, value, true)
		}
	})
	for _, i := range absent {
		remember(i, nil, false)
	}
	m.account()
	return n, err
}

// Warm is Prefetch for keys that are only to be written, which never needs the disk.
func (m *Map) Warm(n int, key func(dst []byte, i int) []byte) {
	if !m.table.IsLarge() {
		return
	}
	hashes := make([]uint32, n)
	for i := range hashes {
		m.runKey = key(m.runKey[:0], i)
		hashes[i] = hashtable.Hash(m.runKey)
	}
	m.table.Warm(hashes)
}

// missing returns those of n keys that the table lacks, distinct and in the runs' form and order.
func (m *Map) missing(n int, key func(dst []byte, i int) []byte) (count int, runKey func(int32) []byte) {
	var keys, one []byte
	ends, order := make([]int, 1, n+1), make([]uint64, 0, n)
	for i := range n {
		one = key(one[:0], i)
		hash := hashtable.Hash(one)
		if entry, _ := m.table.Find(one, hash); entry == nil {
			order = append(order, uint64(hash)<<32|uint64(len(order)))
			keys = appendRunKey(keys, one, hash)
			ends = append(ends, len(keys))
		}
	}
	keyOf := func(item uint64) []byte { return keys[ends[uint32(item)]:ends[uint32(item)+1]] }
	sortByHash(order, keyOf)
	order = slices.CompactFunc(order, func(a, b uint64) bool {
		return a>>32 == b>>32 && bytes.Equal(keyOf(a), keyOf(b))
	})
	// Each run goes through the keys again, so they are laid out in their order.
	sorted, sortedEnds := make([]byte, 0, len(keys)), make([]int, 1, len(order)+1)
	for _, item := range order {
		sorted = append(sorted, keyOf(item)...)
		sortedEnds = append(sortedEnds, len(sorted))
	}
	return len(order), func(i int32) []byte { return sorted[sortedEnds[i]:sortedEnds[i+1]] }
}

// sortByHash sorts items, each a hash above a number that finds its key, by hash and then key.
func sortByHash(items []uint64, key func(item uint64) []byte) {
	sortHighHalves(items)
	for from, to := 0, 1; from < len(items); from, to = to, to+1 {
		for to < len(items) && items[to]>>32 == items[from]>>32 {
			to++
		}
		if to-from > 1 {
			slices.SortFunc(items[from:to], func(a, b uint64) int { return bytes.Compare(key(a), key(b)) })
		}
	}
}

// sortHighHalves sorts items whose high halves are hashes, and so are spread evenly. It deals them into buckets
// by their first bits, and each bucket likewise, until a bucket has only a few.
func sortHighHalves(items []uint64) {
	const fewItems, mostBits = 48, 11
	var deal func(items, spare []uint64, sortedBits int)
	deal = func(items, spare []uint64, sortedBits int) {
		width := min(bits.Len(uint(len(items)/4)), mostBits, 32-sortedBits)
		if len(items) <= fewItems || width == 0 {
			slices.Sort(items)
			return
		}
		bucketOf := func(item uint64) uint64 { return item << sortedBits >> (64 - width) }
		next := make([]int32, 1<<width+1)
		for _, item := range items {
			next[bucketOf(item)+1]++
		}
		for bucket := range 1 << width {
			next[bucket+1] += next[bucket]
		}
		for _, item := range items {
			bucket := bucketOf(item)
			spare[next[bucket]] = item
			next[bucket]++
		}
		copy(items, spare)
		var from int32
		for _, to := range next[:1<<width] {
			deal(items[from:to], spare[from:to], sortedBits+width)
			from = to
		}
	}
	deal(items, make([]uint64, len(items)), 0)
}
