package hotkeys

import (
	"math"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func add(s *Sketch, rows int64, key func(row int64) int64) {
	const batchRows = 1000
	for first := int64(0); first < rows; first += batchRows {
		keys := make([]int64, min(batchRows, rows-first))
		for i := range keys {
			keys[i] = key(first + int64(i))
		}
		s.Add(&vector.Batch{Len: len(keys), Columns: []*vector.Vector{vector.FromInts(keys)}})
	}
}

func newSketch() *Sketch {
	key := []*expr.Column{{ID: 1, Name: "k", Of: types.BigInt}}
	return New(key, key)
}

// everyFourth gives a quarter of the rows to one key, in a cycle, and one row to each other key.
func everyFourth(hot int64) func(int64) int64 {
	return func(row int64) int64 {
		if row%4 == 0 {
			return hot
		}
		return row
	}
}

func TestAFewRowsAreCountedExactly(t *testing.T) {
	s := newSketch()
	add(s, 20, everyFourth(-1))
	if got := s.Hottest(time.UTC); len(got) != 1 || got[0].Key != "k = -1" || got[0].Share != 0.25 {
		t.Errorf("got %v", got)
	}
}

func TestAKeyThatBecomesHotTakesOver(t *testing.T) {
	s := newSketch()
	add(s, 2*halfLife, everyFourth(-1))
	add(s, 4*halfLife, everyFourth(-2))
	if got := s.Hottest(time.UTC); len(got) != 1 || got[0].Key != "k = -2" || math.Abs(got[0].Share-0.25) > 0.05 {
		t.Errorf("got %v", got)
	}
}

func TestEvenKeysHaveNoHotOne(t *testing.T) {
	s := newSketch()
	add(s, 1_000_000, func(row int64) int64 { return row % 5000 })
	if got := s.Hottest(time.UTC); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}
