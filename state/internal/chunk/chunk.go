// Package chunk stores batches as blocks, and keeps the list of them that a spool or a table has.
package chunk

import (
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state/internal/block"
	"github.com/streamsql/streamsql/state/internal/columnar"
)

// Chunk is a batch of a spool or a table.
type Chunk struct {
	Block block.ID // 0 until it is written
	Rows  int
	Bytes int64
	// A table's chunk has row IDs from First to End-1, unless some have been deleted.
	First, End int64
}

// Dense reports whether a table's chunk has every ID in its range. If not, its block has one more
// column, of the IDs.
func (c Chunk) Dense() bool { return c.End-c.First == int64(c.Rows) }

var encodingBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Write stores a batch with write, which is a Blocks' Write or Spill.
func Write(batch *vector.Batch, write func([]byte) (block.ID, error)) (id block.ID, size int64, err error) {
	buffer := encodingBuffers.Get().(*[]byte)
	defer encodingBuffers.Put(buffer)
	*buffer = columnar.Encode(*buffer, batch)
	id, err = write(*buffer)
	return id, int64(len(*buffer)), err
}

const (
	chunksPerPage = 64
	// Overhead is the memory that a chunk takes here and in the block store.
	Overhead = 112
)

// List is a sequence of chunks that changes at its ends. Full pages of it are saved once, as
// blocks, so that saving it costs little however long it is.
type List struct {
	Owner  *block.Owner
	Chunks []Chunk
	// Start is the number of Chunks[0]. Page i has the chunks numbered from i*chunksPerPage.
	Start int
	// pages are the saved ones, from the one that has chunk start.
	pages []block.ID
}

// End returns the number that the next chunk will get.
func (l *List) End() int { return l.Start + len(l.Chunks) }

// savedEnd returns the number of the first chunk that is in no saved page.
func (l *List) savedEnd() int {
	return max(l.Start, (l.Start/chunksPerPage+len(l.pages))*chunksPerPage)
}

// DropFirst removes the first chunk, and frees its block.
func (l *List) DropFirst() {
	if id := l.Chunks[0].Block; id != 0 {
		l.Owner.Free(id)
	}
	l.Chunks, l.Start = l.Chunks[1:], l.Start+1
	if l.Start%chunksPerPage == 0 && len(l.pages) > 0 {
		l.Owner.Free(l.pages[0])
		l.pages = l.pages[1:]
	}
}

// DropLast removes the last chunk, and frees its block.
func (l *List) DropLast() {
	if l.savedEnd() == l.End() {
		l.Owner.Free(l.pages[len(l.pages)-1])
		l.pages = l.pages[:len(l.pages)-1]
	}
	l.Owner.Free(l.Chunks[len(l.Chunks)-1].Block)
	l.Chunks = l.Chunks[:len(l.Chunks)-1]
	if l.Owner.Pinned() {
		l.Chunks = slices.Clip(l.Chunks) // a snapshot may share the array
	}
}

// FreePages frees the saved pages, so that Chunks may be changed anywhere.
func (l *List) FreePages() {
	for _, page := range l.pages {
		l.Owner.Free(page)
	}
	l.pages = nil
}

// Clear removes all chunks, and frees their blocks.
func (l *List) Clear() {
	for len(l.Chunks) > 0 {
		l.DropFirst()
	}
	l.FreePages()
}

// Save appends the list's record to dst. Every chunk must have its block.
func (l *List) Save(dst []byte) ([]byte, error) {
	for {
		from := l.savedEnd()
		to := (from/chunksPerPage + 1) * chunksPerPage
		if to > l.End() {
			break
		}
		page, err := l.Owner.Write(appendChunks(nil, l.Chunks[from-l.Start:to-l.Start]), true)
		if err != nil {
			return nil, err
		}
		l.pages = append(l.pages, page)
	}
	dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(dst, l.Start), len(l.Chunks)), len(l.pages))
	for _, page := range l.pages {
		dst = wire.AppendInt(dst, page)
	}
	return appendChunks(dst, l.Chunks[l.savedEnd()-l.Start:]), nil
}

func appendChunks(dst []byte, chunks []Chunk) []byte {
	dst = wire.AppendInt(dst, len(chunks))
	for _, c := range chunks {
		dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(dst, c.Block), c.Rows), c.Bytes)
		dst = wire.AppendInt(wire.AppendInt(dst, c.First), c.End-c.First)
	}
	return dst
}

// Load reads the record that Save wrote.
func (l *List) Load(in *wire.Reader) error {
	l.Start = int(in.Int())
	count := int(in.Int())
	for range in.Count() {
		l.pages = append(l.pages, in.Uint())
		page, err := l.Owner.Read(nil, l.pages[len(l.pages)-1])
		if err != nil {
			return err
		}
		l.readChunks(wire.NewReader(page))
	}
	l.readChunks(in)
	if count > len(l.Chunks) {
		return wire.ErrMalformed
	}
	// The first page may have chunks that have been dropped since it was written.
	l.Chunks = l.Chunks[len(l.Chunks)-count:]
	return in.Err()
}

func (l *List) readChunks(in *wire.Reader) {
	for range in.Count() {
		c := Chunk{Block: in.Uint(), Rows: int(in.Int()), Bytes: in.Int(), First: in.Int()}
		c.End = c.First + in.Int()
		l.Chunks = append(l.Chunks, c)
	}
}
