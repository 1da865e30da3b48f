package runs

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// addSized does to a set's sizes what Add does with new keys, and returns the bytes that it merges.
func addSized(s *Set, bytes int64) (merged int64) {
	s.runs = append(s.runs, &run{bytes: bytes, entries: bytes})
	if from := s.mergeFrom(0); from < len(s.runs) {
		merged = sizeOf(s.runs[from:]).Bytes
		s.runs = append(s.runs[:from], &run{bytes: merged, entries: merged})
	}
	return merged
}

func TestSmallCommitsDoNotRewriteALargeRun(t *testing.T) {
	const small, large = 10, 1_000_000
	for before := range 20 {
		var s Set
		for range before {
			addSized(&s, small)
		}
		addSized(&s, large)
		for after := range 100 {
			if merged := addSized(&s, small); merged >= large {
				t.Fatalf("with %d small runs before the large one, small run %d after it merged %d bytes", before,
					after+1, merged)
			}
		}
	}
}

func TestRunsStayFewAndAreSeldomRewritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, size := range map[string]func(i int64) int64{
		"equal":       func(int64) int64 { return 1000 },
		"growing":     func(i int64) int64 { return 1 + i*i },
		"shrinking":   func(i int64) int64 { return 1 + 1_000_000/(i+1) },
		"alternating": func(i int64) int64 { return 1 + i%2*1000 },
		"random":      func(int64) int64 { return 1 << random.IntN(20) },
	} {
		var s Set
		var merged int64
		var counts []int
		for i := range int64(4096) {
			merged += addSized(&s, size(i))
			counts = append(counts, len(s.runs))
		}
		if most, rewrites := slices.Max(counts), merged/s.Size().Bytes; most > 24 || rewrites > 6 {
			t.Errorf("%s: up to %d runs, and each byte merged %d times", name, most, rewrites)
		}
	}
}
