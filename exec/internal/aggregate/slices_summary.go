package aggregate

import (
	"cmp"
	"math/bits"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// A window of many slices shares nearly all of them with the next. So runs of 4, 16, 64 .. slices are each merged
// once into a summary, and a window is combined from a number of spans that is logarithmic in its length.
//
// A summary is made when a window first needs it, and is not checkpointed. Spans lie on a fixed grid, so the order in
// which floats are added does not depend on when that was.
const (
	bitsPerLevel = 2
	// summarizedSlices is the shortest window for which summaries pay.
	summarizedSlices = 32
)

// span is a run of slices whose length is a power of four, and divides first. At level 0 it is one slice.
type span struct {
	first int64
	level int
}

func spanOf(slice int64, level int) span {
	return span{first: slice &^ (1<<(bitsPerLevel*level) - 1), level: level}
}

func (s span) end() int64 { return s.first + 1<<(bitsPerLevel*s.level) }

// key is the prefix of a summary's entries. It is as long as that of a slice.
func (s span) key() []byte { return vector.AppendIntKey([]byte{byte(s.level)}, s.first) }

// Slide says that each window has so many slices, and starts one after the window before.
func (s *Slices) Slide(scope *state.Scope, slices int64) (err error) {
	if slices < summarizedSlices {
		return nil
	}
	s.levels, s.summarized = (bits.Len64(uint64(slices))-2)/bitsPerLevel, map[span]bool{}
	s.summaries, err = scope.SortedMap("")
	return err
}

// open returns a cursor on a span that has rows.
func (s *Slices) open(within span) (*flow.Cursor, error) {
	if within.level == 0 {
		return flow.NewCursor(s.store, state.Range{Prefix: sliceKey(within.first)}), nil
	}
	if !s.summarized[within] {
		if err := s.summarize(within); err != nil {
			return nil, err
		}
		s.summarized[within], s.summarizedEnd = true, max(s.summarizedEnd, within.end())
	}
	return flow.NewCursor(s.summaries, state.Range{Prefix: within.key()}), nil
}

func (s *Slices) summarize(within span) error {
	calls, target, untrimmed := s.cache.calls, within.key(), 0
	put := func(key, value []byte) {
		target = append(target[:sliceKeyBytes], key...)
		s.summaries.Put(target, value)
		untrimmed += len(target) + len(value)
	}
	var group groupKey
	endGroup := func() {
		if group.started {
			s.scratch = calls.save(s.scratch[:0], 0)
			put(group.key, s.scratch)
		}
		calls.resize(0)
	}
	err := s.merge(within.first, within.end()-1, within.level-1, func(key, saved []byte, repeated bool) error {
		if !group.has(key) {
			endGroup()
			group.advance(key)
			calls.resize(1)
		}
		if len(key) == len(group.key) {
			calls.merge(0, wire.NewReader(saved))
		} else if !repeated {
			put(key, nil)
		}
		if untrimmed < vector.BatchBytes/4 {
			return nil
		}
		untrimmed = 0
		return s.summaries.Trim()
	})
	endGroup()
	return cmp.Or(err, s.summaries.Trim())
}

// forgetSummaries drops those that have a slice.
func (s *Slices) forgetSummaries(slice int64) error {
	for level := 1; level <= s.levels && slice < s.summarizedEnd; level++ {
		if outdated := spanOf(slice, level); s.summarized[outdated] {
			delete(s.summarized, outdated)
			if err := flow.Drain(s.summaries, state.Range{Prefix: outdated.key()}, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
