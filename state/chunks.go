package state

import (
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/columnar"
	"github.com/streamsql/streamsql/state/internal/wire"
)

// chunk is a batch of a spool or a table.
type chunk struct {
	block BlockID // 0 until it is written
	rows  int
	bytes int64
	// A table's chunk has row IDs from first to end-1, unless some have been deleted.
	first, end int64
}

var encodingBuffers = sync.Pool{New: func() any { return new([]byte) }}

// writeBatch stores a batch with write, which is a Blocks' Write or Spill.
func writeBatch(batch *vector.Batch, write func([]byte) (BlockID, error)) (id BlockID, size int64, err error) {
	buffer := encodingBuffers.Get().(*[]byte)
	defer encodingBuffers.Put(buffer)
	*buffer = columnar.Encode(*buffer, batch)
	id, err = write(*buffer)
	return id, int64(len(*buffer)), err
}

const (
	chunksPerPage = 64
	// chunkOverhead is the memory that a chunk takes here and in the block store.
	chunkOverhead = 112
)

// chunkList is a sequence of chunks that changes at its ends. Full pages of it are saved once, as
// blocks, so that saving it costs little however long it is.
type chunkList struct {
	blocks *Blocks
	chunks []chunk
	// start is the number of chunks[0]. Page i has the chunks numbered from i*chunksPerPage.
	start int
	// pages are the saved ones, from the one that has chunk start.
	pages []BlockID
}

func (l *chunkList) end() int { return l.start + len(l.chunks) }

// savedEnd returns the number of the first chunk that is in no saved page.
func (l *chunkList) savedEnd() int {
	return max(l.start, (l.start/chunksPerPage+len(l.pages))*chunksPerPage)
}

// dropFirst removes the first chunk, and frees its block.
func (l *chunkList) dropFirst() {
	if id := l.chunks[0].block; id != 0 {
		l.blocks.Free(id)
	}
	l.chunks, l.start = l.chunks[1:], l.start+1
	if l.start%chunksPerPage == 0 && len(l.pages) > 0 {
		l.blocks.Free(l.pages[0])
		l.pages = l.pages[1:]
	}
}

// dropLast removes the last chunk, and frees its block.
func (l *chunkList) dropLast() {
	if l.savedEnd() == l.end() {
		l.blocks.Free(l.pages[len(l.pages)-1])
		l.pages = l.pages[:len(l.pages)-1]
	}
	l.blocks.Free(l.chunks[len(l.chunks)-1].block)
	if l.chunks = l.chunks[:len(l.chunks)-1]; l.blocks.owner.Pinned() {
		l.chunks = slices.Clip(l.chunks) // a snapshot may share the array
	}
}

func (l *chunkList) freePages() {
	for _, page := range l.pages {
		l.blocks.Free(page)
	}
	l.pages = nil
}

func (l *chunkList) clear() {
	for len(l.chunks) > 0 {
		l.dropFirst()
	}
	l.freePages()
}

// save appends the list's record to dst. Every chunk must have its block.
func (l *chunkList) save(dst []byte) ([]byte, error) {
	for {
		from := l.savedEnd()
		to := (from/chunksPerPage + 1) * chunksPerPage
		if to > l.end() {
			break
		}
		page, err := l.blocks.Write(appendChunks(nil, l.chunks[from-l.start:to-l.start]))
		if err != nil {
			return nil, err
		}
		l.pages = append(l.pages, page)
	}
	dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(dst, l.start), len(l.chunks)), len(l.pages))
	for _, page := range l.pages {
		dst = wire.AppendInt(dst, page)
	}
	return appendChunks(dst, l.chunks[l.savedEnd()-l.start:]), nil
}

func appendChunks(dst []byte, chunks []chunk) []byte {
	dst = wire.AppendInt(dst, len(chunks))
	for _, c := range chunks {
		dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(dst, c.block), c.rows), c.bytes)
		dst = wire.AppendInt(wire.AppendInt(dst, c.first), c.end-c.first)
	}
	return dst
}

func (l *chunkList) load(in *wire.Reader) error {
	l.start = int(in.Int())
	count := int(in.Int())
	for range in.Count() {
		l.pages = append(l.pages, in.Uint())
		page, err := l.blocks.Read(l.pages[len(l.pages)-1])
		if err != nil {
			return err
		}
		l.readChunks(wire.NewReader(page))
	}
	if l.readChunks(in); count > len(l.chunks) {
		return wire.ErrMalformed
	}
	// The first page may have chunks that have been dropped since it was written.
	l.chunks = l.chunks[len(l.chunks)-count:]
	return in.Err()
}

func (l *chunkList) readChunks(in *wire.Reader) {
	for range in.Count() {
		c := chunk{block: in.Uint(), rows: int(in.Int()), bytes: in.Int(), first: in.Int()}
		c.end = c.first + in.Int()
		l.chunks = append(l.chunks, c)
	}
}
