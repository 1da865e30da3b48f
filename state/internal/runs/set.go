// Package runs is the part of a Map or SortedMap that is in blocks: sorted runs, of which a newer
// one overrides an older, merged so that their number is logarithmic in their size.
package runs

import (
	"bytes"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state/internal/block"
)

// Set is the runs of one map. Runs never change, so a copy of a Set goes on showing the same
// entries for as long as the owner of its blocks is pinned.
type Set struct {
	owner *block.Owner
	runs  []*run // oldest first; replaced, never changed
	// shared and reader are nil unless the set came from Share.
	shared *shared
	reader *reader
	// writes counts the changes made through this set. obsolete are the runs that the one under way replaced.
	writes   int
	obsolete []*run
	// part is nil outside Through.
	part *block.Part
}

// Source gives entries in key order, and then nil. An entry lasts until the next call.
type Source func() (*Entry, error)

// Writing says how new runs are written.
type Writing struct {
	// Soon is set if a commit is about to take them.
	Soon bool
	// FilterRoom is the memory that all the set's filters may take.
	FilterRoom int64
	// Resident, unless 0, is the number of keys of a map that is whole in memory. Only recovery
	// reads its runs.
	Resident int64
}

// Load returns the set that Save described, which is empty if saved is.
func Load(owner *block.Owner, saved []byte, filterRoom int64) (Set, error) {
	s := Set{owner: owner}
	in := wire.NewReader(saved)
	for in.More() {
		r, err := loadRun(owner, in.Uint(), filterRoom)
		if err != nil {
			return Set{}, err
		}
		s.runs = append(s.runs, r)
		s.limitFilters(filterRoom)
	}
	return s, in.Err()
}

// OwnedBy returns a copy of the set that reads and writes through another owner, which must be able to
// read its blocks.
func (s *Set) OwnedBy(owner *block.Owner) Set { return Set{owner: owner, runs: s.runs} }

// Save returns a few bytes from which Load finds the set.
func (s *Set) Save() (saved []byte, err error) {
	err = s.write(func() error {
		saved, err = s.describe()
		return err
	})
	return saved, err
}

func (s *Set) describe() (saved []byte, err error) {
	s.runs = slices.Clone(s.runs)
	for i, r := range s.runs {
		if r.description == 0 {
			described := *r
			described.description, err = s.writer().Write(r.describe(), true)
			if err != nil {
				return nil, err
			}
			s.runs[i] = &described
		}
		saved = wire.AppendInt(saved, s.runs[i].description)
	}
	return saved, nil
}

// Through calls change, whose writing to the set goes into a commit that has been prepared.
func (s *Set) Through(part *block.Part, change func() error) error {
	s.part = part
	defer func() { s.part = nil }()
	return change()
}

func (s *Set) writer() block.Writer {
	if s.part != nil {
		return s.part
	}
	return s.owner
}

// Clear frees every run.
func (s *Set) Clear() {
	s.Release()
	_ = s.write(func() error {
		s.obsolete, s.runs = s.runs, nil
		return nil
	})
}

// Empty reports whether there are no runs.
func (s *Set) Empty() bool { return len(s.runs) == 0 }

// Size measures some runs. Entries counts deletions, and a key once for each run that has it.
type Size struct{ Entries, Deleted, Bytes, Memory int64 }

// Size measures the set or, if it is shared, an even share of it.
func (s *Set) Size() Size {
	all, n := sizeOf(s.runs), s.shards()
	return Size{Entries: all.Entries / n, Deleted: all.Deleted / n, Bytes: all.Bytes / n, Memory: all.Memory / n}
}

func sizeOf(runs []*run) (size Size) {
	for _, r := range runs {
		size.Entries, size.Deleted, size.Bytes = size.Entries+r.entries, size.Deleted+r.deleted, size.Bytes+r.bytes
		size.Memory += r.indexBytes + int64(len(r.filter))
	}
	return size
}

// Add writes count entries as the newest run, whose size it returns, and merges runs if that is due.
func (s *Set) Add(entries Source, count int, how Writing) (bytes int64, err error) {
	how.Resident *= s.shards()
	err = s.write(func() error {
		bytes, err = s.add(entries, count, how)
		return err
	})
	return bytes, err
}

func (s *Set) add(entries Source, count int, how Writing) (bytes int64, err error) {
	older := len(s.runs)
	if err := s.replace(older, entries, int64(count), how); err != nil {
		return 0, err
	}
	bytes = sizeOf(s.runs[older:]).Bytes
	from := s.mergeFrom(how.Resident)
	if from == len(s.runs) {
		return bytes, nil
	}
	merged := Set{owner: s.owner, runs: s.runs[from:]}
	size := merged.Size()
	// A large merge would only crowd the cache.
	how.Soon = how.Soon && size.Bytes <= how.FilterRoom
	return bytes, s.replace(from, merged.All(), size.Entries, how)
}

