package state

import (
	"fmt"
	"sync"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state/internal/block"
	"github.com/streamsql/streamsql/state/internal/chunk"
	"github.com/streamsql/streamsql/state/internal/columnar"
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
	list chunk.List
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
	if err := spool.list.Load(wire.NewReader(saved)); err != nil {
		spool.blocks.detach()
		return nil, err
	}
	for _, c := range spool.list.Chunks {
		spool.rows, spool.bytes = spool.rows+int64(c.Rows), spool.bytes+c.Bytes
	}
	spool.account()
	return spool, nil
}

func (s *Scope) newSpool(name string, options SpoolOptions) (spool *Spool, saved []byte) {
	spool = &Spool{options: options}
	spool.blocks, saved = s.attach(spoolRecord, name, spool.save)
	spool.list.Owner, spool.blocks.clear, spool.blocks.trim = spool.blocks.owner, spool.clear, spool.spillAll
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
	s.list.Chunks = append(s.list.Chunks, chunk.Chunk{Rows: batch.Len, Bytes: size})
	s.resident, s.unwritten = append(s.resident, batch), s.unwritten+1
	s.rows, s.bytes, s.residentBytes = s.rows+int64(batch.Len), s.bytes+size, s.residentBytes+size
	if !s.options.OnDisk && s.blocks.memory.Fits(size) {
		return nil
	}
	return s.spill()
}

func (s *Spool) spillAll() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.account()
	return s.spill()
}

func (s *Spool) spill() error {
	if err := s.write(s.blocks.Spill); err != nil {
		return err
	}
	s.resident, s.residentBytes = nil, 0
	return nil
}

func (s *Spool) write(write func([]byte) (BlockID, error)) (err error) {
	for ; s.unwritten > 0; s.unwritten-- {
		c := &s.list.Chunks[len(s.list.Chunks)-s.unwritten]
		c.Block, _, err = chunk.Write(s.resident[len(s.resident)-s.unwritten], write)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Spool) account() {
	s.blocks.memory.Set(s.residentBytes + chunk.Overhead*int64(len(s.list.Chunks)))
	s.blocks.Report(s.bytes, s.rows, len(s.resident) < len(s.list.Chunks))
}

func (s *Spool) save() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.write(s.blocks.Write); err != nil {
		return nil, err
	}
	return s.list.Save(nil)
}

// Start returns the number of the first batch that has not been dropped.
func (s *Spool) Start() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list.Start
}

// End returns the number that the next batch will get.
func (s *Spool) End() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list.End()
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
	switch fromEnd := s.list.End() - i; {
	case i < s.list.Start || fromEnd <= 0:
		return 0, nil, fmt.Errorf("a spool of batches %d to %d has no batch %d", s.list.Start, s.list.End()-1, i)
	case fromEnd <= len(s.resident):
		return 0, s.resident[len(s.resident)-fromEnd], nil
	default:
		return s.list.Chunks[i-s.list.Start].Block, nil, nil
	}
}

// DropBefore frees the batches numbered below i.
func (s *Spool) DropBefore(i int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.list.Start < min(i, s.list.End()) {
		first := s.list.Chunks[0]
		s.rows, s.bytes = s.rows-int64(first.Rows), s.bytes-first.Bytes
		if len(s.resident) == len(s.list.Chunks) {
			s.resident[0] = nil
			s.resident, s.residentBytes = s.resident[1:], s.residentBytes-first.Bytes
			s.unwritten = min(s.unwritten, len(s.resident))
		}
		s.list.DropFirst()
	}
	s.account()
}

// Each emits the batches from Start to End.
func (s *Spool) Each(emit vector.Emit) error {
	for i := s.Start(); i < s.End(); i = max(i+1, s.Start()) {
		batch, err := s.Batch(i)
		if err != nil {
			return err
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spool) clear() {
	s.DropBefore(s.End())
	s.list.Clear()
}

// Close deletes the spool.
func (s *Spool) Close() { s.blocks.close() }
