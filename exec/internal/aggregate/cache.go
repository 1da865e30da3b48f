package aggregate

import (
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// A cache is written back when it reaches a share of its allowance, within these limits.
const (
	minCacheBytes = 1 << 20
	maxCacheBytes = 64 << 20
	cacheShare    = 8
)

// cache holds the groups that were touched lately, so that a store is not read and written for each
// row. Its owner restores a group before adding to it. The moment at which groups are written back, as for a
// checkpoint, therefore has no effect on any result, not even on the rounding of a float.
type cache struct {
	groups *index
	calls  calls
	stored *vector.Vector // each group's key in the store
	held   *memory.Reservation
}

func newCache(key []types.Type, calls calls, held *memory.Reservation) *cache {
	return &cache{groups: newIndex(key), calls: calls, stored: vector.New(types.Bytes, 0), held: held}
}

func (c *cache) len() int32             { return int32(c.groups.len()) }
func (c *cache) key(group int32) []byte { return c.stored.Bytes(int(group)) }

const callKeyBytes = 2

// appendCallKey appends the prefix of all that a call stores for a group.
func (c *cache) appendCallKey(dst []byte, group int32, call int) []byte {
	return append(append(dst, c.key(group)...), byte(call>>8), byte(call))
}

// appendValueKey appends the key under which a call keeps one value of a group.
func (c *cache) appendValueKey(dst []byte, group int32, call int, values *vector.Vector, row int) []byte {
	return vector.AppendKey(c.appendCallKey(dst, group, call), []*vector.Vector{values}, row)
}

// find returns the group of each row. Those from firstNew on are new to the cache, and empty.
func (c *cache) find(key []*vector.Vector, n int) (groups []int32, firstNew int32) {
	firstNew = c.len()
	groups = c.groups.find(key, n)
	for group := int(firstNew); group < c.groups.len(); group++ {
		c.stored.Data = vector.AppendKey(c.stored.Data, c.groups.keys.Columns, group)
		c.stored.EndBytes()
	}
	c.calls.resize(c.groups.len())
	return groups, firstNew
}

// isFull accounts for the cache, and reports whether it should be written back.
func (c *cache) isFull() bool {
	c.held.Set(c.groups.size() + c.calls.size() + int64(len(c.stored.Data)))
	return c.held.Held() > min(max(c.held.Allowance()/cacheShare, minCacheBytes), maxCacheBytes)
}

func (c *cache) reset() {
	c.groups.reset()
	c.calls.resize(0)
	c.stored.Data, c.stored.Offsets = c.stored.Data[:0], c.stored.Offsets[:1]
}
