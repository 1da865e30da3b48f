package state

import "fmt"

// Route returns the number of the shard that an entry of the named map belongs to. It is asked only about
// entries that are read from disk.
type Route func(name string, key, value []byte) int

// sharding is what the shards of a scope have in common.
type sharding struct {
	scopes []*Scope
	routes []Route
	// These have each shard's part of the maps that have been opened, by name.
	maps       map[string][]*Map
	sortedMaps map[string][]*SortedMap
}

// Shards returns n views of the scope, for n goroutines. A named Map or SortedMap that is opened in each
// view is one store on disk, as if it had been opened in the scope, so n may differ from run to run. Each
// view has in memory the entries that its route gives it, and must write no others. newRoute is called once
// for each view. Open the maps from one goroutine.
//
// The views have their values in common. Their children and their other stores must have no names that
// another view uses.
func (s *Scope) Shards(n int, newRoute func() Route) []*Scope {
	if n == 1 {
		return []*Scope{s}
	}
	common := &sharding{maps: map[string][]*Map{}, sortedMaps: map[string][]*SortedMap{}}
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	if s.children == nil {
		s.children = map[string]*Scope{}
	}
	for number := range n {
		view := &Scope{family: s.family, parent: s, path: s.path, sharding: common, shard: number}
		s.children[fmt.Sprint("\x00shard ", len(s.children))] = view
		common.scopes, common.routes = append(common.scopes, view), append(common.routes, newRoute())
	}
	return common.scopes
}

// IsShard reports whether the scope is one of several views that Shards returned.
func (s *Scope) IsShard() bool { return s.sharding != nil }

// owns returns the test of whether a stored entry of the named map is this scope's.
func (s *Scope) owns(name string) func(key, value []byte) bool {
	if s.sharding == nil || name == "" {
		return func(_, _ []byte) bool { return true }
	}
	return func(key, value []byte) bool { return s.sharding.routes[s.shard](name, key, value) == s.shard }
}

// mapOpener opens a map's parts, one in each scope. shardOf says which part gets a stored entry.
type mapOpener[M any] func(scopes []*Scope, name string, shardOf func(key, value []byte) int) ([]M, error)

// openPart returns a scope's part of a map. The first shard to ask opens the parts of all, so that what is
// stored is read once. opened returns where those are kept.
func openPart[M any](s *Scope, name string, open mapOpener[*M], opened func() map[string][]*M) (*M, error) {
	if s.sharding == nil || name == "" {
		whole, err := open([]*Scope{s}, name, func(_, _ []byte) int { return 0 })
		if err != nil {
			return nil, err
		}
		return whole[0], nil
	}
	if opened()[name] == nil {
		route := s.sharding.routes[s.shard]
		parts, err := open(s.sharding.scopes, name, func(key, value []byte) int { return route(name, key, value) })
		if err != nil {
			return nil, err
		}
		opened()[name] = parts
	}
	return opened()[name][s.shard], nil
}
