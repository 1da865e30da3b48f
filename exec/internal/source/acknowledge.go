package source

import (
	"context"

	"github.com/streamsql/streamsql/internal/connector"
)

// Acknowledgement notes the present offsets, and returns the function that tells them to those sources
// that want to know. The function may be called from any goroutine.
func (m *Merge) Acknowledgement() func(context.Context) {
	type note struct {
		source  connector.Acknowledger
		offsets map[string][]byte
	}
	var notes []note
	for _, s := range m.streams {
		source, ok := s.opened.(connector.Acknowledger)
		if !ok {
			continue
		}
		offsets := make(map[string][]byte, len(s.partitions))
		for _, p := range s.partitions {
			if offset := p.resumeOffset(); offset != nil {
				offsets[p.name] = offset
			}
		}
		notes = append(notes, note{source, offsets})
	}
	return func(ctx context.Context) {
		for _, n := range notes {
			n.source.Acknowledge(ctx, n.offsets)
		}
	}
}
