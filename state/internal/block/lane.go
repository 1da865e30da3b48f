package block

import (
	"fmt"
	"os"
	"sync"

	"github.com/streamsql/streamsql/internal/diag"
)

// lane appends blocks to one segment after another. Blocks that may be committed and blocks that
// never will have a lane each, so that a commit does not sync a sort's spill.
type lane struct {
	durable bool

	mu         sync.Mutex
	segment    *segment
	bytesLeft  int64
	blocksLeft int
}

var sealingBuffers = sync.Pool{New: func() any { return new([]byte) }}

// appendTo writes a block to a lane. The caller must release the segment that it returns.
func (s *Store) appendTo(l *lane, id ID, data []byte, compress bool) (*segment, error) {
	if len(data) > maxBlockBytes {
		return nil, diag.LimitExceeded.Wrap(
			fmt.Errorf("cannot store a value or batch of %d bytes; the limit is 1 GiB", len(data)))
	}
	buffer := sealingBuffers.Get().(*[]byte)
	defer sealingBuffers.Put(buffer)
	if compress {
		*buffer = sealCompressed(*buffer, id, data)
	} else {
		*buffer = seal((*buffer)[:0], id, data)
	}
	sealed := *buffer
	l.mu.Lock()
	defer l.mu.Unlock()
	size := int64(sealedSize(len(data)) + entryOverhead)
	if l.segment == nil || size > l.bytesLeft || l.blocksLeft == 0 {
		if err := s.roll(l, size); err != nil {
			return nil, err
		}
	}
	if err := requireSpace(s.dir, len(data)); err != nil {
		return nil, err
	}
	l.bytesLeft, l.blocksLeft = l.bytesLeft-size, l.blocksLeft-1
	if err := s.faults.Do("write a block", func() error { return l.segment.put(id, sealed) }); err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", l.segment.dir, plainError(err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l.segment.written += int64(len(data))
	l.segment.unsynced = l.durable
	l.segment.users++
	return l.segment, nil
}

// roll gives a lane a new segment with room for at least size bytes.
func (s *Store) roll(l *lane, size int64) error {
	s.mu.Lock()
	s.leave(l)
	if s.dir == "" {
		dir, err := os.MkdirTemp("", "streamsql-")
		if err != nil {
			s.mu.Unlock()
			return fmt.Errorf("cannot spill to a temporary folder: %w; set TMPDIR, or give --db", err)
		}
		s.dir = dir
	}
	s.lastSegment++
	created := s.newSegment(s.lastSegment)
	created.users = 1
	live, _ := s.segmentBytes()
	s.mu.Unlock()

	capacity := max(min(live/6, maxSegmentBytes), minSegmentBytes, size)
	if err := s.faults.Do("create a segment", func() error { return created.create(capacity) }); err != nil {
		created.remove()
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments[created.number], s.compactionDue = created, true
	l.segment, l.bytesLeft, l.blocksLeft = created, capacity, maxSegmentBlocks
	return nil
}

// leave ends a lane's use of its segment. The caller holds both locks.
func (s *Store) leave(l *lane) {
	if l.segment != nil {
		s.unuse(l.segment)
		l.segment = nil
	}
}

// unuse ends one use of a segment. The caller holds mu.
func (s *Store) unuse(used *segment) {
	used.users--
	s.removeIfDead(used)
}

func (s *Store) removeIfDead(candidate *segment) {
	if candidate.blocks == 0 && candidate.users == 0 && s.segments[candidate.number] != nil {
		delete(s.segments, candidate.number)
		s.background.Go(candidate.remove)
	}
}

func (s *Store) segmentBytes() (live, written int64) {
	for _, segment := range s.segments {
		live, written = live+segment.live, written+segment.written
	}
	return live, written
}
