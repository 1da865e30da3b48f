// Package hotkeys estimates which keys take the most rows of a stream, in constant memory and from a sample.
package hotkeys

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// counterCount keys are followed at a time. Any key with more than one row in so many is among them.
	counterCount = 24
	// The first exactRows rows are all counted. The gap between samples then grows with the rows, up to widestGap.
	exactRows, widestGap = 256, 1024
	// All counts are halved whenever they reach halfLife rows, so that a key that was hot long ago cools.
	halfLife = 4 << 20
	// longestKey is the most bytes of a key that is followed.
	longestKey = 1 << 10
	// mostShown keys are reported, if each has leastShare of the rows.
	mostShown, leastShare = 3, 0.02
)

// Sketch is a Space-Saving summary of the keys of one input. One goroutine adds to it, and any may read it.
type Sketch struct {
	key    []*expr.Column
	places []int
	// skip is the number of rows before the next sample, which then stands for weight rows.
	skip, weight int
	encoded      []byte

	mu       sync.Mutex
	total    int
	counters []counter
}

// counter follows one key, whose true count lies between rows-inherited and rows.
type counter struct {
	key             []byte
	rows, inherited int
}

// New returns a sketch of a key among some columns, or nil if the key is empty or not among them.
func New(key, columns []*expr.Column) *Sketch {
	s := &Sketch{key: key, weight: 1}
	for _, part := range key {
		s.places = append(s.places, slices.IndexFunc(columns, func(c *expr.Column) bool { return c.ID == part.ID }))
	}
	if len(key) == 0 || slices.Contains(s.places, -1) {
		return nil
	}
	return s
}

// Add samples a batch. The gaps are random, so that keys which come in a cycle are all seen.
func (s *Sketch) Add(batch *vector.Batch) {
	if s.skip < batch.Len {
		s.mu.Lock()
		defer s.mu.Unlock()
		for key := batch.Pick(s.places); s.skip < batch.Len; s.skip += s.weight {
			s.encoded = vector.AppendKey(s.encoded[:0], key, s.skip)
			s.count(s.encoded, s.weight)
			s.weight = 1 + rand.N(min(1+s.total/exactRows, widestGap))
		}
	}
	s.skip -= batch.Len
}

func (s *Sketch) count(key []byte, rows int) {
	s.total += rows
	if len(key) <= longestKey {
		s.counterOf(key).rows += rows
	}
	if s.total >= halfLife {
		s.total /= 2
		for i := range s.counters {
			s.counters[i].rows /= 2
			s.counters[i].inherited /= 2
		}
	}
}

// counterOf returns a key's counter. A new key takes over the one with the fewest rows.
func (s *Sketch) counterOf(key []byte) *counter {
	least := 0
	for i := range s.counters {
		if bytes.Equal(s.counters[i].key, key) {
			return &s.counters[i]
		}
		if s.counters[i].rows < s.counters[least].rows {
			least = i
		}
	}
	if len(s.counters) < counterCount {
		least, s.counters = len(s.counters), append(s.counters, counter{})
	}
	taken := &s.counters[least]
	taken.key, taken.inherited = append(taken.key[:0], key...), taken.rows
	return taken
}

// Hottest returns the keys that have the most rows, in descending order.
func (s *Sketch) Hottest(zone *time.Location) (hottest []report.HotKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.counters {
		rows := c.rows - c.inherited
		if share := float64(rows) / float64(s.total); rows > 1 && share >= leastShare {
			hottest = append(hottest, report.HotKey{Key: s.spell(c.key, zone), Share: share})
		}
	}
	slices.SortFunc(hottest, func(a, b report.HotKey) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), strings.Compare(a.Key, b.Key))
	})
	return hottest[:min(len(hottest), mostShown)]
}

func (s *Sketch) spell(key []byte, zone *time.Location) string {
	values := vector.NewBatch(plan.Types(s.key), 1).Columns
	vector.DecodeKey(values, key)
	parts := make([]string, len(s.key))
	for i, column := range s.key {
		parts[i] = expr.String(column) + " = " + text.Format(column.Of, values[i].Value(0), zone)
	}
	return strings.Join(parts, ", ")
}
