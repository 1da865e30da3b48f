package state

// Spill moves all of the map out of memory, whatever the memory limit.
func (m *SortedMap) Spill() error { return m.evict(true) }

const MinGap = minGap

// Gaps returns how many ranges of deletions the map's scans jump, and where the first one ends.
func (m *SortedMap) Gaps() (count int64, firstEnd []byte) {
	first := m.gaps.Ascend(nil)
	_, firstEnd = first.Entry()
	return m.gaps.Len(), firstEnd
}
