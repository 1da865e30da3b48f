package join

import (
	"math/bits"

	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/vector"
)

// hashIndex finds a block's rows by the high half of their keys' hashes. The low half is left for
// partitioning on disk. Rows are sorted by bucket, so a key's rows are one span, in arrival order,
// and there are no chains to follow.
type hashIndex struct {
	// An entry is the high half of a hash, above a row number.
	entries []uint64
	// Bucket b has entries[starts[b]:starts[b+1]], and is an entry's bits above shift.
	starts []int32
	shift  uint
}

const (
	highHalf = 0xffffffff << 32
	// partitionBucketBits sizes the partitions of a partitioned build to fit a core's cache.
	partitionBucketBits = 14
)

// hashed is the indexer of the hash joins. A broadcast build is one table that all workers probe.
// A partitioned one first scatters rows by hash, then has the workers build a part of the table each.
func (j *boundedJoin) hashed(block *vector.Batch) (finder, error) {
	if keys := j.exactKeys(block); keys != nil {
		dense, place := newDenseIndex(keys, block.Columns[j.keyPlaces[j.buildSide][0]]), j.keyPlaces[j.probeSide][0]
		return func(probe *vector.Batch) candidates { return dense.find(probe.Columns[place]) }, nil
	}
	entries := j.hashEntries(block)
	bucketBits := uint(bits.Len(uint(len(entries))))
	index := &hashIndex{
		entries: make([]uint64, len(entries)), starts: make([]int32, 1<<bucketBits+1), shift: 64 - bucketBits,
	}
	find := func(probe *vector.Batch) candidates { return j.findHashed(index, probe) }
	if !j.node.Partitioned {
		sortEntries(index.entries, entries, index.starts[1:], 0, index.shift)
		return find, nil
	}
	innerBits := min(partitionBucketBits, bucketBits/2+bucketBits/4)
	bounds := make([]int32, 1<<(bucketBits-innerBits)+1)
	sortEntries(index.entries, entries, bounds[1:], 0, index.shift+innerBits)
	entries, index.entries = index.entries, entries
	return find, parallel.Each(j.env.Settings.Workers, len(bounds)-1, func(p int) error {
		ends := index.starts[1+p<<innerBits:][:1<<innerBits]
		sortEntries(index.entries, entries[bounds[p]:bounds[p+1]], ends, bounds[p], index.shift)
		return nil
	})
}

func (j *boundedJoin) hashEntries(block *vector.Batch) []uint64 {
	keys := block.Pick(j.keyPlaces[j.buildSide])
	hashes := vector.Hash(nil, keys, block.Len)
	entries := hashes[:0]
	for row, hash := range hashes {
		if !j.neverMatches(keys, row) {
			entries = append(entries, hash&highHalf|uint64(row))
		}
	}
	return entries
}

// sortEntries is a stable counting sort of src into dst[first:], by the bits above shift that index
// ends. It sets each of ends, which start at zero, to where its bucket ends in dst.
func sortEntries(dst, src []uint64, ends []int32, first int32, shift uint) {
	mask := uint64(len(ends) - 1)
	for _, entry := range src {
		ends[entry>>shift&mask]++
	}
	for bucket, count := range ends {
		ends[bucket] = first
		first += count
	}
	for _, entry := range src {
		next := &ends[entry>>shift&mask]
		dst[*next] = entry
		*next++
	}
}

// findHashed works in stages over the whole batch, so that cache misses overlap.
func (j *boundedJoin) findHashed(index *hashIndex, probe *vector.Batch) candidates {
	keys := probe.Pick(j.keyPlaces[j.probeSide])
	hashes, spans, entries := vector.Hash(nil, keys, probe.Len), make([]span, probe.Len), index.entries
	for row, hash := range hashes {
		bucket := hash >> index.shift
		spans[row] = span{index.starts[bucket], index.starts[bucket+1]}
	}
	if len(entries) > 0 {
		last := int32(len(entries) - 1)
		for row, s := range spans {
			// No branch here: this is the stage that waits for memory.
			differs := (entries[min(s.from, last)] ^ hashes[row]) >> 32
			spans[row].from += int32(min(differs, 1))
		}
	}
	for row := range spans {
		s := &spans[row]
		for s.from < s.to && (entries[s.to-1]^hashes[row])&highHalf != 0 {
			s.to--
		}
		if j.neverMatches(keys, row) {
			s.to = s.from
		}
	}
	return candidates{spans: spans, entries: entries}
}