// mergeFrom returns the first of the runs to merge. About four runs of a size make one of the next
// size; and when deletions are a third of everything, all are merged, which is what removes them.
// Runs that only recovery reads may grow more numerous, until half of their entries are outdated.
func (s *Set) mergeFrom(resident int64) int {
	all, fanIn := sizeOf(s.runs), int64(4)
	if all.Entries < 2*resident {
		fanIn = 16 * s.shards() // a commit adds a run for each shard
	}
	if len(s.runs) > 1 && 3*all.Deleted >= all.Entries {
		return 0
	}
	// A run weighs as much as the largest from it on, so that a large run is rewritten when enough
	// has been added after it, and not because a small one came before it.
	from := len(s.runs)
	var weight, newer int64
	for i, r := range slices.Backward(s.runs) {
		weight = max(weight, r.bytes)
		if 2*newer >= (2*fanIn-3)*weight {
			from = i
		}
		newer += weight
	}
	return from
}

// replace writes entries in place of the runs from the given one on.
func (s *Set) replace(from int, entries Source, count int64, how Writing) error {
	b := &builder{writer: s.writer(), soon: how.Soon, run: &run{}}
	if size := filterBytes(count); 2*size <= how.FilterRoom {
		b.run.filter = make(filter, size)
	}
	e, err := entries()
	for ; e != nil && err == nil; e, err = entries() {
		// The oldest run has nothing to delete from.
		if e.Deleted && from == 0 {
			continue
		}
		if err = b.add(e); err != nil {
			break
		}
	}
	if err == nil {
		err = b.endBlock()
	}
	if err != nil {
		b.run.free(s.writer())
		return err
	}
	s.obsolete = append(s.obsolete, s.runs[from:]...)
	s.runs = slices.Clone(s.runs[:from])
	if b.run.entries > 0 {
		s.runs = append(s.runs, b.run)
	}
	s.limitFilters(how.FilterRoom)
	return nil
}

// limitFilters drops filters, oldest first: those are the largest, and save the fewest reads.
func (s *Set) limitFilters(room int64) {
	for i, r := range slices.Backward(s.runs) {
		room -= int64(len(r.filter))
		if room < 0 && r.filter != nil {
			unfiltered := *r
			unfiltered.filter, s.runs[i] = nil, &unfiltered
		}
	}
}

// Get appends the value of key to dst.
func (s *Set) Get(dst, key []byte) (value []byte, found bool, err error) {
	s.beginRead()
	hash := hashOf(key)
	for _, r := range slices.Backward(s.runs) {
		if !r.mayHold(key, hash) {
			continue
		}
		var e Entry
		err := s.owner.View(r.blocks[r.find(key)], func(view block.View) error {
			d, err := readDirectory(view)
			if err != nil {
				return err
			}
			group, err := d.group(d.find(key))
			_, found = findInGroup(group, key, &e)
			if found {
				dst = append(dst, e.Value...)
			}
			return err
		})
		if found || err != nil {
			return dst, found && !e.Deleted, err
		}
	}
	return dst, false, nil
}

// GetAll looks up keys 0 to n-1, which ascend, reading each block at most once. It calls found, in
// no order, for those that have a value, and returns the others.
func (s *Set) GetAll(n int, key func(int32) []byte, found func(i int32, value []byte)) (absent []int32, err error) {
	s.beginRead()
	sought, hashes := make([]int32, n), make([]uint64, n)
	for i := range sought {
		sought[i], hashes[i] = int32(i), hashOf(key(int32(i)))
	}
	var candidates []int32
	for _, r := range slices.Backward(s.runs) {
		// The filter is tested in a loop of its own, so that its cache misses overlap.
		candidates = candidates[:0]
		for at, i := range sought {
			if r.filter.mayHold(hashes[i]) {
				candidates = append(candidates, int32(at))
			}
		}
		candidateKey := func(at int32) []byte { return key(sought[at]) }
		err = s.searchRun(r, candidates, candidateKey, func(at int32, e *Entry) {
			i := sought[at]
			sought[at] = -1
			if e.Deleted {
				absent = append(absent, i)
			} else {
				found(i, e.Value)
			}
		})
		if err != nil {
			return nil, err
		}
		sought = slices.DeleteFunc(sought, func(i int32) bool { return i < 0 })
	}
	return append(absent, sought...), nil
}

// searchRun reports those of the sought keys, which ascend, that a run has.
func (s *Set) searchRun(r *run, sought []int32, key func(int32) []byte, found func(int32, *Entry)) (err error) {
	from := sort.Search(len(sought), func(i int) bool { return bytes.Compare(key(sought[i]), r.separators[0]) >= 0 })
	to := sort.Search(len(sought), func(i int) bool { return bytes.Compare(key(sought[i]), r.greatest) > 0 })
	sought = sought[from:to]
	var e Entry
	for err == nil && len(sought) > 0 {
		at := r.find(key(sought[0]))
		err = s.owner.View(r.blocks[at], func(view block.View) error {
			d, err := readDirectory(view)
			// rest is what follows the last key in its group, where the next is often found too.
			var rest []byte
			for group := -1; err == nil && len(sought) > 0; sought = sought[1:] {
				wanted := key(sought[0])
				if at+1 < len(r.blocks) && bytes.Compare(wanted, r.separators[at+1]) >= 0 {
					break
				}
				if group < 0 || !d.isBeforeNext(group, wanted) {
					group = d.find(wanted)
					rest, err = d.group(group)
				}
				var has bool
				rest, has = findInGroup(rest, wanted, &e)
				if has {
					found(sought[0], &e)
				}
			}
			return err
		})
	}
	return err
}
