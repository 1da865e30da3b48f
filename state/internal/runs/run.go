package runs

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state/internal/block"
)

// run is entries in key order, each key once, in immutable blocks.
type run struct {
	blocks []block.ID
	// separators has one for each block. The first is the run's least key.
	separators              [][]byte
	greatest                []byte
	entries, deleted, bytes int64
	filter                  filter
	// description is the block that holds all the above, once the run has been saved.
	description block.ID
	indexBytes  int64
}

// mayHold reports whether the run could have key, whose hash is given.
func (r *run) mayHold(key []byte, hash uint64) bool {
	return r.filter.mayHold(hash) && bytes.Compare(key, r.greatest) <= 0 && bytes.Compare(key, r.separators[0]) >= 0
}

// find returns the block where key would be.
func (r *run) find(key []byte) int {
	return sort.Search(len(r.blocks)-1, func(i int) bool { return bytes.Compare(r.separators[i+1], key) > 0 })
}

func (r *run) addBlock(id block.ID, separator []byte) {
	const overhead = 96 // here and in the block store
	r.blocks, r.separators = append(r.blocks, id), append(r.separators, bytes.Clone(separator))
	r.indexBytes += int64(overhead + len(separator))
}

func (r *run) free(owner block.Writer) {
	for _, id := range r.blocks {
		owner.Free(id)
	}
	if r.description != 0 {
		owner.Free(r.description)
	}
}

func (r *run) describe() []byte {
	out := wire.AppendInt(make([]byte, 0, len(r.filter)+32*len(r.blocks)+64), r.entries)
	out = wire.AppendInt(wire.AppendInt(out, r.deleted), r.bytes)
	out = wire.AppendInt(wire.AppendBytes(out, r.greatest), len(r.blocks))
	for i, id := range r.blocks {
		out = wire.AppendBytes(wire.AppendInt(out, id), r.separators[i])
	}
	return wire.AppendBytes(out, r.filter)
}

func loadRun(owner *block.Owner, description block.ID, filterRoom int64) (*run, error) {
	r := &run{description: description}
	return r, owner.View(description, func(view block.View) error {
		data, err := view.Slice(0, view.Len())
		if err != nil {
			return err
		}
		in := wire.NewReader(data)
		r.entries, r.deleted, r.bytes, r.greatest = in.Int(), in.Int(), in.Int(), bytes.Clone(in.Bytes())
		for range in.Count() {
			r.addBlock(in.Uint(), in.Bytes())
		}
		if stored := in.Bytes(); int64(len(stored)) <= filterRoom {
			r.filter = bytes.Clone(stored)
		}
		return in.Err()
	})
}

// filter is a Bloom filter that sets four bits of one 64-bit word for each key, so that a test is
// one cache miss. An empty filter lets every key through.
type filter []byte

const filterBitsPerKey = 10

func filterBytes(keys int64) int64 { return 8 * (1 + keys*filterBitsPerKey/64) }

func hashOf(key []byte) uint64 { return xxh3.Hash(key) }

func (f filter) locate(hash uint64) (word []byte, mask uint64) {
	at, _ := bits.Mul64(hash, uint64(len(f)/8))
	return f[8*at:], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f filter) add(hash uint64) {
	word, mask := f.locate(hash)
	binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|mask)
}

func (f filter) mayHold(hash uint64) bool {
	if len(f) == 0 {
		return true
	}
	word, mask := f.locate(hash)
	return binary.LittleEndian.Uint64(word)&mask == mask
}

// builder writes a run.
type builder struct {
	writer block.Writer
	soon   bool
	run    *run
	// The block under way.
	data, pairs, separators []byte
	groupStart              int
	blockSeparator          []byte
}

func (b *builder) add(e *Entry) error {
	r := b.run
	if len(b.data) == b.groupStart {
		low := e.Key
		if r.entries > 0 {
			low = separator(r.greatest, e.Key)
		}
		if len(b.data) == 0 {
			b.blockSeparator = append(b.blockSeparator[:0], low...)
		} else {
			b.separators = append(b.separators, low...)
		}
	}
	b.data, r.greatest = appendEntry(b.data, e), append(r.greatest[:0], e.Key...)
	r.entries++
	if e.Deleted {
		r.deleted++
	}
	if r.filter != nil {
		r.filter.add(hashOf(e.Key))
	}
	if len(b.data)-b.groupStart < groupBytes {
		return nil
	}
	b.endGroup()
	if len(b.data) < blockBytes {
		return nil
	}
	return b.endBlock()
}

func (b *builder) endGroup() {
	if len(b.data) > b.groupStart {
		b.pairs, b.groupStart = appendPair(b.pairs, len(b.data), len(b.separators)), len(b.data)
	}
}

func (b *builder) endBlock() error {
	b.endGroup()
	if len(b.data) == 0 {
		return nil
	}
	data := appendPair(append(append(b.data, b.pairs...), b.separators...), len(b.data), len(b.pairs)/pairSize)
	id, err := b.writer.Write(data, b.soon)
	if err != nil {
		return err
	}
	b.run.addBlock(id, b.blockSeparator)
	b.run.bytes += int64(len(data))
	b.data, b.pairs, b.separators, b.groupStart = data[:0], b.pairs[:0], b.separators[:0], 0
	return nil
}
