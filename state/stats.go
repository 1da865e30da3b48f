package state

// Stats measures the stores of a scope and its children, in memory or not. Once a map has spilled,
// its rows are an upper bound.
type Stats struct{ Bytes, Rows, PeakBytes, PeakRows, SpilledBytes int64 }

// Stats may be called from any goroutine.
func (s *Scope) Stats() Stats {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	return s.stats
}

// Spilled reports whether a store of the scope or its children has more than its memory holds.
func (s *Scope) Spilled() bool {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	return s.spilledStores > 0
}

// Report records the store's whole size for Stats, and whether part of it is not in memory.
func (b *Blocks) Report(bytes, rows int64, spilled bool) {
	b.scope.family.mu.Lock()
	defer b.scope.family.mu.Unlock()
	for s := b.scope; s != nil; s = s.parent {
		stats := &s.stats
		stats.Bytes, stats.Rows = stats.Bytes+bytes-b.bytes, stats.Rows+rows-b.rows
		stats.PeakBytes, stats.PeakRows = max(stats.PeakBytes, stats.Bytes), max(stats.PeakRows, stats.Rows)
		if spilled && !b.spilled {
			s.spilledStores++
		} else if b.spilled && !spilled {
			s.spilledStores--
		}
	}
	b.bytes, b.rows, b.spilled = bytes, rows, spilled
}

func (b *Blocks) countSpilled(bytes int) {
	b.scope.family.mu.Lock()
	defer b.scope.family.mu.Unlock()
	for s := b.scope; s != nil; s = s.parent {
		s.stats.SpilledBytes += int64(bytes)
	}
}
