package runs

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/streamsql/streamsql/state/internal/block"
)

// A block of a run is groups of entries and then a directory of them, so that finding a key reads
// and verifies two small parts of the block. Words are four bytes, little-endian.
//
//	entry     = key length, value length + 1 or 0 if deleted (both uvarints), key, value
//	directory = for each group, two words: where it ends, and where its separator ends; the separators
//	block     = groups, directory, and two words: where the directory starts, the number of groups
//
// A separator is above every key before its group or block, and not above its first.
const (
	groupBytes = 768
	blockBytes = 64 << 10
	pairSize   = 8
)

// Entry is a key's value, or its deletion.
type Entry struct {
	Key, Value []byte
	Deleted    bool
}

func appendEntry(dst []byte, e *Entry) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(e.Key)))
	if e.Deleted {
		return append(append(dst, 0), e.Key...)
	}
	return append(append(binary.AppendUvarint(dst, uint64(len(e.Value))+1), e.Key...), e.Value...)
}

// entryBounds returns where the key of the entry at offset starts and ends, and where the entry ends.
func entryBounds(group []byte, offset int) (key, value, end int, deleted bool) {
	keyLength, valueCode := int(group[offset]), int(group[offset+1])
	key = offset + 2
	if keyLength|valueCode >= 0x80 {
		first, firstWidth := binary.Uvarint(group[offset:])
		second, secondWidth := binary.Uvarint(group[offset+firstWidth:])
		keyLength, valueCode, key = int(first), int(second), offset+firstWidth+secondWidth
	}
	value = key + keyLength
	return key, value, value + max(valueCode-1, 0), valueCode == 0
}

func (e *Entry) decode(group []byte, offset int) {
	key, value, end, deleted := entryBounds(group, offset)
	e.Key, e.Value, e.Deleted = group[key:value:value], group[value:end:end], deleted
}

// findInGroup sets e to the entry of key, if the group has one. rest has the group's entries that are above key.
func findInGroup(group, key []byte, e *Entry) (rest []byte, found bool) {
	for offset := 0; offset < len(group); {
		start, value, end, _ := entryBounds(group, offset)
		switch order := bytes.Compare(group[start:value], key); {
		case order == 0:
			e.decode(group, offset)
			return group[end:], true
		case order > 0:
			return group[offset:], false
		}
		offset = end
	}
	return nil, false
}

// separator returns the shortest prefix of key that is above previous.
func separator(previous, key []byte) []byte {
	common := 0
	for common < len(previous) && common < len(key) && previous[common] == key[common] {
		common++
	}
	return key[:min(common+1, len(key))]
}

func appendPair(dst []byte, first, second int) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, uint32(first)), uint32(second))
}

func pairAt(data []byte, i int) (first, second int) {
	if i < 0 {
		return 0, 0
	}
	pair := binary.LittleEndian.Uint64(data[i*pairSize:])
	return int(uint32(pair)), int(pair >> 32)
}

// directory finds the groups of a block.
type directory struct {
	view              block.View
	groups            int
	pairs, separators []byte
}

func readDirectory(view block.View) (directory, error) {
	trailer, err := view.Slice(view.Len()-pairSize, view.Len())
	if err != nil {
		return directory{}, err
	}
	start, groups := pairAt(trailer, 0)
	data, err := view.Slice(start, view.Len()-pairSize)
	if err != nil {
		return directory{}, err
	}
	return directory{view: view, groups: groups, pairs: data[:groups*pairSize], separators: data[groups*pairSize:]}, nil
}

// isBeforeNext reports whether key is below every key of the groups after group i.
func (d *directory) isBeforeNext(i int, key []byte) bool {
	if i == d.groups-1 {
		return true
	}
	_, from := pairAt(d.pairs, i)
	_, to := pairAt(d.pairs, i+1)
	return bytes.Compare(d.separators[from:to], key) > 0
}

// find returns the group where key would be.
func (d *directory) find(key []byte) int {
	return sort.Search(d.groups-1, func(i int) bool { return d.isBeforeNext(i, key) })
}

func (d *directory) group(i int) ([]byte, error) {
	from, _ := pairAt(d.pairs, i-1)
	to, _ := pairAt(d.pairs, i)
	return d.view.Slice(from, to)
}
