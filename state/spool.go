package state

import (
	"fmt"
	"sync"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/block"
	"github.com/streamsql/streamsql/state/internal/columnar"
	"github.com/streamsql/streamsql/state/internal/wire"
)

// SpoolOptions says how a spool is kept.
type SpoolOptions struct {
	// OnDisk writes each batch out at once.
	OnDisk bool
}

// Spool is a sequence of batches, numbered from 0, with their kinds and positions. It is safe for
// concurrent use.
type Spool struct {
	blocks  *Blocks
	options SpoolOptions

	mu   sync.Mutex
	list chunkList
	// resident are the last batches of the list, and the last unwritten of them have no blocks.
	resident                   []*vector.Batch
	unwritten                  int
	rows, bytes, residentBytes int64
}

// NewSpool returns an empty spool that is never checkpointed.
func (s *Scope) NewSpool(options SpoolOptions) *Spool {
	spool, _ := s.newSpool("", options)
	return spool
}

// Spool opens the named spool, with its checkpointed content.
func (s *Scope) Spool(name string) (*Spool, error) {
	spool, saved := s.newSpool(name, SpoolOptions{})
	if saved == nil {
		return spool, nil
	}
	if err := spool.list.load(wire.NewReader(saved)); err != nil {
		spool.blocks.detach()
		return nil, err
	}
	for _, c := range spool.list.chunks {
		spool.rows, spool.bytes = spool.rows+int64(c.rows), spool.bytes+c.bytes
	}
	spool.account()
	return spool, nil
}

func (s *Scope) newSpool(name string, options SpoolOptions) (spool *Spool, saved []byte) {
	spool = &Spool{options: options}
	spool.blocks, saved = s.attach(spoolRecord, name, spool.save)
	spool.list.blocks, spool.blocks.clear = spool.blocks, spool.clear
	return spool, saved
}

// Append adds a batch as number End. Batches are neither joined nor split; an empty one is ignored.
func (s *Spool) Append(batch *vector.Batch) error {
	if batch.Len == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.account()
	size := batch.Size()
	s.list.chunks = append(s.list.chunks, chunk{rows: batch.Len, bytes: size})
	s.resident, s.unwritten = append(s.resident, batch), s.unwritten+1
	s.rows, s.bytes, s.residentBytes = s.rows+int64(batch.Len), s.bytes+size, s.residentBytes+size
	if !s.options.OnDisk && s.blocks.memory.Fits(size) {
		return nil
	}
	if err := s.write(s.blocks.Spill); err != nil {
		return err
	}
	s.resident, s.residentBytes = nil, 0
	return nil
}

func (s *Spool) write(write func([]byte) (BlockID, error)) (err error) {
	for ; s.unwritten > 0; s.unwritten-- {
		c := &s.list.chunks[len(s.list.chunks)-s.unwritten]
		if c.block, _, err = writeBatch(s.resident[len(s.resident)-s.unwritten], write); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spool) account() {
	s.blocks.memory.Set(s.residentBytes + chunkOverhead*int64(len(s.list.chunks)))
	s.blocks.Report(s.bytes, s.rows, len(s.resident) < len(s.list.chunks))
}

func (s *Spool) save() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.write(s.blocks.Write); err != nil {
		return nil, err
	}
	return s.list.save(nil)
}

// Start returns the number of the first batch that has not been dropped.
func (s *Spool) Start() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list.start
}

// End returns the number that the next batch will get.
func (s *Spool) End() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list.end()
}

// Rows returns the rows from Start to End.
func (s *Spool) Rows() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows
}

// Bytes returns about how much memory the batches from Start to End take when read.
func (s *Spool) Bytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes
}

// Batch returns batch i, which must not be dropped meanwhile.
func (s *Spool) Batch(i int) (batch *vector.Batch, err error) {
	id, batch, err := s.locate(i)
	if batch != nil || err != nil {
		return batch, err
	}
	err = s.blocks.owner.View(id, func(view block.View) error {
		batch, err = columnar.Decode(view)
		return err
	})
	if err != nil {
		return nil, err
	}
	return batch, nil
}

// locate returns batch i if it is in memory, or else its block.
func (s *Spool) locate(i int) (BlockID, *vector.Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch fromEnd := s.list.end() - i; {
	case i < s.list.start || fromEnd <= 0:
		return 0, nil, fmt.Errorf("a spool of batches %d to %d has no batch %d", s.list.start, s.list.end()-1, i)
	case fromEnd <= len(s.resident):
		return 0, s.resident[len(s.resident)-fromEnd], nil
	default:
		return s.list.chunks[i-s.list.start].block, nil, nil
	}
}

// DropBefore frees the batches numbered below i.
func (s *Spool) DropBefore(i int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.list.start < min(i, s.list.end()) {
		first := s.list.chunks[0]
		s.rows, s.bytes = s.rows-int64(first.rows), s.bytes-first.bytes
		if len(s.resident) == len(s.list.chunks) {
			s.resident[0] = nil
			s.resident, s.residentBytes = s.resident[1:], s.residentBytes-first.bytes
			s.unwritten = min(s.unwritten, len(s.resident))
		}
		s.list.dropFirst()
	}
	s.account()
}

// Each emits the batches from Start to End.
func (s *Spool) Each(emit vector.Emit) error { return s.Reader().each(emit) }

func (s *Spool) clear() {
	s.DropBefore(s.End())
	s.list.clear()
}

// Close deletes the spool.
func (s *Spool) Close() { s.blocks.close() }

// Reader reads from Start. After the end, it goes on with batches appended later.
func (s *Spool) Reader() *Reader {
	at := 0
	return &Reader{next: func() (*vector.Batch, error) {
		if at = max(at, s.Start()); at == s.End() {
			return nil, nil
		}
		at++
		return s.Batch(at - 1)
	}}
}

// Reader gives batches one at a time.
type Reader struct{ next func() (*vector.Batch, error) }

// Next returns the next batch, which is not empty, or nil at the end.
func (r *Reader) Next() (*vector.Batch, error) { return r.next() }

func (r *Reader) each(emit vector.Emit) error {
	for {
		batch, err := r.next()
		if batch == nil || err != nil {
			return err
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
}
