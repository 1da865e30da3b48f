package state

import "github.com/streamsql/streamsql/state/internal/runs"

// InnerMap is a sorted map inside another store, such as a table's index. A commit does not save
// it: the outer store does, by keeping the result of Save in its own record.
type InnerMap struct{ SortedMap }

// InnerMap opens a map from a record that its Save returned, or an empty one if saved is nil.
func (b *Blocks) InnerMap(saved []byte) (*InnerMap, error) {
	inner, _ := b.scope.attach("", "", nil)
	inner.owner = b.owner
	m := &InnerMap{}
	return m, m.open(inner, saved)
}

// InnerMapOf opens a map whose content is what another's Runs returned.
func (b *Blocks) InnerMapOf(content *runs.Set) *InnerMap {
	inner, _ := b.scope.attach("", "", nil)
	m := &InnerMap{SortedMap{blocks: inner, runs: content.OwnedBy(b.owner), spilled: !content.Empty()}}
	inner.owner, inner.clear, inner.trim = b.owner, m.clear, m.Trim
	m.owns = b.scope.owns("")
	m.account()
	return m
}

// Abandon lets go of the map's memory, and leaves its blocks as they are.
func (m *InnerMap) Abandon() { m.blocks.detach() }

// Flush writes all changes to the map's runs, and drops them from memory.
func (m *InnerMap) Flush() error { return m.evict(false) }

// Runs returns the map as of its last Flush. Later changes do not show in the result.
func (m *InnerMap) Runs() *runs.Set { return new(m.runs) }

// Save returns the record of the map as of its last Flush.
func (m *InnerMap) Save() ([]byte, error) { return m.runs.Save() }

// Clear removes all entries.
func (m *InnerMap) Clear() {
	m.clear()
	m.account()
}
